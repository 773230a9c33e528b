"""Effective length: the longest context that keeps 85% of the short context's accuracy.

The definition is NoLiMa's (arXiv 2502.05167). The short context here is the gold alone.
"""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from midsight.studies.audit.bounds import Bounds, gain, share
from midsight.studies.audit.verdict import LEAST_ALONE
from midsight.studies.stats import Interval
from midsight.studies.tune.results import EffectiveLength, Length

KEPT = 0.85
_LEAST_QUESTIONS = 10


def effective_length(
    scores: Bounds, tokens: np.ndarray, counts: Sequence[int]
) -> EffectiveLength | None:
    """Columns are the gold alone, then each of `counts`. None if too little is known of them."""
    lengths: list[Length] = []
    for column, count in enumerate((None, *counts)):
        if (rows := scores[:, [0, column]].whole).sum() >= _LEAST_QUESTIONS:
            own, size = scores[rows, column], round(float(tokens[rows, column].mean()))
            accuracy, surplus = share(own).json(), _surplus(own, scores[rows, 0]).json()
            lengths.append(Length(documents=count, tokens=size, accuracy=accuracy, surplus=surplus))
    if len(lengths) < 2 or not Interval.of(lengths[0]["accuracy"]).value >= LEAST_ALONE:
        return None
    base, *longer = lengths
    longest = [base, *(row for row in longer if Interval.of(row["surplus"]).value >= 0)][-1]
    keeping = [base, *takewhile(lambda row: Interval.of(row["surplus"]).low >= 0, longer)]
    losing = list(takewhile(lambda row: Interval.of(row["surplus"]).high < 0, reversed(longer)))
    return {
        "value": longest["tokens"],
        "low": keeping[-1]["tokens"],
        "high": losing[-1]["tokens"] if losing else None,
        "n": base["accuracy"]["n"],
        "documents": longest["documents"],
        "lengths": lengths,
    }


def _surplus(scores: Bounds, alone: Bounds) -> Interval:
    """Where the two replies are the same, so are their grades, however unsure."""
    same = (scores.text > 0) & (scores.text == alone.text)
    own = np.where(same, 1 - KEPT, 1)
    other, untold = np.where(same, 0, KEPT), np.zeros(len(same), int)
    return gain(
        Bounds(own * scores.low, own * scores.high, untold),
        Bounds(other * alone.low, other * alone.high, untold),
    )
