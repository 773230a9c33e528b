"""Is attention relevance plus bias? The checks of Hsieh et al. (arXiv 2406.16008), and one more."""

import numpy as np
from scipy.stats import spearmanr

CHECKS = ("slots_agree", "documents_agree", "linear", "log_linear", "explained", "log_explained")
_MOST_PAIRS = 200  # all of them up to 20 documents; the checks would otherwise grow as K^4


def additivity(table: np.ndarray) -> dict[str, float]:
    """`table[d, k]` is the attention on document d when it stands in slot k. NaN is undefined."""
    rng, pairs = np.random.default_rng(0), np.transpose(np.triu_indices(len(table), 1))
    (d1, d2), (k1, k2) = (rng.permutation(pairs)[:_MOST_PAIRS].T for _ in range(2))
    logs = np.log(np.maximum(table, 1e-30))

    def between_documents(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaps = values[d1] - values[d2]
        gaps = np.concatenate([gaps, -gaps])  # both ways, so the documents' numbering is no matter
        return gaps[:, k1].ravel(), gaps[:, k2].ravel()

    by_slot = table[:, k1] - table[:, k2]
    found = (
        _same_sign(by_slot[d1], by_slot[d2]),
        _same_sign(*between_documents(table)),
        _correlation(*between_documents(table)),
        _correlation(*between_documents(logs)),
        _explained(table),
        _explained(logs),
    )
    return dict(zip(CHECKS, found, strict=True))


def _same_sign(a: np.ndarray, b: np.ndarray) -> float:
    """A tie has no sign, and is left out."""
    products = np.sign(a) * np.sign(b)
    return float((products > 0).sum() / np.count_nonzero(products)) if products.any() else np.nan


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(spearmanr(a, b)[0]) if np.ptp(a) and np.ptp(b) else np.nan


def _explained(table: np.ndarray) -> float:
    """The share of variance in rel(d) + bias(k), adjusted so that noise alone gives 0."""
    size, rest = len(table), table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    if not np.ptp(table):
        return np.nan
    return float(1 - np.square(rest).sum() / (size - 1) ** 2 / table.var(ddof=1))
