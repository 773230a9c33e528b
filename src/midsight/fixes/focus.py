"""Keep only the documents that the scores support."""

from dataclasses import dataclass

from midsight.errors import InputError
from midsight.fixes.base import Plan, ScoredFix
from midsight.scorers.base import Case


@dataclass(frozen=True, kw_only=True)
class Focus(ScoredFix):
    """Keep the documents within `margin` of the best, best first; or exactly the best `keep`."""

    name = "focus"

    margin: float = 1.0
    keep: int | None = None

    def __post_init__(self) -> None:
        if self.margin < 0 or (self.keep is not None and self.keep < 1):
            raise InputError("Focus needs a margin of at least 0, and keeps at least one document.")

    def apply(self, case: Case, plan: Plan) -> Plan:
        scores = self.scores(case, plan)
        best, values = scores.best_first(), scores.standard
        if self.keep:
            return plan.moved(best[: self.keep])
        return plan.moved([place for place in best if values[place] >= values.max() - self.margin])
