"""Effective length: the longest context that keeps 85% of the short context's accuracy.

The definition is NoLiMa's (arXiv 2502.05167). The short context here is the gold alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from midsight.studies.audit.bounds import Bounds, gain, share
from midsight.studies.audit.verdict import LEAST_ALONE
from midsight.studies.stats import Estimate

KEPT = 0.85
_LEAST_QUESTIONS = 10


@dataclass(frozen=True)
class Length:
    """`surplus` is the accuracy less 85% of that of the same questions with the gold alone."""

    documents: int | None
    """None for the gold alone."""
    tokens: int
    accuracy: Estimate
    surplus: Estimate


@dataclass(frozen=True)
class EffectiveLength:
    """In prompt tokens. Every length up to `low` is shown to keep the accuracy, and every one from
    `high` on to lose it; `high` is None if the longest is not. `value` is the longest that did.
    """

    value: int
    low: int
    high: int | None
    n: int
    documents: int | None
    lengths: list[Length]


def effective_length(
    scores: Bounds, tokens: np.ndarray, counts: Sequence[int]
) -> EffectiveLength | None:
    """Columns are the gold alone, then each of `counts`. None if too little is known of them."""
    alone, lengths = scores[:, 0], []
    for column, count in enumerate((None, *counts)):
        if (rows := scores[:, [0, column]].whole).sum() >= _LEAST_QUESTIONS:
            own, size = scores[rows, column], round(float(tokens[rows, column].mean()))
            lengths.append(Length(count, size, share(own), _surplus(own, alone[rows])))
    if len(lengths) < 2 or lengths[0].accuracy.value < LEAST_ALONE:
        return None
    base, *longer = lengths
    longest = [base, *(length for length in longer if length.surplus.value >= 0)][-1]
    keeping = [base, *takewhile(lambda length: length.surplus.low >= 0, longer)]
    losing = list(takewhile(lambda length: length.surplus.high < 0, reversed(longer)))
    high = losing[-1].tokens if losing else None
    return EffectiveLength(
        longest.tokens, keeping[-1].tokens, high, base.accuracy.n, longest.documents, lengths
    )


def _surplus(scores: Bounds, alone: Bounds) -> Estimate:
    """Where the two replies are the same, so are their grades, however unsure."""
    same = (scores.text > 0) & (scores.text == alone.text)
    own = np.where(same, 1 - KEPT, 1)
    other, untold = np.where(same, 0, KEPT), np.zeros(len(same), int)
    return gain(
        Bounds(own * scores.low, own * scores.high, untold),
        Bounds(other * alone.low, other * alone.high, untold),
    )
