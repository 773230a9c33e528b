"""A trained reranker as the rival to reading attention."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores

if TYPE_CHECKING:
    from midsight.engine.cross_encoder import CrossEncoderModel

MULTILINGUAL = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"


@dataclass(frozen=True, kw_only=True)
class CrossEncoder(Scorer):
    """The logit of any Hugging Face cross-encoder. Documents that it had to cut are named."""

    name = "cross-encoder"
    needs_engine = False

    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        values, cut = self.loaded(case).score(case.question, [d.content for d in documents])
        return Scores(values, cut=cut, relevance=expit(values))

    def loaded(self, case: Case) -> "CrossEncoderModel":
        from midsight.engine.cross_encoder import cross_encoder

        return cross_encoder(self.model, str(case.engine.network.device) if case.engine else None)


def best_passage_logits(case: Case, documents: Sequence[Document]) -> np.ndarray | None:
    """The logit of each document's best passage. None if the question leaves no room for one.

    The small English model reads unless its vocabulary lacks the question's script.
    """
    model = CrossEncoder().loaded(case)
    if not model.has_words_for(case.question):
        model = CrossEncoder(model=MULTILINGUAL).loaded(case)
    if not model.has_room_after(case.question):
        return None
    return model.score(case.question, [d.content for d in documents], whole=True)[0]
