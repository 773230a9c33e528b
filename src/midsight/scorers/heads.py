"""A weighted sum of the attention that the question pays to isolated documents."""

from collections.abc import Sequence
from dataclasses import dataclass

from midsight.core.errors import InputError
from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores
from midsight.scorers.head_features import head_features
from midsight.scorers.head_search import found_weights


@dataclass(frozen=True, kw_only=True)
class Heads(Scorer):
    """Selected heads (QRHead, arXiv 2506.09944) over isolated documents (APE, arXiv 2502.05431)."""

    name = "heads"
    stops_early = True

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        engine = case.local
        weights = case.profile.probe or found_weights(engine)
        if weights.depth > engine.layers or max(head for _, head in weights.heads) >= engine.heads:
            raise InputError("The profile names a head that the model lacks. Run `midsight fit`.")
        found = head_features(engine, case.question, documents, weights.depth, case.whole_depth)
        values, fitted = weights.apply(found.values, found.lengths), case.profile.probe is not None
        return Scores(values - values.mean(), fitted, cut=found.cut, spread=1.0)
