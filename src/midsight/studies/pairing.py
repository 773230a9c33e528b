"""Two runs of an audit or of `tune`, compared on the questions that they share."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from midsight.fixes.base import PLAIN
from midsight.runs.store import Store
from midsight.studies.audit.bounds import Bounds, gain, share
from midsight.studies.audit.grades import Grades
from midsight.studies.audit.results import Summary as AuditSummary
from midsight.studies.audit.task import CLOSED_BOOK, GOLD_ALONE
from midsight.studies.stats import Interval
from midsight.studies.tune.advice import in_words
from midsight.studies.tune.results import Summary as TuneSummary
from midsight.studies.tune.task import AMONG

_CONTROLS = {GOLD_ALONE: "gold alone", CLOSED_BOOK: "closed book"}


class _Graded(NamedTuple):
    low: float
    high: float
    text: str | None
    """None if it was cut, and so may have gone on in another way than its twin."""


Condition = tuple[int, str]
"""A number of documents and a fix; 0 and its name for a control."""
_BySlot = dict[int | None, _Graded]


@dataclass(frozen=True)
class Answers:
    """A run's graded replies by question, without the failed calls."""

    replies: dict[str, dict[Condition, _BySlot]]
    documents: dict[str, int]
    """A hash of each question's documents."""
    leading: dict[str, Condition]
    """What stands for the run as a whole, by its name in a comparison."""
    grading: object


@dataclass(frozen=True)
class Paired:
    """`difference` is the second run's accuracy less the first's."""

    condition: str
    first: Interval
    second: Interval
    difference: Interval


@dataclass(frozen=True)
class Comparison:
    """The first of `rows` stands for the whole."""

    first: str
    second: str
    shared: int
    only_first: int
    only_second: int
    other_documents: int
    """Shared questions whose documents differ between the runs."""
    same_grading: bool
    rows: list[Paired]


def answers_of(store: Store, summary: AuditSummary | TuneSummary) -> Answers:
    """Of a run that measures answers. Of a question asked twice, the first counts."""
    grades, replies, documents = Grades(store), {}, {}
    for _, unit in grades.units():
        asked = json.dumps([unit["question"], sorted(unit["answers"]), unit.get("history", [])])
        if asked in replies:
            continue
        found: dict[Condition, _BySlot] = defaultdict(dict)
        for reply in (reply for reply in unit["replies"] if not reply["failure"]):
            low, high, _ = Bounds.graded(reply, 0)
            count = 0 if reply["fix"] in _CONTROLS else reply["documents"]
            text = reply["output"] if reply["finished"] else None
            found[count, reply["fix"]][reply["slot"]] = _Graded(low, high, text)
        replies[asked] = dict(found)
        documents[asked] = hash(tuple(document["text"] for document in unit["documents"]))
    if "advice" in summary:
        leading = {"as advised": (summary["advice"]["documents"], summary["advice"]["fix"])}
    else:
        leading = {"with no fix": (summary["documents"], PLAIN)}
        if summary["choice"] and len(summary["fixes"]) > 1:
            leading["with the chosen fix"] = summary["documents"], summary["choice"]["fix"]
    grading = [grades.settings.get(key) for key in ("metric", "judge")]
    return Answers(replies, documents, leading, grading)


def pair(runs: Mapping[str, Answers], first: str, second: str) -> Comparison:
    a, b = runs[first], runs[second]
    shared = [asked for asked in a.replies if asked in b.replies]
    same_grading = a.grading == b.grading
    rows = []
    for name, own, other, slot in _conditions(a, b, shared):
        found = [
            (a.replies[asked].get(own, {}), b.replies[asked].get(other, {})) for asked in shared
        ]
        common = (_common(x, y, own[0] == other[0], slot) for x, y in found)
        if both := list(filter(all, common)):
            x, y = _bounds(both, same_grading)
            rows.append(Paired(name, share(x), share(y), gain(y, x)))
    return Comparison(
        first,
        second,
        len(shared),
        len(a.replies) - len(shared),
        len(b.replies) - len(shared),
        sum(a.documents[asked] != b.documents[asked] for asked in shared),
        same_grading,
        rows,
    )


def _conditions(
    a: Answers, b: Answers, shared: Sequence[str]
) -> Iterator[tuple[str, Condition, Condition, int | None]]:
    """Each row's name, its condition in each run, and its slot if it is about one."""
    leading = [(name, own, b.leading[name]) for name, own in a.leading.items() if name in b.leading]
    yield from ((*row, None) for row in leading)
    slots: dict[Condition, set[int | None]] = defaultdict(set)
    for asked in shared:
        for condition in a.replies[asked].keys() & b.replies[asked].keys():
            slots[condition] |= a.replies[asked][condition].keys()
    for condition in sorted(slots, key=lambda c: (not c[0], c[0], c[1] != PLAIN, c[1])):
        if condition[1] == AMONG:  # its depth follows a question's number, which may differ
            continue
        name = _CONTROLS.get(condition[1]) or in_words(*condition)
        yield name, condition, condition, None
        for slot in sorted(filter(None, slots[condition])) if condition[1] == PLAIN else ():
            yield f"{name}, gold in slot {slot}", condition, condition, slot


def _common(
    x: _BySlot, y: _BySlot, alike: bool, slot: int | None
) -> tuple[list[_Graded], list[_Graded]]:
    """A question's replies in each run; if the prompts are as long, in the slots that both have."""
    if not alike:
        return list(x.values()), list(y.values())
    both = [s for s in x if s in y and slot in (None, s)]
    return [x[s] for s in both], [y[s] for s in both]


def _bounds(
    both: Sequence[tuple[list[_Graded], list[_Graded]]], same_grading: bool
) -> tuple[Bounds, Bounds]:
    """Each question's mean over its slots, in each run."""
    twins = [same_grading and x == y and None not in (r.text for r in x) for x, y in both]
    sides, text = zip(*both, strict=True), np.array(twins, int)
    x, y = (np.array([np.mean([r[:2] for r in own], 0) for own in side]) for side in sides)
    return Bounds(x[:, 0], x[:, 1], text), Bounds(y[:, 0], y[:, 1], text)
