"""Put the best documents in the slots that the model reads best."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from midsight.core.errors import InputError
from midsight.fixes.base import Plan, ScoredFix
from midsight.scorers.base import Case


@dataclass(frozen=True, kw_only=True)
class Reorder(ScoredFix):
    """Ranks 1 to 4 become 1,2,3,4 (best-first), 4,3,2,1 (best-last), 2,4,3,1 (langchain) or
    1,3,4,2 (haystack). `measured` puts the j-th best in the profile's j-th best slot (AttnRank,
    arXiv 2508.05128).
    """

    name = "reorder"

    layout: Literal["best-first", "best-last", "langchain", "haystack", "measured"] = "best-first"

    def apply(self, case: Case, plan: Plan) -> Plan:
        best = self.scores(case, plan).best_first()
        worst = best[::-1]
        match self.layout:
            case "best-first":
                return plan.moved(best)
            case "best-last":
                return plan.moved(worst)
            case "langchain":
                return plan.moved(worst[::2][::-1] + worst[1::2])
            case "haystack":
                return plan.moved(best[::2] + best[1::2][::-1])
            case "measured":
                return plan.moved([best[rank] for rank in _slot_ranks(case, len(best))])


def _slot_ranks(case: Case, count: int) -> np.ndarray:
    """For each of `count` slots, its rank by measured accuracy, from 0."""
    measured = sorted((int(slot), value) for slot, value in case.profile.slot_accuracy.items())
    if not measured:
        raise InputError(
            "The measured layout needs accuracy by slot. Pass the profile that an audit wrote."
        )
    slots, accuracy = zip(*measured, strict=True)
    expected = np.interp(np.linspace(1, slots[-1], count), slots, accuracy)
    return np.argsort(np.argsort(-expected, kind="stable"))
