"""For each document, a number from 0 to 1 that means the same in every call."""

import numpy as np
from scipy.special import expit

from midsight.scorers.base import Case, Scores
from midsight.text.lexical import terms

# Nine in ten unrelated passages hold under a fifth of a question, which then gives under 0.05.
_HALFWAY, _SLOPE = 0.3, 30.0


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
    held = [_weight(asked.intersection(terms(d.content))) for d in case.documents]
    return expit(_SLOPE * (np.array(held, float) / (_weight(asked) or 1) - _HALFWAY))


def _weight(words: set[str]) -> int:
    return sum(len(word) ** 2 for word in words)
