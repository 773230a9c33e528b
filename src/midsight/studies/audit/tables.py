"""A run's units as arrays with one row for each question, gathered in one pass over the store."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from midsight.fixes.base import PLAIN
from midsight.grading.metrics import CORRECT
from midsight.studies.audit.bounds import Bounds
from midsight.studies.audit.results import Answer, Asked, Ranked, Settings, Spent
from midsight.studies.audit.tally import Tally
from midsight.studies.audit.task import CLOSED_BOOK, GOLD_ALONE, RECALL_AT, REPEAT

APART = ("arithmetic", "count")
"""Kinds whose answer stands in no document. They test reckoning more than finding."""


class Tables(Tally):
    """NaN marks what is missing. A question asked only as given fills every slot's column.

    `scores`, `failed` and `changed` are by number of documents and fix. `cut` marks the plain
    replies that the token limit ended before a right answer, by number of documents.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings["questions"])
        self.measure = settings["measure"]
        self.until_sure = settings.get("until_sure", False)
        self.slots = {int(k): v for k, v in settings["slots"].items()}
        self.score_name = "token F1" if settings.get("metric") == "f1" else "accuracy"
        self.documents = max(self.slots)
        self.fixes = list(settings["fixes"])
        n, width, empty = settings["questions"], len(self.slots[self.documents]), self._empty
        self.swept = np.zeros(n, bool)
        self.kinds = np.full(n, "", object)
        widths = {(count, fix): len(s) for count, s in self.slots.items() for fix in self.fixes}
        self.scores = {key: Bounds.of(empty(size)) for key, size in widths.items()}
        self.failed = {key: empty(size) for key, size in widths.items()}
        self.cut = {count: empty(len(slots)) for count, slots in self.slots.items()}
        self.controls = {label: Bounds.of(empty()) for label in (CLOSED_BOOK, GOLD_ALONE)}
        self.changed = {key: Bounds.of(empty()) for key in widths}
        self.control_changed = {REPEAT: Bounds.of(np.zeros(n)), CLOSED_BOOK: Bounds.of(empty())}
        self.kept_gold = {fix: empty() for fix in self.fixes}
        self.dropping: set[str] = set()
        self.alike = np.zeros(n, bool)
        """Whether two of the question's slots have the same prompt."""
        self.recall = {scorer: empty(width, len(RECALL_AT)) for scorer in settings["scorers"]}
        self.gold_attention, self.other_attention = empty(width), empty(self.documents)
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.replies: dict[str, Counter[str]] = defaultdict(Counter)
        """By fix: `all` with a text, those `given room`, and those still `cut`."""

    @property
    def counted(self) -> np.ndarray:
        """The questions that the verdict is about."""
        plain = self.swept & ~np.isin(self.kinds, APART)
        return plain if plain.any() else self.swept

    def answered(self, count: int, fix: str, among: np.ndarray) -> np.ndarray:
        """Of the rows `among`, those with no failed call: one is left out of every slot."""
        return np.asarray(among & ~(self.failed[count, fix] == 1).any(1))

    def add(self, number: int, unit: Asked) -> None:
        rows: list[Answer | Ranked] = [*unit["replies"], *unit["rankings"]]
        self.kinds[number] = unit["kind"]
        self.swept[number] = any(row["slot"] is not None for row in rows)
        self.add_seconds(unit)
        for reply, text in self._count(number, unit):
            self._add_reply(number, reply, text)
            if reply["fix"] in self.fixes:
                self._add_order(number, reply, unit["gold"])
        plain = [row for row in unit["replies"] if row["fix"] == PLAIN] or unit["rankings"]
        self.alike[number] = len({tuple(row["order"]) for row in plain}) < len(plain)
        if unit["rankings"]:
            self._add_rankings(number, unit["rankings"])
        for (count, fix), same in unit.get("same", {}).items() if self.swept[number] else ():
            table = self.control_changed.get(fix) or self.changed[count, fix]
            table[number] = same.count(0) / len(same), 1 - same.count(1) / len(same), 0

    def add_seconds(self, work: Spent) -> None:
        for fix, seconds in work["seconds"].items():
            self.seconds[fix].append(seconds)

    def _column(self, count: int, slot: int | None) -> int | slice:
        return slice(None) if slot is None else self.slots[count].index(slot)

    def _add_reply(self, number: int, reply: Answer, text: int) -> None:
        fix, score = reply["fix"], reply["score"]
        count = self.documents if reply["slot"] is None else reply["documents"]
        place = number, self._column(count, reply["slot"])
        if fix in self.fixes:
            self.failed[count, fix][place] = bool(reply["failure"])
        if reply["failure"]:
            if fix == REPEAT:
                self.control_changed[fix][number] = np.nan, np.nan, 0
            return
        cut = not reply["finished"]
        self.replies[fix].update({"all": 1, "cut": cut, "given room": "room" in reply})
        if fix == PLAIN:
            self.cut[count][place] = cut and (score or 0) < CORRECT
        if self.measure == "answers":
            graded = Bounds.graded(reply, text)
            if fix in self.controls:
                self.controls[fix][number] = graded
            else:
                self.scores[count, fix][place] = graded

    def _add_order(self, number: int, reply: Answer, gold: Sequence[int]) -> None:
        fix, shown = reply["fix"], set(reply["order"])
        if len(shown) < reply["documents"]:
            self.dropping.add(fix)
        if gold:
            kept = self.kept_gold[fix]
            kept[number] = np.fmin(kept[number], shown.issuperset(gold))

    def _add_rankings(self, number: int, rankings: Sequence[Ranked]) -> None:
        total, counts = np.zeros(self.documents), np.zeros(self.documents)
        for ranking in rankings:
            column = self._column(self.documents, ranking["slot"])
            for scorer, found in ranking["recall"].items():
                self.recall[scorer][number, column] = found
            if "attention" in ranking:
                attention, other = np.array(ranking["attention"]), np.ones(self.documents)
                other[ranking["gold"]] = 0
                self.gold_attention[number, column] = attention[ranking["gold"]].mean()
                total, counts = total + attention * other, counts + other
        self.other_attention[number] = total / np.where(counts, counts, np.nan)
