"""Sort by attention, several times over."""

from dataclasses import dataclass

import numpy as np

from midsight.core.errors import InputError
from midsight.fixes.base import Plan, ScoredFix
from midsight.scorers.attention import Attention
from midsight.scorers.base import Case, Scorer


@dataclass(frozen=True, kw_only=True)
class AttentionSorting(ScoredFix):
    """Peysakhovich and Lerer's baseline: sort by attention summed over tokens, best last."""

    name = "attention-sorting"

    scorer: Scorer | None = Attention()  # noqa: RUF009 (it is frozen)
    rounds: int = 3

    def __post_init__(self) -> None:
        if self.rounds < 1:
            raise InputError("Attention sorting needs at least one round.")

    def apply(self, case: Case, plan: Plan) -> Plan:
        for _ in range(self.rounds):
            scores = self.scores(case, plan)
            lengths = [stop - start for start, stop in scores.prompt.spans] if scores.prompt else 1
            plan = plan.moved(np.argsort(scores.values * lengths, kind="stable").tolist())
        return plan
