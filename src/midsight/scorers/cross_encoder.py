"""A trained reranker as the rival to reading attention."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores

if TYPE_CHECKING:
    from midsight.engine.cross_encoder import CrossEncoderModel


@dataclass(frozen=True, kw_only=True)
class CrossEncoder(Scorer):
    """The logit of any Hugging Face cross-encoder. Documents that it had to cut are named."""

    name = "cross-encoder"
    needs_engine = False

    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        values, cut = self.loaded(case).score(case.question, [d.content for d in documents])
        return Scores(values, cut=cut)

    def loaded(self, case: Case) -> "CrossEncoderModel":
        from midsight.engine.cross_encoder import cross_encoder

        return cross_encoder(self.model, str(case.engine.network.device) if case.engine else None)
