"""Keep only the documents that score near the best."""

from dataclasses import dataclass

from midsight.core.errors import InputError
from midsight.fixes.base import Plan, ScoredFix
from midsight.scorers.base import Case


@dataclass(frozen=True, kw_only=True)
class Focus(ScoredFix):
    """Keep, best first, the documents within `margin` log-odds of the best; or exactly `keep`.

    `midsight fit --recall` finds the margin that keeps all the gold on a given share of questions.
    """

    name = "focus"
    drops = True

    margin: float = 7.0
    keep: int | None = None

    def __post_init__(self) -> None:
        if self.margin < 0 or (self.keep is not None and self.keep < 1):
            raise InputError("Focus needs a margin of at least 0, and keeps at least one document.")

    def apply(self, case: Case, plan: Plan) -> Plan:
        scores = self.scores(case, plan)
        best = scores.best_first()
        if self.keep:
            return plan.moved(best[: self.keep])
        near = [place for place in best if scores.behind[place] <= self.margin]
        return plan.moved([p for p in near if not case.documents[plan.order[p]].blank] or best)
