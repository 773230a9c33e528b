"""Word overlap with the question."""

from collections.abc import Sequence
from dataclasses import dataclass

from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores
from midsight.text.lexical import Index


@dataclass(frozen=True, kw_only=True)
class Bm25(Scorer):
    """Okapi BM25, with word frequencies taken from the documents given."""

    name = "bm25"
    needs_engine = False

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        return Scores(Index([document.content for document in documents]).scores(case.question))
