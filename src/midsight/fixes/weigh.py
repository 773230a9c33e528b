"""Keep every document, and give the likelier ones more of the model's attention."""

from dataclasses import dataclass, replace

import numpy as np

from midsight.core.errors import InputError
from midsight.fixes.base import Fix, Plan, ScoredFix
from midsight.fixes.reorder import Reorder
from midsight.scorers.base import Case
from midsight.scorers.titles import Titles


@dataclass(frozen=True, kw_only=True)
class Weigh(ScoredFix):
    """Best first, with a bounded prior on the attention of every row after the documents.

    Document k's attention logits are lowered by min(bound, strength * (best score - score k)). The
    bound leaves a low-scoring document readable. The second step of a question often shares no
    word with it, so a document gets at least the weight of any that mentions its title.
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
        own = -np.minimum(self.bound, self.strength * scores.behind)
        titles = Titles(case.question, [case.documents[index] for index in plan.order])
        led = {title: own[places].max() for title, places in titles.citers.items()}
        offsets = np.maximum(own, [led.get(title, -np.inf) for title in titles.of])
        best = sorted(scores.best_first(), key=lambda place: -offsets[place])
        return replace(plan, offsets=tuple(offsets.tolist())).moved(best)

    def without_edit(self) -> Fix:
        return Reorder(scorer=self.scorer)
