"""A linear ranker: a softmax over each question's documents, fitted to point at the gold."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize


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

    The loss is minus the golds' mean log-probability, averaged with `shares` over the questions.
    The penalties pull the weights of standardised features towards `start`. With `positive`, no
    weight falls below zero.
    """
    table = np.concatenate([rows - rows.mean(0) for rows in features], dtype=np.float32)
    spread = np.maximum(table.std(0), np.float32(0.01))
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
    bounds = [(0, None)] * count + [(0, room if positive else None) for room in start * spread]
    found = minimize(loss, np.zeros(2 * count), jac=True, method="L-BFGS-B", bounds=bounds)
    up, down = np.split(found.x, 2)
    return start + (up - down) / spread
