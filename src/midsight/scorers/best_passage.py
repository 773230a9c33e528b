"""The cross-encoder, for documents of any length and questions in any script."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import expit

from midsight.core.errors import ModelError
from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores
from midsight.scorers.bm25 import Bm25
from midsight.scorers.cross_encoder import best_passage_logits


@dataclass(frozen=True, kw_only=True)
class BestPassage(Scorer):
    """The cross-encoder's logit for a document's best passage; BM25 for a very long question."""

    name = "best-passage"
    needs_engine = False

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        try:
            values = best_passage_logits(case, documents)
        except ModelError as error:
            raise ModelError(
                f"{error} The scorer {self.name} uses it. To do without, choose the scorer bm25."
            ) from None
        if values is None:
            return Bm25().score(case, documents)
        return Scores(values, relevance=expit(values))
