"""Every scorer by name."""

from dataclasses import replace
from typing import Any

from midsight.core.errors import InputError
from midsight.core.method import parse, registered, typed
from midsight.scorers.base import Scorer

SCORERS: dict[str, type[Scorer]] = registered(
    "midsight.scorers",
    "fusion:Fusion",
    "heads:Heads",
    "attention:Attention",
    "calibrated:Calibrated",
    "slot_bias:SlotBias",
    "null_query:NullQuery",
    "query_likelihood:QueryLikelihood",
    "relevance_prompt:RelevancePrompt",
    "cross_encoder:CrossEncoder",
    "best_passage:BestPassage",
    "bm25:Bm25",
    "shortest:Shortest",
)


def as_scorer(scorer: Scorer | str, **options: Any) -> Scorer:
    """The scorer that `scorer` is or names, with `options` set."""
    if isinstance(scorer, str):
        kind, written = parse(scorer, SCORERS, "scorer")
        return kind(**typed(kind, written | options))
    if not isinstance(scorer, Scorer):
        raise InputError(f"A scorer must be a name such as 'heads', not {scorer!r}.")
    return replace(scorer, **typed(type(scorer), options))
