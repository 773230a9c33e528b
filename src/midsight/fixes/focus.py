"""Keep only the documents that the scores and the question support."""

from dataclasses import dataclass

import numpy as np

from midsight.core.errors import InputError
from midsight.fixes.base import Plan, ScoredFix
from midsight.fixes.needs import holders, need, second_steps
from midsight.scorers.base import Case

_TWO_STEP_DOCUMENTS = 10


@dataclass(frozen=True, kw_only=True)
class Focus(ScoredFix):
    """Keep, best first, the documents within `margin` log-odds of the best; or exactly `keep`.

    The margin grows towards `wide` with the signs that the question needs several documents. Each
    name in the question also keeps the best document that holds it. A question of two steps
    keeps the best ten in their given order: its second document often scores low, and moving or
    dropping documents was not seen to help it.
    """

    name = "focus"

    margin: float = 1.0
    wide: float = 5.0
    keep: int | None = None

    def __post_init__(self) -> None:
        if min(self.margin, self.wide) < 0 or (self.keep is not None and self.keep < 1):
            raise InputError("Focus needs margins of at least 0, and keeps at least one document.")

    def apply(self, case: Case, plan: Plan) -> Plan:
        scores = self.scores(case, plan)
        best = scores.best_first()
        if self.keep:
            return plan.moved(best[: self.keep])
        behind = scores.standard.max() - scores.standard
        documents = [case.documents[index] for index in plan.order]
        if (behind < self.wide * second_steps(case.question, documents, best[0])).any():
            most = best[: max(_TWO_STEP_DOCUMENTS, int((behind <= self.wide).sum()))]
            return plan.moved(sorted(p for p in most if not documents[p].blank) or best)
        room = max(0.0, self.wide - self.margin) * need(case.question, documents, best[0])
        kept = behind <= self.margin + room
        for places in holders(case.question, documents):
            kept[places[np.argmin(behind[places])]] = True
        return plan.moved([p for p in best if kept[p] and not documents[p].blank] or best)
