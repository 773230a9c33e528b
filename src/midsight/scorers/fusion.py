"""A weighted sum of `heads` and of cheaper signals that err in other ways."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from midsight.core.errors import InputError, ModelError
from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores
from midsight.scorers.bm25 import Bm25
from midsight.scorers.cross_encoder import CrossEncoder, best_passage_logits
from midsight.scorers.heads import Heads
from midsight.scorers.titles import title_signals

# In log-odds, for heads that were found and not fitted: with the cross-encoder, and without.
_LINKS = {"named": 0.7, "cited": 4.5, "citing": 1.5}
UNFITTED_FUSIONS = (
    {"heads": 0.55, "bm25": 1.0, **_LINKS, CrossEncoder.name: 0.3},
    {"heads": 0.8, "bm25": 2.0, **_LINKS},
)


def cheap_signals(
    question: str, documents: Sequence[Document], heads: Scores, bm25: np.ndarray
) -> dict[str, np.ndarray]:
    """Every signal but the cross-encoder's."""
    titles = title_signals(question, documents, heads.probabilities)
    return {"heads": heads.standard, "bm25": bm25 / (bm25.max() or 1.0), **titles}


def cross_encoder_signal(case: Case, documents: Sequence[Document]) -> np.ndarray | None:
    try:
        return best_passage_logits(case, documents)
    except ModelError as error:
        raise ModelError(
            f"{error} The default scorer, fusion, uses it. To do without, choose the scorer heads, "
            "or fit a profile with --no-cross-encoder."
        ) from None


@dataclass(frozen=True, kw_only=True)
class Fusion(Scorer):
    """`heads`, BM25, mentions of titles and, unless the profile lacks it, the cross-encoder."""

    name = "fusion"
    stops_early = True

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        heads, bm25 = (case.raw_scores(scorer, case.filled) for scorer in (Heads(), Bm25()))
        signals = cheap_signals(case.question, documents, heads, bm25.values)
        fusions, relevance = case.profile.fusions or UNFITTED_FUSIONS, None
        wanted = any(CrossEncoder.name in weights for weights in fusions)
        if wanted and (values := cross_encoder_signal(case, documents)) is not None:
            signals[CrossEncoder.name], relevance = values, expit(values)
        for weights in fusions:
            if weights.keys() <= signals.keys():
                total = np.sum([weight * signals[name] for name, weight in weights.items()], 0)
                fitted, values = bool(case.profile.fusions), total - total.mean()
                return Scores(values, fitted, cut=heads.cut, spread=1.0, relevance=relevance)
        raise InputError(
            "None of the profile's fusions can be used here. Run `midsight fit` again."
        )
