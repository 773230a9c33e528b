"""Keep every document, and give the likelier ones more of the model's attention."""

from dataclasses import dataclass, replace

import numpy as np

from midsight.core.errors import InputError
from midsight.fixes.base import Fix, Plan, ScoredFix
from midsight.fixes.reorder import Reorder
from midsight.scorers.base import Case


@dataclass(frozen=True, kw_only=True)
class Weigh(ScoredFix):
    """Best first, with a bounded prior on the attention of every row after the documents.

    Document k's attention logits are lowered by min(bound, strength * (best score - score k)). The
    bound leaves a low-scoring document readable, as the second step of a question often is.
    """

    name = "weigh"
    edits_model = True

    strength: float = 1.0
    bound: float = 2.5

    def __post_init__(self) -> None:
        if min(self.strength, self.bound) < 0:
            raise InputError(f"The strength and bound of {self.name} must be at least 0.")

    def apply(self, case: Case, plan: Plan) -> Plan:
        scores = self.scores(case, plan)
        offsets = -np.minimum(self.bound, self.strength * scores.behind)
        return replace(plan, offsets=tuple(offsets.tolist())).moved(scores.best_first())

    def without_edit(self) -> Fix:
        return Reorder(scorer=self.scorer)
