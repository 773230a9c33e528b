"""Intervals and tests. The question is the unit: pass one value for each, and NaN where missing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from midsight.studies.results import Correlation, Estimate

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Interval:
    """An `Estimate` to compute with: what is missing is NaN, which fails every comparison."""

    value: float
    low: float
    high: float
    n: int

    @classmethod
    def of(cls, estimate: Estimate) -> "Interval":
        given = estimate["value"], estimate["low"], estimate["high"]
        value, low, high = (np.nan if x is None else x for x in given)
        return cls(value, low, high, estimate["n"])

    def json(self) -> Estimate:
        value, low, high = (x if x == x else None for x in (self.value, self.low, self.high))
        return {"value": value, "low": low, "high": high, "n": self.n}


_NOTHING = Interval(np.nan, np.nan, np.nan, 0)


def mean(values: ArrayLike) -> Interval:
    """Student's interval, for values on any scale."""
    seen = _present(values)
    if len(seen) < 2:
        return Interval(float(seen[0]), np.nan, np.nan, 1) if len(seen) else _NOTHING
    half = stdtrit(len(seen) - 1, (1 + CONFIDENCE) / 2) * seen.std(ddof=1) / np.sqrt(len(seen))
    centre = float(seen.mean())
    return Interval(centre, float(centre - half), float(centre + half), len(seen))


def proportion(values: ArrayLike) -> Interval:
    """Wilson's interval for a mean of values between 0 and 1.

    Each bound is tested with the variance that the values would have if the shortfall came from
    unseen zeros, or the excess from unseen ones. For coin flips that is Wilson's own test.
    """
    seen = _present(values)
    if not len(seen):
        return _NOTHING
    p = float(seen.mean())
    return Interval(p, min(p, _least_mean(seen)), max(p, 1 - _least_mean(1 - seen)), len(seen))


def _least_mean(seen: np.ndarray) -> float:
    """The lower root m of (p - m)² = z² m (r - m) / n, where r = mean(x²) / p."""
    if (p := seen.mean()) <= 0:
        return 0.0
    r, z2 = np.square(seen).mean() / p, ndtri((1 + CONFIDENCE) / 2) ** 2 / len(seen)
    half = np.sqrt(z2 * p * (r - p) + (z2 * r / 2) ** 2)
    return max(0.0, float((p + z2 * r / 2 - half) / (1 + z2)))


def difference(a: ArrayLike, b: ArrayLike) -> Interval:
    """The paired mean of a - b, for values between 0 and 1.

    Bonett and Price's interval (2012): one win and one loss are added, so that it keeps its
    coverage when a and b seldom differ.
    """
    seen = _present(np.asarray(a, float) - np.asarray(b, float))
    if not len(seen):
        return _NOTHING
    padded, value = np.append(seen, [1, -1]), float(seen.mean())
    half = ndtri((1 + CONFIDENCE) / 2) * padded.std() / np.sqrt(len(padded))
    low, high = np.clip(padded.mean() - half, -1, value), np.clip(padded.mean() + half, value, 1)
    return Interval(value, float(low), float(high), len(seen))


def present_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """`np.nanmean`, but silent where nothing is present."""
    counts = (~np.isnan(values)).sum(axis)
    return np.asarray(np.nansum(values, axis) / np.where(counts, counts, np.nan))


def group_means(values: ArrayLike, groups: ArrayLike) -> np.ndarray:
    """The mean of the values present in each group; NaN where there is none."""
    values, member = np.asarray(values, float), np.unique(groups, return_inverse=True)[1]
    counts = np.bincount(member, ~np.isnan(values))
    return np.bincount(member, np.nan_to_num(values)) / np.where(counts, counts, np.nan)


def clustered(values: ArrayLike, groups: ArrayLike) -> Interval:
    """A proportion over rows that share questions. Each question counts once."""
    return proportion(group_means(values, groups))


def spearman(x: ArrayLike, y: ArrayLike, seed: int = 0) -> Correlation:
    """Rank correlation with a two-sided permutation p-value. A constant side gives neither."""
    from scipy.stats import rankdata

    pairs = np.array([x, y], float)
    pairs = pairs[:, ~np.isnan(pairs).any(0)]
    n = pairs.shape[1]
    if n < 3 or not np.ptp(pairs, axis=1).all():
        return {"rho": None, "p": None, "n": n}
    a, b = rankdata(pairs, axis=1) - (n + 1) / 2
    shuffled = np.random.default_rng(seed).permuted(np.tile(b, (4999, 1)), axis=1)
    p = (1 + (np.abs(shuffled @ a) >= abs(a @ b)).sum()) / (1 + len(shuffled))
    return {"rho": float(a @ b / np.sqrt((a @ a) * (b @ b))), "p": float(p), "n": n}


def percent(estimate: Estimate | Interval | None) -> str:
    """`42% (31 to 54)`"""
    return _written(estimate, lambda value: f"{round(100 * value, 6):.0f}", "%")


def points(estimate: Estimate | Interval | None) -> str:
    """`+12 (+3 to +21)`"""
    return _written(estimate, lambda value: f"{round(100 * value, 6):+z.0f}")


def number(estimate: Estimate | Interval | None, layout: str = ".2f") -> str:
    """On any scale: `0.71 (0.65 to 0.77)`"""
    return _written(estimate, lambda value: format(value, layout))


def _written(
    given: Estimate | Interval | None, text: Callable[[float], str], unit: str = ""
) -> str:
    found = given.json() if isinstance(given, Interval) else given
    if not found or found["value"] is None:
        return "–"
    value, low, high = text(found["value"]) + unit, found["low"], found["high"]
    return value if low is None or high is None else f"{value} ({text(low)} to {text(high)})"


def _present(values: ArrayLike) -> np.ndarray:
    flat = np.asarray(values, float).ravel()
    return flat[~np.isnan(flat)]
