"""Every scorer by name."""

from dataclasses import replace
from typing import Any

from midsight.core.errors import InputError
from midsight.core.method import parse, typed
from midsight.scorers.attention import Attention
from midsight.scorers.base import Scorer
from midsight.scorers.best_passage import BestPassage
from midsight.scorers.bm25 import Bm25
from midsight.scorers.calibrated import Calibrated
from midsight.scorers.cross_encoder import CrossEncoder
from midsight.scorers.fusion import Fusion
from midsight.scorers.heads import Heads
from midsight.scorers.null_query import NullQuery
from midsight.scorers.query_likelihood import QueryLikelihood
from midsight.scorers.relevance_prompt import RelevancePrompt
from midsight.scorers.shortest import Shortest
from midsight.scorers.slot_bias import SlotBias

SCORERS: dict[str, type[Scorer]] = {
    scorer.name: scorer
    for scorer in (
        Fusion,
        Heads,
        Attention,
        Calibrated,
        SlotBias,
        NullQuery,
        QueryLikelihood,
        RelevancePrompt,
        CrossEncoder,
        BestPassage,
        Bm25,
        Shortest,
    )
}


def as_scorer(scorer: Scorer | str, **options: Any) -> Scorer:
    """The scorer that `scorer` is or names, with `options` set."""
    if isinstance(scorer, str):
        kind, written = parse(scorer, SCORERS, "scorer")
        return kind(**typed(kind, written | options))
    if not isinstance(scorer, Scorer):
        raise InputError(f"A scorer must be a name such as 'heads', not {scorer!r}.")
    return replace(scorer, **typed(type(scorer), options))
