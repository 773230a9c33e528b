"""Does a result depend on the slot? One test and one interval over all pairs of slots."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from midsight.studies import stats
from midsight.studies.audit.bounds import Bounds
from midsight.studies.stats import present_mean

LEVEL = 0.04
"""Under the promised 5%, since a sign-flip test is exact only for symmetric differences."""
POWER = 0.8
_FLIPS = 1999
_ROWS = 1024


@dataclass(frozen=True)
class Pairs:
    """Each question's lead of one slot over another, as [questions, ordered pairs of slots].

    A lead is NaN where the question was not asked in both slots.
    """

    table: Bounds

    @cached_property
    def slots(self) -> np.ndarray:
        """[pairs, 2]: the columns of the leading slot and of the other."""
        return np.argwhere(~np.eye(self.table.low.shape[1], dtype=bool))

    @cached_property
    def least(self) -> np.ndarray:
        return self.table[:, self.slots[:, 0]].least_over(self.table[:, self.slots[:, 1]])

    @cached_property
    def most(self) -> np.ndarray:
        return -self.table[:, self.slots[:, 1]].least_over(self.table[:, self.slots[:, 0]])

    @cached_property
    def even(self) -> np.ndarray:
        """With the unsure graded so that the slots are as alike as they can be."""
        return np.clip(0, self.least, self.most)

    @cached_property
    def doubt(self) -> float:
        """The most that the unsure can add to a pair's mean lead."""
        return float(np.nan_to_num(present_mean(self.most - self.even, 0)).max())

    @cached_property
    def deviation(self) -> float:
        """The usual one of a lead, with one win and one loss added."""
        squares = np.nansum(np.square(self.even), 0).mean()
        return float(np.sqrt((squares + 2) / ((~np.isnan(self.even)).sum(0).mean() + 2)))


@dataclass(frozen=True)
class Spread:
    """The best slot minus the worst. Its interval allows for their being picked from the data.

    The interval and `p` hold however the unsure replies are graded.
    """

    size: stats.Interval
    best: int
    worst: int
    p: float
    least_p: float
    """The smallest p that some grading of the unsure gives."""
    even_high: float
    """The interval's upper end if the unsure made no gap."""
    doubt: float
    """The gap that the unsure alone could make."""
    proven: float
    """The gap that the settled grades show whatever the unsure are."""
    error: float
    """The usual standard error of the difference between two slots."""
    detectable: float | None
    """The gap that this many questions find with a probability of `POWER`."""
    needed: int
    """Questions that would rule out the margin, with that probability, if the slots were equal."""

    @property
    def significant(self) -> bool:
        return self.p <= LEVEL


def spread(table: Bounds | ArrayLike, margin: float) -> Spread:
    """`table` is [questions, slots], from 0 to 1, for a number of questions fixed beforehand.

    For slots i and j, with d = y_i - y_j by question, T = sum(d) / sqrt(sum(d²)): McNemar's z
    when y is 0 or 1. The largest |T| is compared with its value when the sign of each question's
    differences is flipped at random, which keeps the correlation between slots.
    """
    pairs = Pairs(Bounds.of(table))
    n, likely = len(pairs.table), pairs.table.likely
    first, second = pairs.slots.T
    leads = np.clip(likely[:, first] - likely[:, second], pairs.least, pairs.most)
    halves = np.nan_to_num(leads[:, first < second])
    rng, sums = np.random.default_rng(0), np.zeros((_FLIPS, halves.shape[1]))
    for rows in np.split(halves, range(_ROWS, n, _ROWS)):
        sums += (rng.integers(0, 2, (_FLIPS, len(rows)), np.int8) * 2 - 1) @ rows
    chance = (np.abs(sums) / _root(halves)).max(1)

    def largest(leads: np.ndarray) -> float:
        return float((np.nansum(leads, 0) / _root(leads)).max())

    def p(leads: np.ndarray) -> float:
        return float((1 + (chance >= largest(leads) - 1e-9).sum()) / (1 + _FLIPS))

    def highest(leads: np.ndarray) -> float:
        # All pairs must lie under a bound for the largest to, so their number needs no correction.
        return max(stats.difference(lead, 0).high for lead in leads.T)

    every = np.append(chance, largest(pairs.least))
    critical, usual = np.quantile(every, [1 - LEVEL, POWER], method="higher")
    means = present_mean(likely, 0)
    low = max(0.0, float((np.nansum(pairs.least, 0) - critical * _root(pairs.least)).max() / n))
    plain = ndtri((1 + stats.CONFIDENCE) / 2)
    reach, high = max(critical, plain) + ndtri(POWER), highest(pairs.most)
    return Spread(
        stats.Interval(min(float(np.ptp(means)), high), low, high, n),
        int(means.argmax()),
        int(means.argmin()),
        p(pairs.least),
        p(pairs.most),
        highest(pairs.even) if pairs.table.unsure.any() else high,
        pairs.doubt,
        float(present_mean(pairs.least, 0).max()),
        float(pairs.deviation / np.sqrt(n)),
        # A gap g adds g² to the mean of d².
        float(min(1, reach * pairs.deviation / np.sqrt(max(1, n - reach**2)))),
        int(np.ceil(((plain + max(usual, 1)) * pairs.deviation / margin) ** 2)),
    )


def _root(leads: np.ndarray) -> np.ndarray:
    """sqrt(sum(d²)) for each pair; 1 where the slots never differ."""
    root = np.sqrt(np.nansum(np.square(leads), 0))
    return np.where(root, root, 1)


def shape(means: np.ndarray, error: float = 0.0) -> str:
    """A name for the curve. A turn counts from a third of the spread, and must clear the noise."""
    step = np.clip(1.5 * error, np.ptp(means) / 3, np.ptp(means) / 2)
    first, last, inside = means[0], means[-1], means[1:-1]
    if len(inside) and min(first, last) - inside.min() >= step:
        return "lost-in-the-middle" if inside.max() - max(first, last) < step else "uneven"
    if len(inside) and inside.max() - max(first, last) >= step:
        return "best-in-the-middle"
    return "primacy" if first > last else "recency"
