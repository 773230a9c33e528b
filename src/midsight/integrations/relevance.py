"""A ranking's scores as the numbers in [0, 1] that frameworks and rerank clients expect."""

import numpy as np

from midsight.reader import Ranking
from midsight.scorers.base import Scores


def relevance(ranking: Ranking) -> list[float]:
    """In the caller's order: the fitted probabilities, or else the logistic of the z-scores.

    Both rise with the raw score, and both are relative to the other documents of the call.
    """
    if ranking.probabilities is not None:
        return ranking.probabilities
    if not ranking.scores:
        return []
    standard = Scores(np.array(ranking.scores)).standard
    return (1 / (1 + np.exp(-standard))).tolist()
