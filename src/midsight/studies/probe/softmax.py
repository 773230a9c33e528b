"""Softmax regression on standardised features, with the optimum of scikit-learn's.

    minimise  Σ_i −log softmax(W x_i + b)[y_i]  +  penalty/2 · |W|²        (penalty = 1/C)

Hidden states are strongly correlated, which costs plain L-BFGS hundreds of steps. Preconditioned
by the features' covariance it needs tens, and one preconditioner serves every set of labels.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

DEFAULT_PENALTY = 10.0

_TOLERANCE = 1e-5  # of the objective, for each row
_MOST_STEPS = 300
_HISTORY = 8


@dataclass(frozen=True)
class Classifier:
    """Standardises by the statistics of the rows that it was fitted on."""

    mean: np.ndarray  # [features]
    weights: np.ndarray  # [classes, features], divided by the standard deviations
    bias: np.ndarray  # [classes]

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.argmax((features - self.mean) @ self.weights.T + self.bias, axis=1)


class Design:
    """Training rows [rows, features], made ready for any number of fits."""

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
        self._inverse = _inverse_curvature(x, self._ridge)

    def fit(self, labels: np.ndarray, classes: int) -> Classifier:
        """`labels` are numbered from 0."""
        found = self._minimise(np.arange(classes)[:, None] == labels)
        weights = found[:, :-1] if self._basis is None else found[:, :-1] @ self._basis.T
        return Classifier(self._mean, weights * self._scale, found[:, -1])

    def _minimise(self, target: np.ndarray) -> np.ndarray:
        """L-BFGS. Logits are linear in the weights, so a line search needs no product with x."""
        x, ridge, target = self._x, self._ridge, target.astype(np.float32)
        weights = np.zeros((len(target), x.shape[1]), np.float32)
        logits = np.zeros_like(target)  # [classes, rows]
        loss, chances = _cross_entropy(logits, target)
        gradient = (chances - target) @ x
        history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_HISTORY)
        for _ in range(_MOST_STEPS):
            direction = -_two_loops(gradient, history, lambda g: g @ self._inverse)
            slope = float(np.vdot(gradient, direction))
            if -slope < _TOLERANCE * len(x):
                break
            change = (x @ direction.T).T.copy()
            for size in (0.5**halvings for halvings in range(20)):
                moved = weights + size * direction
                trial, chances = _cross_entropy(logits + size * change, target)
                trial += float(np.vdot(moved, ridge * moved)) / 2
                if trial <= loss + 1e-4 * size * slope:
                    break
            else:
                break  # float32 can resolve no further descent
            following = (chances - target) @ x + ridge * moved
            step, bend = size * direction, following - gradient
            if (curvature := float(np.vdot(step, bend))) > 0:
                history.append((step, bend, curvature))
            weights, logits, loss, gradient = moved, logits + size * change, trial, following
        return weights


def _inverse_curvature(x: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """The inverse of c·XᵀX + penalty, with c a typical p(1 − p). It only sets the speed."""
    curvature = x.T @ x
    curvature *= 0.04
    curvature[np.diag_indices_from(curvature)] += ridge + 1e-6 * np.trace(curvature)
    return scipy.linalg.inv(curvature, overwrite_a=True, check_finite=False)


def _cross_entropy(logits: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    shifted = logits - logits.max(0)
    chances = np.exp(np.maximum(shifted, -40))  # subnormal numbers are slow to multiply
    total = chances.sum(0)
    loss = (np.log(total) - (shifted * target).sum(0)).sum(dtype=np.float64)
    return float(loss), chances / total


def _two_loops(
    gradient: np.ndarray,
    history: deque[tuple[np.ndarray, np.ndarray, float]],
    precondition: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The estimated inverse Hessian times `gradient` (Nocedal and Wright, algorithm 7.4)."""
    result, shares = gradient.copy(), []
    for step, bend, curvature in reversed(history):
        shares.append(np.vdot(step, result) / curvature)
        result -= shares[-1] * bend
    result = precondition(result)
    for (step, bend, curvature), share in zip(history, reversed(shares), strict=True):
        result += (share - np.vdot(bend, result) / curvature) * step
    return result
