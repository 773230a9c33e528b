"""A control that never reads the question."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores


@dataclass(frozen=True, kw_only=True)
class Shortest(Scorer):
    """Fewest characters first. Gold passages are often the shortest, which flatters any scorer."""

    name = "shortest"
    needs_engine = False

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        return Scores(-np.array([len(document.text) for document in documents], float))
