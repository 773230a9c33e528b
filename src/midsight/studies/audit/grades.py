"""Grading as a step of its own: from a run's stored replies to their scores, with no new reply."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, cast

from midsight.core.errors import InputError
from midsight.core.types import Example
from midsight.fixes.base import PLAIN
from midsight.grading.judge import Judge
from midsight.grading.meaning import same_meaning
from midsight.grading.metrics import (
    CORRECT,
    METRICS,
    Metric,
    MetricLike,
    as_metric,
    grade,
    has_reference,
)
from midsight.runs.lanes import in_order, units_at_once
from midsight.runs.store import FactName, Store
from midsight.studies.audit import facts
from midsight.studies.audit.results import Answer, Asked, Asks, GradedStore
from midsight.studies.audit.task import CLOSED_BOOK, REPEAT, example_of

BY_JUDGE = "judge"

Item = tuple[str, ...]
"""What gets a grade: one reply, or two whose meanings are compared."""
Grade = float | None


@dataclass(frozen=True)
class _LeftToJudge:
    def describe(self) -> str:
        return BY_JUDGE

    def scores(self, example: Example, outputs: Sequence[str]) -> list[Grade]:
        return [None] * len(outputs)


def audit_metric(metric: MetricLike | None, examples: Sequence[Example], judged: bool) -> Metric:
    """`as_metric`, and `judge`, which leaves every reply to the judge."""
    if metric != BY_JUDGE:
        return as_metric(metric, examples)
    if not judged:
        raise InputError("--metric judge needs a model to judge. Audit with --judge-model.")
    return _LeftToJudge()


class Grader:
    """Grades every reply of a run afresh, so that no score outlives the metric that gave it.

    Only a judge's rulings, which cost a call each, are kept for the next time.
    """

    def __init__(self, metric: Metric, judge: Judge | None = None) -> None:
        self.metric, self.judge = metric, judge
        self._scores: dict[str, Grade] = {}

    def grade(
        self, store: GradedStore, numbers: range | None = None, judged_by: Any = None
    ) -> None:
        """All units, or these `numbers` in addition to those graded before.

        With no judge at hand, `judged_by` names the one whose kept rulings still count.
        """
        judged_by = self.judge.describe()["judge"] if self.judge else judged_by
        name = FactName[dict[str, float]](f"rulings by {_key(judged_by)}")
        rulings: dict[str, float] = (judged_by and store.kept(name)) or {}
        unsure = []
        for number, unit in store.results(numbers):
            items = {_key(number, *item): item for item in _items(store, unit)}
            items = {key: item for key, item in items.items() if key not in self._scores}
            for key, score in _by_rule(self.metric, unit, items).items():
                self._scores[key] = rulings.get(key) if score is None else score
            items = {key: item for key, item in items.items() if self._scores[key] is None}
            if items and self.judge:
                unsure.append((example_of(unit), items))
        if unsure:
            try:
                for ruled in self._rule(unsure):
                    rulings |= ruled
                    self._scores |= ruled
            finally:
                store.keep(name, rulings)
        about = facts.GradedBy(metric=self.metric.describe(), judge=judged_by)
        store.keep(facts.GRADES, {"settings": about, "scores": self._scores})

    def _rule(self, unsure: list[tuple[Example, dict[str, Item]]]) -> Iterator[dict[str, float]]:
        judge = self.judge
        assert judge is not None

        def ask(question: tuple[Example, dict[str, Item]]) -> dict[str, float]:
            example, items = question
            found: Sequence[Grade]
            if len(next(iter(items.values()))) == 1:
                found = judge.scores(example, [output for (output,) in items.values()])
            else:
                found = [judge.same_meaning(example, *pair) for pair in items.values()]
            return {k: float(s) for k, s in zip(items, found, strict=True) if s is not None}

        return in_order(ask, unsure, units_at_once(judge.reader))


def grade_again(store: GradedStore, metric: MetricLike) -> None:
    if store.header["settings"]["measure"] != "answers":
        raise InputError(f"The run in {store.folder} measures no answers, so no metric applies.")
    judged_by = Grades(store).settings.get("judge")
    Grader(audit_metric(metric, (), bool(judged_by))).grade(store, judged_by=judged_by)


class Grades[Settings: Asks]:
    """A run's latest grading. What a stopped run has not graded yet is graded by name here."""

    def __init__(self, store: Store[Settings, Any, Asked]) -> None:
        self._store, kept = store, store.kept(facts.GRADES)
        self._scores: dict[str, Grade] = kept["scores"] if kept else {}
        graded_by: Mapping[str, object] = kept["settings"] if kept else {}
        self.settings = cast(Settings, {**store.header["settings"], **graded_by})
        self._own = kept is None  # version 1 of the store kept each score with its reply
        name = self.settings.get("metric")
        self._metric = as_metric(name, ()) if name in [*METRICS] else _LeftToJudge()

    def units(self) -> Iterator[tuple[int, Asked]]:
        return ((number, self._graded(number, unit)) for number, unit in self._store.results())

    def unit(self, number: int) -> Asked:
        return self._graded(number, self._store.unit(number))

    def _graded(self, number: int, unit: Asked) -> Asked:
        """With a `score` on each reply, and `same` by group: do a pair's replies mean the same?"""
        if self._own and self.settings["measure"] == "answers":
            return {**unit, "replies": [{"score": None, **reply} for reply in unit["replies"]]}
        keys = {item: _key(number, *item) for item in _items(self._store, unit)}
        new = {key: item for item, key in keys.items() if key not in self._scores}
        self._scores |= _by_rule(self._metric, unit, new)
        found: dict[object, Grade] = {item: self._scores[key] for item, key in keys.items()}
        replies: list[Answer] = [
            {
                **reply,
                "score": _trusted(found.get((reply["output"],)), reply),
                "failure": reply["failure"] if reply["output"] is None else None,
            }
            for reply in unit["replies"]
        ]
        same = {
            group: [
                1.0 if a["output"] == b["output"] else _trusted(found[_pair(a, b)], a, b)
                for a, b in pairs
            ]
            for group, pairs in (_pairs(unit) if self.settings["measure"] == "changes" else ())
        }
        return {**unit, "replies": replies, "same": same}


def _trusted(score: Grade, *replies: Answer) -> Grade:
    """A cut reply may have been on its way to the answer, so it is right or it is unsure."""
    cut = not all(reply["finished"] for reply in replies)
    return None if score is None or (cut and score < CORRECT) else score


def _items(store: GradedStore, unit: Asked) -> list[Item]:
    if store.header["settings"]["measure"] == "changes":
        found = (_pair(a, b) for _, pairs in _pairs(unit) for a, b in pairs)
        return list(dict.fromkeys(pair for pair in found if pair[0] != pair[1]))
    outputs = dict.fromkeys(reply["output"] for reply in unit["replies"])
    return [(output,) for output in outputs if output is not None]


def _pairs(unit: Asked) -> Iterator[tuple[tuple[int, str], list[tuple[Answer, Answer]]]]:
    """By length and fix, if no call failed: all pairs of slots, or a control and the first slot."""
    groups = defaultdict(list)
    for reply in unit["replies"]:
        groups[reply["documents"], reply["fix"]].append(reply)
    for (count, fix), replies in groups.items():
        compared = groups[count, PLAIN][:1] * (fix in (CLOSED_BOOK, REPEAT)) + replies
        if len(compared) > 1 and all(reply["output"] is not None for reply in compared):
            yield (count, fix), list(combinations(compared, 2))


def _pair(a: Answer, b: Answer) -> Item:
    return tuple(sorted((a["output"] or "", b["output"] or "")))


def _by_rule(metric: Metric, unit: Asked, items: dict[str, Item]) -> dict[str, Grade]:
    if not items:
        return {}
    example = example_of(unit)
    found: Sequence[Grade] = [None] * len(items)
    if len(next(iter(items.values()))) == 2:
        found = [same_meaning(example, *pair) for pair in items.values()]
    elif has_reference(example):
        found = grade(metric, example, [output for (output,) in items.values()])
    return {k: s if s is None else round(float(s), 4) for k, s in zip(items, found, strict=True)}


def _key(*parts: Any) -> str:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=8).hexdigest()
