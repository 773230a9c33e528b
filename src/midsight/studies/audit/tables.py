"""A run's units as arrays with one row for each question, gathered in one pass over the store."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from midsight.fixes.base import PLAIN
from midsight.grading.metrics import CORRECT, token_f1
from midsight.studies.audit.task import CLOSED_BOOK, GOLD_ALONE, RECALL_AT, REPEAT

APART = ("arithmetic", "count")
"""Kinds whose answer stands in no document. They test reckoning more than finding."""


class Tables:
    """NaN marks what is missing. A question asked only as given fills every slot's column."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.measure: str = settings["measure"]
        self.slots: dict[int, list[int]] = {int(k): v for k, v in settings["slots"].items()}
        self.score_name = "token F1" if settings["metric"] == "f1" else "accuracy"
        self.documents = max(self.slots)
        self.fixes: list[str] = list(settings["fixes"])
        n, width = settings["questions"], len(self.slots[self.documents])

        def empty(*shape: int) -> np.ndarray:
            return np.full((n, *shape), np.nan)

        self.seen = np.zeros(n, bool)
        self.swept = np.zeros(n, bool)
        self.kinds = np.full(n, "", object)
        self.scores = {
            (count, fix): empty(len(slots))
            for count, slots in self.slots.items()
            for fix in self.fixes
        }
        self.failed = {count: np.zeros((n, len(s)), bool) for count, s in self.slots.items()}
        self.controls = {label: empty() for label in (CLOSED_BOOK, GOLD_ALONE)}
        self.changed = {key: empty() for key in self.scores}
        self.control_changed = {REPEAT: np.zeros(n), CLOSED_BOOK: empty()}
        self.recall = {scorer: empty(width, len(RECALL_AT)) for scorer in settings["scorers"]}
        self.gold_attention, self.other_attention = empty(width), empty(self.documents)
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.usage: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.first_failure: str | None = None
        self.replies: Counter[str] = Counter()
        self.cut: Counter[str] = Counter()
        self.cut_and_wrong: Counter[str] = Counter()

    @property
    def counted(self) -> np.ndarray:
        """The questions that the verdict is about."""
        plain = self.swept & ~np.isin(self.kinds, APART)
        return plain if plain.any() else self.swept

    def add(self, number: int, unit: Mapping[str, Any]) -> None:
        self.seen[number], self.kinds[number] = True, unit["kind"]
        rows = (*unit["replies"], *unit["rankings"])
        self.swept[number] = any(row["slot"] is not None for row in rows)
        self.add_spending(unit)
        for reply in unit["replies"]:
            self._add_reply(number, reply)
        if unit["rankings"]:
            self._add_rankings(number, unit["rankings"])
        if self.measure == "changes" and self.swept[number]:
            self._add_changes(number, unit)

    def add_spending(self, work: Mapping[str, Any]) -> None:
        self.usage.update(work["usage"])
        for fix, seconds in work["seconds"].items():
            self.seconds[fix].append(seconds)

    def _column(self, count: int, slot: int | None) -> int | slice:
        return slice(None) if slot is None else self.slots[count].index(slot)

    def _add_reply(self, number: int, reply: Mapping[str, Any]) -> None:
        fix, slot, score = reply["fix"], reply["slot"], reply["score"]
        count = self.documents if slot is None else reply["documents"]
        if reply["failure"]:
            self.failures[reply["failure"].partition(":")[0]] += 1
            self.first_failure = self.first_failure or reply["failure"]
            if fix == PLAIN:
                self.failed[count][number, self._column(count, slot)] = True
            return
        self.replies[fix] += 1
        if not reply["finished"]:
            self.cut[fix] += 1
            self.cut_and_wrong[fix] += score is not None and score < CORRECT
        if score is not None and fix in self.controls:
            self.controls[fix][number] = score
        elif score is not None and fix != REPEAT:
            self.scores[count, fix][number, self._column(count, slot)] = score

    def _add_rankings(self, number: int, rankings: Sequence[Mapping[str, Any]]) -> None:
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

    def _add_changes(self, number: int, unit: Mapping[str, Any]) -> None:
        outputs = defaultdict(list)
        for reply in unit["replies"]:
            outputs[reply["documents"], reply["fix"]].append(reply["output"])
        for (count, fix), said in outputs.items():
            if fix in self.control_changed:
                pair = [outputs[count, PLAIN][0], *said]
                self.control_changed[fix][number] = _changed(pair, unit["question"])
            else:
                self.changed[count, fix][number] = _changed(said, unit["question"])


def _changed(outputs: Sequence[str], question: str) -> float:
    """The share of pairs of replies that share under half of their new words."""
    if None in outputs:
        return np.nan
    pairs = combinations(outputs, 2)
    return float(np.mean([a != b and token_f1(a, [b], question) < CORRECT for a, b in pairs]))
