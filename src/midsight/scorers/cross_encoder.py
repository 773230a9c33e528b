"""A trained reranker as the rival to reading attention."""

from collections.abc import Sequence
from dataclasses import dataclass

from midsight.data.types import Document
from midsight.scorers.base import Case, Scorer, Scores


@dataclass(frozen=True, kw_only=True)
class CrossEncoder(Scorer):
    """The logit of any Hugging Face cross-encoder. Documents that it had to cut are named."""

    name = "cross-encoder"
    needs_engine = False

    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        from midsight.models.cross_encoder import cross_encoder

        device = str(case.engine.network.device) if case.engine else None
        texts = [document.content for document in documents]
        values, cut = cross_encoder(self.model, device).score(case.question, texts)
        return Scores(values, cut=cut)
