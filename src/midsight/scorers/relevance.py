"""For each document, a number from 0 to 1 that means the same in every call."""

import numpy as np
from scipy.special import expit

from midsight.scorers.base import Case, Scores
from midsight.text.lexical import terms

_HALFWAY, _SLOPE = 0.35, 12.0


def relevance(case: Case, scores: Scores) -> list[float]:
    """The scorer's own levels or, where it has none, those of word overlap.

    The j-th best document gets the j-th highest level, so that sorting by it keeps the ranking.
    """
    levels = _overlap(case) if scores.relevance is None else scores.relevance
    ranked = np.empty(len(levels))
    ranked[scores.best_first()] = np.sort(levels)[::-1]
    return ranked.tolist()


def _overlap(case: Case) -> np.ndarray:
    """By the share of the question that a document holds. Long words count for more."""
    asked = set(terms(case.question))
    held = [sum(map(len, asked.intersection(terms(d.content)))) for d in case.documents]
    shares = np.array(held, float) / (sum(map(len, asked)) or 1)
    return np.where(shares > 0, expit(_SLOPE * (shares - _HALFWAY)), 0.0)
