"""A linear ranker: a softmax over each question's documents, fitted to point at the gold."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize


def log_loss(scores: np.ndarray, gold: np.ndarray) -> float:
    """Minus the mean log-probability of the gold documents, under a softmax of `scores`."""
    return float(np.logaddexp.reduce(scores) - scores[gold].mean())


def fit_softmax(
    features: Sequence[np.ndarray],
    golds: Sequence[np.ndarray],
    shares: np.ndarray,
    *,
    l1: float = 0.0,
    l2: float = 0.0,
    start: np.ndarray | None = None,
    positive: bool = False,
) -> np.ndarray:
    """Weights for `features[i]` ([documents, features]) with `golds[i]` ([documents] of bool).

    The loss is `log_loss`, averaged with `shares` over the questions. The penalties pull the
    weights of standardised features towards `start`; with `positive`, none falls below it.
    """
    table = np.concatenate(features).astype(np.float32)
    spread = table.std(0) + np.float32(1e-6)
    start = np.zeros(table.shape[1]) if start is None else start
    offset = table @ start
    table /= spread
    sizes = [len(gold) for gold in golds]
    firsts = np.cumsum([0, *sizes[:-1]])
    target = np.concatenate([gold / gold.sum() for gold in golds])
    share = np.repeat(shares / shares.sum(), sizes)

    def loss(halves: np.ndarray) -> tuple[float, np.ndarray]:
        # w = up - down with both at least 0 makes the L1 term smooth, and gives exact zeros.
        up, down = np.split(halves, 2)
        weights = up - down
        scores = offset + table @ weights.astype(np.float32)
        log_p = scores - np.repeat(np.logaddexp.reduceat(scores, firsts), sizes)
        slope = ((np.exp(log_p) - target) * share).astype(np.float32) @ table + l2 * weights
        value = -(target * share) @ log_p + l1 * halves.sum() + l2 * (weights @ weights) / 2
        return value, np.concatenate([l1 + slope, l1 - slope])

    count = table.shape[1]
    bounds = [(0, None)] * count + [(0, 0 if positive else None)] * count
    found = minimize(loss, np.zeros(2 * count), jac=True, method="L-BFGS-B", bounds=bounds)
    up, down = np.split(found.x, 2)
    return start + (up - down) / spread
