"""The test of `--until-sure`, which stays valid however often it is looked at.

To test that a lead d in [-1, 1] has a mean of at most m, stake a share s of a capital of 1 on
each question in turn: K = prod(1 + s (d - m) / (1 + m)). If the claim is true, K ever reaches
1 / a with a probability of at most a (Ville's inequality). So does a mean of such capitals, over
stakes or over pairs of slots. A question that is not asked in both slots leaves K as it is, so the
earlier questions may decide which slots the next ones are asked in.
"""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from midsight.studies import stats
from midsight.studies.audit.bias import LEVEL, Pairs, Spread
from midsight.studies.audit.bounds import Bounds
from midsight.studies.stats import present_mean

_STAKES = np.array([0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.97])
_KELLY = 2 / 3
"""The share of the fastest stake used for clearing, which waits for the unluckiest pair."""
_SUSPECT = 2.0
"""The capital from which a bias is likely enough to ask only the slots that would show it."""
_LEADING = 0.4
"""The share of that capital that the pairs asked for must hold."""
_STEPS = 200
"""Bounds are found to half a point."""


def capital(leads: np.ndarray, at_most: float) -> np.ndarray:
    """[questions, pairs]: K after each question, as the mean over stakes."""
    logs = np.log1p(_returns(leads, at_most)[..., None] * _STAKES).cumsum(0)
    return np.asarray(np.exp(np.minimum(logs, 200)).mean(-1))


def p_value(leads: np.ndarray, at_most: float = 0.0) -> float:
    """Of the claim that no pair's mean lead is above `at_most`."""
    return float(1 / capital(leads, at_most).mean(1).max(initial=1))


def ruled_out(leads: np.ndarray, gap: float, margin: float) -> np.ndarray:
    """[pairs]: whether the mean lead is shown to lie under `gap`.

    The stake suits the margin, and the mean of d² over the earlier questions.
    """
    squares = np.append(0.25, np.nan_to_num(present_mean(np.square(leads), 1)))
    variance, m = squares.cumsum()[:-1] / np.arange(1, len(squares)), min(margin, 0.5)
    stakes = np.minimum(_STAKES[-1], _KELLY * m * (1 - m) / (variance + m**2))
    logs = np.log1p(_returns(-leads, -min(gap, 1 - 1e-9)) * stakes[:, None]).cumsum(0)
    return np.asarray(logs.max(0, initial=0) >= -np.log(LEVEL))


def lowest(leads: np.ndarray) -> float:
    """The least that the largest mean lead can be, from 0 up."""
    if p_value(leads) > LEVEL:
        return 0.0
    return _first(lambda gap: p_value(leads, gap) > LEVEL) - 1 / _STEPS


def highest(leads: np.ndarray, margin: float) -> float:
    """All pairs must lie under a bound for the largest to, so their number needs no correction."""
    high = _first(lambda gap: ruled_out(leads, gap, margin).all())
    return min(high, margin - 1e-6) if ruled_out(leads, margin, margin).all() else high


def needed(deviation: float, margin: float) -> int:
    """Questions that usually clear equal slots: three times what one pair takes on average."""
    return int(np.ceil(3 * -np.log(LEVEL) * 2 * (deviation / margin) ** 2))


def spread(table: Bounds | ArrayLike, margin: float) -> Spread:
    """`table` is [questions, slots], in the order asked, with NaN where a slot was not asked.

    The gap is that of one pair of slots, on the questions that were asked in both.
    """
    pairs = Pairs(Bounds.of(table))
    p, likely, unsure = p_value(pairs.least), pairs.table.likely, pairs.table.unsure.any()
    leads = likely[:, pairs.slots[:, 0]] - likely[:, pairs.slots[:, 1]]
    gaps = np.nan_to_num(present_mean(np.clip(leads, pairs.least, pairs.most), 0))
    chosen = (capital(pairs.least, 0)[-1] if p <= LEVEL else gaps).argmax()
    gap, n = float(gaps[chosen]), int((~np.isnan(leads[:, chosen])).sum())
    high = highest(pairs.most, margin)
    best, worst = map(int, pairs.slots[chosen])
    return Spread(
        stats.Interval(gap, min(gap, lowest(pairs.least)), max(gap, high), n),
        best,
        worst,
        p,
        p_value(pairs.most) if unsure else p,
        highest(pairs.even, margin) if unsure else high,
        pairs.doubt,
        float(np.nan_to_num(present_mean(pairs.least, 0), nan=-1).max()),
        pairs.deviation / np.sqrt(max(1, n)),
        None,
        needed(pairs.deviation, margin),
    )


def deciding(table: Bounds | ArrayLike, margin: float) -> np.ndarray:
    """The columns to ask next: those that show a likely bias, or else those not yet cleared."""
    pairs = Pairs(Bounds.of(table))
    held = capital(pairs.least, 0)[-1] if len(pairs.table) else np.ones(len(pairs.slots))
    if held.mean() >= _SUSPECT:
        ranked = np.argsort(-held, kind="stable")
        wanted = ranked[: 1 + np.searchsorted(held[ranked].cumsum(), _LEADING * held.sum())]
    else:
        wanted = np.flatnonzero(~ruled_out(pairs.most, margin, margin))
    return np.unique(pairs.slots[wanted] if len(wanted) else pairs.slots)


def _returns(leads: np.ndarray, at_most: float) -> np.ndarray:
    return np.nan_to_num((leads - at_most) / (1 + at_most))


def _first(holds: Callable[[float], object]) -> float:
    """The first step from 0 to 1 at which `holds`, which then holds at all later ones; else 1."""
    return bisect_left(range(_STEPS), True, key=lambda step: bool(holds(step / _STEPS))) / _STEPS
