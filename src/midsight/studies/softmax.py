"""Softmax regression by scipy's L-BFGS-B: over classes for a probe, over documents for a ranker.

minimise  Σ_i −Σ_k target[k, i] · log softmax(logits[:, i])[k]  +  penalties
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.optimize import minimize

DEFAULT_PENALTY = 10.0

_TOLERANCE = 1e-5  # of the objective, for each row
_OPTIONS = {"maxiter": 300, "maxcor": 8}
_ABSENT = -1e9  # the logit of a document that a shorter question lacks


@dataclass(frozen=True)
class Classifier:
    """Standardises by the statistics of the rows that it was fitted on."""

    mean: np.ndarray  # [features]
    weights: np.ndarray  # [classes, features], divided by the standard deviations
    bias: np.ndarray  # [classes]

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.argmax((features - self.mean) @ self.weights.T + self.bias, axis=1)


class Design:
    """Training rows [rows, features], made ready for any number of fits.

    A fit has the optimum of scikit-learn's on standardised features, with `penalty` for 1/C. Hidden
    states are strongly correlated, which costs L-BFGS hundreds of steps. Whitened by the features'
    covariance it needs tens, and one whitening serves every set of labels.
    """

    def __init__(self, features: np.ndarray, penalty: float = DEFAULT_PENALTY) -> None:
        rows, width = features.shape
        self._mean = features.mean(0, dtype=np.float64).astype(np.float32)
        x = np.empty((rows, width + 1), np.float32)  # the last column is for the bias
        standard = np.subtract(features, self._mean, out=x[:, :-1])
        spread = np.sqrt(np.einsum("ij,ij->j", standard, standard) / rows)
        # A feature that varies only in its last bits is constant: scaling it up would add noise.
        self._scale = 1 / np.where(spread > 1e-6 * abs(self._mean), spread, np.inf)
        standard *= self._scale
        self._basis = None
        if width > 2 * rows:  # the optimum lies in the span of the rows, so solve there
            self._basis, spanned = scipy.linalg.qr(standard.T, mode="economic")
            x = np.hstack([spanned.T, x[:, -1:]])
        x[:, -1] = 1
        self._x = x
        self._ridge = np.full(x.shape[1], penalty, np.float32)
        self._ridge[-1] = 0
        self._whiten = _whitening(x, self._ridge)

    def fit(self, labels: np.ndarray, classes: int) -> Classifier:
        """`labels` are numbered from 0."""
        found = self._minimise(np.eye(classes, dtype=np.float32)[:, labels].copy())
        weights = found[:, :-1] if self._basis is None else found[:, :-1] @ self._basis.T
        return Classifier(self._mean, weights * self._scale, found[:, -1])

    def _minimise(self, target: np.ndarray) -> np.ndarray:
        x, ridge, whiten, steepness = self._x, self._ridge, self._whiten, np.inf

        def weights_of(point: np.ndarray) -> np.ndarray:
            return point.astype(np.float32).reshape(len(target), -1) @ whiten

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal steepness
            weights = weights_of(point)
            value, excess = _cross_entropy((x @ weights.T).T.copy(), target)
            slope = (excess @ x + ridge * weights) @ whiten.T
            steepness = float(np.vdot(slope, slope))
            return value + float(np.vdot(weights, ridge * weights)) / 2, slope.ravel().astype(float)

        def stop(point: np.ndarray) -> None:
            if steepness < _TOLERANCE * len(x):  # whitened, it is about twice the loss left to shed
                raise StopIteration

        zero = np.zeros(len(target) * x.shape[1])
        found = minimize(loss, zero, jac=True, method="L-BFGS-B", callback=stop, options=_OPTIONS)
        return weights_of(found.x)


def fit_ranker(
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
    sizes = np.array([len(gold) for gold in golds])
    present = np.arange(sizes.max()) < sizes[:, None]  # [questions, documents]
    target, logits = np.zeros(present.shape), np.full(present.shape, _ABSENT)
    target[present] = np.concatenate([gold / gold.sum() for gold in golds])
    target *= shares[:, None] / shares.sum()

    def loss(halves: np.ndarray) -> tuple[float, np.ndarray]:
        # w = up - down with both at least 0 makes the L1 term smooth, and gives exact zeros.
        up, down = np.split(halves, 2)
        weights = up - down
        logits[present] = offset + table @ weights.astype(np.float32)
        value, excess = _cross_entropy(logits.T, target.T)
        slope = excess.T[present].astype(np.float32) @ table + l2 * weights
        value += l1 * halves.sum() + l2 * (weights @ weights) / 2
        return value, np.concatenate([l1 + slope, l1 - slope])

    count = table.shape[1]
    bounds = [(0, None)] * count + [(0, room if positive else None) for room in start * spread]
    found = minimize(loss, np.zeros(2 * count), jac=True, method="L-BFGS-B", bounds=bounds)
    up, down = np.split(found.x, 2)
    return start + (up - down) / spread


def _cross_entropy(logits: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss and its gradient by `logits`, which are [choices, cases] as `target` is."""
    shifted, shares = logits - logits.max(0), target.sum(0)
    chances = np.exp(np.maximum(shifted, -40))  # subnormal numbers are slow to multiply
    total = chances.sum(0)
    loss = (shares * np.log(total) - (shifted * target).sum(0)).sum(dtype=np.float64)
    return float(loss), chances * (shares / total) - target


def _whitening(x: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """L⁻¹, where LLᵀ = c·XᵀX + penalty and c is a typical p(1 − p). It only sets the speed."""
    curvature = x.T @ x
    curvature *= 0.04
    curvature[np.diag_indices_from(curvature)] += ridge + 1e-6 * np.trace(curvature)
    lower = scipy.linalg.cholesky(curvature, lower=True, check_finite=False)
    return scipy.linalg.lapack.strtri(lower, lower=True)[0]
