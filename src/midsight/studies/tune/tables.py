"""A tuning run's units as arrays with one row for each question."""

import numpy as np

from midsight.core.profile import Profile
from midsight.fixes.base import PLAIN
from midsight.fixes.first import cap_of
from midsight.fixes.registry import as_fix
from midsight.grading.metrics import CORRECT
from midsight.studies.audit.asking import key_of
from midsight.studies.audit.bounds import Bounds
from midsight.studies.audit.results import Answer, Asked, Asks
from midsight.studies.audit.tally import Tally
from midsight.studies.audit.task import GOLD_ALONE
from midsight.studies.tune.race import Trials
from midsight.studies.tune.results import Notes
from midsight.studies.tune.task import AMONG, Setting, settings_of

CHOOSING, HELD_OUT = slice(0, None, 2), slice(1, None, 2)

OUTCOMES = ("right", "lost", "not_sent", "never_retrieved", "unknown", "unsure", "failed")


class Tables(Tally):
    """NaN marks what was not asked. Columns are `settings`; those of `lengths` are the gold alone
    and then each of `counts`."""

    def __init__(self, settings: Asks, notes: Notes) -> None:
        super().__init__(settings["questions"])
        self.counts = settings["documents"]
        self.settings = settings_of(self.counts, list(settings["fixes"]))
        profile = Profile.from_json(notes["profile"])
        self.cap = cap_of(as_fix(profile.fix, profile.scorer))
        most = self.cap if self.cap and self.cap in self.counts else self.counts[-1]
        self.given = self.settings.index(Setting(most, notes["given"] if most > 1 else PLAIN))
        n, width, empty = settings["questions"], len(self.settings), self._empty
        self.trials = Trials(Bounds.of(empty(width)), empty(width), empty(width))
        self.tokens = empty(width)
        self.outcomes = np.full((n, width), "", object)
        self.lengths = Bounds.of(empty(1 + len(self.counts)))
        self.length_tokens = empty(1 + len(self.counts))
        self.needs = empty()
        """How many documents hold all the evidence: infinite if missed, NaN if unknown."""
        self._columns = {setting.key: column for column, setting in enumerate(self.settings)}

    def add(self, number: int, unit: Asked) -> None:
        if unit["gold"] or unit["missed"]:
            self.needs[number] = np.inf if unit["missed"] else max(unit["gold"]) + 1
        for reply, text in self._count(number, unit):
            if reply["fix"] in (GOLD_ALONE, AMONG):
                column = 1 + self.counts.index(reply["documents"]) if reply["slot"] else 0
                self.lengths[number, column] = Bounds.graded(reply, text)
                self.length_tokens[number, column] = reply["tokens"]
                continue
            place = number, self._columns[key_of(reply)]
            self.trials.scores[place] = Bounds.graded(reply, text)
            self.trials.failed[place] = bool(reply["failure"])
            self.trials.sent[place] = len(reply["order"])
            self.tokens[place], self.outcomes[place] = reply["tokens"], _outcome(unit, reply)


def _outcome(unit: Asked, reply: Answer) -> str:
    if reply["score"] is None:
        return "failed" if reply["failure"] else "unsure"
    if reply["score"] >= CORRECT:
        return "right"
    if not unit["gold"]:
        return "never_retrieved" if unit["missed"] else "unknown"
    return "lost" if set(reply["order"]).issuperset(unit["gold"]) else "not_sent"
