"""Ridge regression of a token's position on its hidden state, with whole windows held out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

PARTS = TRAIN, VALIDATION, TEST = range(3)
PENALTIES = np.logspace(-4, 1, 6)
"""For each row, on standardised features."""


@dataclass(frozen=True)
class Readout:
    """position = state @ weights + intercept"""

    weights: np.ndarray
    intercept: float

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return states.astype(np.float32) @ self.weights + self.intercept


@dataclass(frozen=True)
class LayerFit:
    """`readout` and `shuffled` are fitted on the training and validation rows together."""

    readout: Readout
    shuffled: Readout
    penalty: float
    validation_r2: float
    in_sample_r2: float


def normalised(states: np.ndarray) -> np.ndarray:
    """Each state over its RMS, in float16. A few tokens have huge norms, and would rule a fit."""
    rms = np.sqrt(np.mean(np.square(states), -1, keepdims=True))
    return (states / np.maximum(rms, 1e-12)).astype(np.float16)


def split(windows: int, seed: int) -> np.ndarray:
    """Each window's part: a fifth for the test, a fifth for validation, the rest for training."""
    held = max(1, round(windows / 5))
    parts = np.repeat(PARTS, [windows - 2 * held, held, held])
    return np.random.default_rng(seed).permutation(parts)


def r_squared(truth: np.ndarray, read: np.ndarray) -> float:
    return float(1 - np.square(read - truth).sum() / np.square(truth - truth.mean()).sum())


def fit_layer(states: np.ndarray, positions: np.ndarray, parts: np.ndarray, seed: int) -> LayerFit:
    """`states` is [rows, hidden]. No test row is looked at."""
    rows = np.concatenate([np.flatnonzero(parts == TRAIN), np.flatnonzero(parts == VALIDATION)])
    count = int((parts == TRAIN).sum())
    x, y = states[rows].astype(np.float32), positions[rows].astype(np.float32)
    mean = x.mean(0)
    x -= mean
    scale = np.maximum(np.sqrt(np.einsum("ij,ij->j", x, x) / len(x)), 1e-6)
    x /= scale
    train, validation = x[:count], x[count:]
    gram = (train.T @ train).astype(np.float64)

    # One eigendecomposition serves every penalty: w = V (V'X'y / (s + n * penalty)).
    centre, level = train.mean(0), y[:count].mean()
    spectrum, basis = np.linalg.eigh(gram - count * np.outer(centre, centre))
    moments = basis.T @ (train.T @ (y[:count] - level))
    tried = (basis @ (moments[:, None] / (spectrum[:, None] + count * PENALTIES))).astype("f4")
    scores = [r_squared(y[count:], read) for read in ((validation - centre) @ tried + level).T]
    penalty = float(PENALTIES[np.argmax(scores)])

    targets = np.stack([y, np.random.default_rng(seed).permutation(y)], 1) - y.mean()
    gram += validation.T @ validation + len(x) * penalty * np.eye(len(gram))
    solved = np.linalg.solve(gram, x.T @ targets).T.astype(np.float32)
    real, shuffled = (Readout(w / scale, float(y.mean() - mean @ (w / scale))) for w in solved)
    return LayerFit(real, shuffled, penalty, max(scores), r_squared(y, x @ solved[0] + y.mean()))


def best_layer(fits: Iterable[LayerFit]) -> int:
    return int(np.argmax([fit.validation_r2 for fit in fits]))
