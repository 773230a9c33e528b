"""A cheap form of calibration: subtract a stored bias for each slot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from midsight.core.types import Document
from midsight.scorers.attention import Attention
from midsight.scorers.base import Case, Scores
from midsight.scorers.calibrated import dummy_document


def measure_slot_bias(case: Case, documents: Sequence[Document]) -> np.ndarray:
    """Attention by slot when every document is the neutral one, as a multiple of the mean."""
    neutral = [dummy_document(case, documents, "filler")] * len(documents)
    with case.workspace.scratch():
        values = Attention().score(case, neutral).values
    return values / values.mean()


def stretch(curve: Sequence[float], count: int) -> np.ndarray:
    """A curve over slots, for another number of slots. The first and last keep their own values."""
    inner = curve[1:-1] or curve
    middle = np.interp(np.linspace(0, 1, max(0, count - 2)), np.linspace(0, 1, len(inner)), inner)
    return np.array([curve[0], *middle, curve[-1]][:count])


@dataclass(frozen=True, kw_only=True)
class SlotBias(Attention):
    """Attention minus the profile's bias for the slot: one pass, and not the paper's estimator.

    Without a stored bias, a second pass measures it.
    """

    name = "slot-bias"

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        plain, stored = super().score(case, documents), case.profile.slot_bias
        bias = stretch(stored, len(documents)) if stored else measure_slot_bias(case, documents)
        return replace(plain, values=plain.values - plain.values.mean() * bias / bias.mean())
