"""The margin of `focus` that keeps all the gold on a promised share of new questions."""

import math
from collections.abc import Sequence
from fractions import Fraction

from midsight.core.errors import InputError


def questions_needed(recall: float) -> int:
    """The fewest questions on which `recall` can be promised."""
    if not (isinstance(recall, float) and 0 < recall < 1):
        raise InputError(f"The recall is a share above 0 and below 1, such as 0.95, not {recall}.")
    share = Fraction(str(recall))
    return math.ceil(share / (1 - share))


def conformal_margin(needed: Sequence[float], recall: float) -> float:
    """Split conformal prediction: of the margins that n questions needed, the ceil((n + 1) *
    recall)-th smallest. A new question like them needs more with probability 1 - recall at most.
    """
    rank = math.ceil((len(needed) + 1) * Fraction(str(recall)))
    return math.ceil(sorted(needed)[rank - 1] * 1000) / 1000
