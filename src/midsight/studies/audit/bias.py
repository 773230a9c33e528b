"""Does a result depend on the slot? One test and one interval over all pairs of slots."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from midsight.studies import stats

LEVEL = 0.04
"""Under the promised 5%, since a sign-flip test is exact only for symmetric differences."""
POWER = 0.8
_FLIPS = 1999
_ROWS = 1024


@dataclass(frozen=True)
class Spread:
    """The best slot minus the worst. Its interval allows for their being picked from the data."""

    size: stats.Estimate
    best: int
    worst: int
    p: float
    error: float
    """The usual standard error of the difference between two slots."""
    detectable: float
    """The gap that this many questions find with a probability of `POWER`."""
    needed: int
    """Questions that would rule out the margin, with that probability, if the slots were equal."""

    @property
    def significant(self) -> bool:
        return self.p <= LEVEL


def spread(table: np.ndarray, margin: float, seed: int = 0) -> Spread:
    """`table` is [questions, slots], from 0 to 1, with nothing missing.

    For slots i and j, with d = y_i - y_j by question, T = sum(d) / sqrt(sum(d²)): McNemar's z
    when y is 0 or 1. The largest |T| is compared with its value when the sign of each question's
    differences is flipped at random, which keeps the correlation between slots.
    """
    n, slots = table.shape
    pairs = list(combinations(range(slots), 2))
    first, second = np.transpose(pairs)
    root = np.sqrt([np.square(table[:, i] - table[:, j]).sum() for i, j in pairs])
    rng, sums = np.random.default_rng(seed), np.zeros((_FLIPS, slots))
    for rows in np.split(table, range(_ROWS, n, _ROWS)):
        sums += (rng.integers(0, 2, (_FLIPS, len(rows)), np.int8) * 2 - 1) @ rows
    totals = np.vstack([table.sum(0), sums])  # the observed one first
    gaps = np.abs(totals[:, first] - totals[:, second])
    largest = (gaps / np.where(root, root, 1)).max(1)
    critical, usual = np.quantile(largest, [1 - LEVEL, POWER], method="higher")

    means = table.mean(0)
    low = max(0.0, float((gaps[0] - critical * root).max() / n))
    # All pairs must lie under a bound for the largest to, so their number needs no correction.
    intervals = [stats.difference(table[:, i], table[:, j]) for i, j in pairs]
    high = max(max(interval.high, -interval.low) for interval in intervals)
    deviation = np.sqrt((np.square(root).mean() + 2) / (n + 2))
    plain = ndtri((1 + stats.CONFIDENCE) / 2)
    reach = max(critical, plain) + ndtri(POWER)
    return Spread(
        stats.Estimate(float(np.ptp(means)), low, high, n),
        int(means.argmax()),
        int(means.argmin()),
        float((largest >= largest[0] - 1e-9).mean()),
        float(deviation / np.sqrt(n)),
        # A gap g adds g² to the mean of d².
        float(min(1, reach * deviation / np.sqrt(max(1, n - reach**2)))),
        int(np.ceil(((plain + max(usual, 1)) * deviation / margin) ** 2)),
    )


def shape(means: np.ndarray, error: float = 0.0) -> str:
    """A name for the curve. A turn counts from a third of the spread, and must clear the noise."""
    step = np.clip(1.5 * error, np.ptp(means) / 3, np.ptp(means) / 2)
    first, last, inside = means[0], means[-1], means[1:-1]
    if len(inside) and min(first, last) - inside.min() >= step:
        return "lost-in-the-middle" if inside.max() - max(first, last) < step else "uneven"
    if len(inside) and inside.max() - max(first, last) >= step:
        return "best-in-the-middle"
    return "primacy" if first > last else "recency"
