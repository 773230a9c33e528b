"""Intervals and tests. The question is the unit: pass one value for each, and NaN where missing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, from `n` questions. With none, all three are NaN."""

    value: float
    low: float
    high: float
    n: int

    def json(self) -> dict[str, Any]:
        return {key: None if value != value else value for key, value in asdict(self).items()}


_NOTHING = Estimate(np.nan, np.nan, np.nan, 0)


def mean(values: ArrayLike) -> Estimate:
    """Student's interval, for values on any scale."""
    seen = _present(values)
    if len(seen) < 2:
        return Estimate(float(seen[0]), np.nan, np.nan, 1) if len(seen) else _NOTHING
    half = stdtrit(len(seen) - 1, (1 + CONFIDENCE) / 2) * seen.std(ddof=1) / np.sqrt(len(seen))
    centre = float(seen.mean())
    return Estimate(centre, float(centre - half), float(centre + half), len(seen))


def proportion(values: ArrayLike) -> Estimate:
    """Wilson's interval for a mean of values between 0 and 1.

    Each bound is tested with the variance that the values would have if the shortfall came from
    unseen zeros, or the excess from unseen ones. For coin flips that is Wilson's own test.
    """
    seen = _present(values)
    if not len(seen):
        return _NOTHING
    p = float(seen.mean())
    return Estimate(p, min(p, _least_mean(seen)), max(p, 1 - _least_mean(1 - seen)), len(seen))


def _least_mean(seen: np.ndarray) -> float:
    """The lower root m of (p - m)² = z² m (r - m) / n, where r = mean(x²) / p."""
    if (p := seen.mean()) <= 0:
        return 0.0
    r, z2 = np.square(seen).mean() / p, ndtri((1 + CONFIDENCE) / 2) ** 2 / len(seen)
    half = np.sqrt(z2 * p * (r - p) + (z2 * r / 2) ** 2)
    return max(0.0, float((p + z2 * r / 2 - half) / (1 + z2)))


def difference(a: ArrayLike, b: ArrayLike, confidence: float = CONFIDENCE) -> Estimate:
    """The paired mean of a - b, for values between 0 and 1.

    Bonett and Price's interval (2012): one win and one loss are added, so that it keeps its
    coverage when a and b seldom differ.
    """
    seen = _present(np.asarray(a, float) - np.asarray(b, float))
    if not len(seen):
        return _NOTHING
    padded, value = np.append(seen, [1, -1]), float(seen.mean())
    half = ndtri((1 + confidence) / 2) * padded.std() / np.sqrt(len(padded))
    low, high = np.clip(padded.mean() - half, -1, value), np.clip(padded.mean() + half, value, 1)
    return Estimate(value, float(low), float(high), len(seen))


def clustered(values: ArrayLike, groups: ArrayLike) -> Estimate:
    """A proportion over rows that share questions. Each question counts once."""
    values = np.asarray(values, float)
    present = ~np.isnan(values)
    _, group = np.unique(np.asarray(groups)[present], return_inverse=True)
    return proportion(np.bincount(group, values[present]) / np.bincount(group))


def spearman(x: ArrayLike, y: ArrayLike, seed: int = 0) -> dict[str, Any]:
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


def percent(estimate: Mapping[str, Any] | None) -> str:
    """`42% (31 to 54)`"""
    return _written(estimate, "{:.0f}", "%")


def points(estimate: Mapping[str, Any] | None) -> str:
    """`+12 (+3 to +21)`"""
    return _written(estimate, "{:+z.0f}", "")


def _written(estimate: Mapping[str, Any] | None, layout: str, unit: str) -> str:
    if not estimate or estimate["value"] is None:
        return "–"
    value, low, high = (
        layout.format(round(100 * (estimate[k] or 0), 6)) for k in ("value", "low", "high")
    )
    return value + unit + ("" if estimate["low"] is None else f" ({low} to {high})")


def _present(values: ArrayLike) -> np.ndarray:
    flat = np.asarray(values, float).ravel()
    return flat[~np.isnan(flat)]
