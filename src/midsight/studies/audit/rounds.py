"""`--until-sure`: which questions to ask next, in which slots, and when to stop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from midsight.fixes.base import PLAIN
from midsight.studies.audit import facts, sequential
from midsight.studies.audit.bounds import Bounds
from midsight.studies.audit.grades import Grader, Grades
from midsight.studies.audit.judging import verdict_of
from midsight.studies.audit.results import AuditStore, Verdict
from midsight.studies.audit.tables import Tables
from midsight.studies.audit.task import CLOSED_BOOK, GOLD_ALONE, Unit
from midsight.studies.audit.verdict import INVALID, MIN_QUESTIONS, TOO_FEW, controls_hold

MOST_CONTROLS = 100
"""Questions that are also asked closed book and with the gold alone, while those leave a doubt."""
_ROUND, _GROWTH = 10, 20
_PATIENCE = 3


@dataclass
class Looks:
    """An experiment may look broken by chance, so it takes `_PATIENCE` such looks in a row."""

    names: list[str] = field(default_factory=list)

    def settle(self, verdict: Verdict) -> bool:
        self.names.append(verdict["verdict"])
        if verdict["verdict"] == INVALID:
            return self.names[-_PATIENCE:] == [INVALID] * _PATIENCE
        return verdict["verdict"] != TOO_FEW


def spans(total: int) -> Iterator[range]:
    """The questions of each round: enough for a verdict, then ten or a twentieth more."""
    start, stop = 0, MIN_QUESTIONS
    while start < total:
        yield range(start, min(stop, total))
        start, stop = stop, stop + max(_ROUND, stop // _GROWTH)


def wants_controls(alone: Bounds, closed: Bounds, asked: int) -> bool:
    return asked < MOST_CONTROLS and not controls_hold(alone, closed)


def rounds(
    units: Sequence[Unit], grader: Grader, margin: float, store: AuditStore
) -> Iterator[dict[int, Unit]]:
    """Each round depends on the earlier ones alone, so a resumed run takes the same path."""
    tables, looks = Tables(Grades(store).settings), Looks()
    slots, controls = None, True
    reached = max(store.numbers(), default=-1)
    store.keep(facts.STOPPED, None)
    for span in spans(len(units)):
        yield {n: replace(units[n], slots=slots, controls=controls) for n in span}
        tables.grade(grader, store, span)
        if (
            looks.settle(verdict_of(tables, tables.documents, margin, store))
            and reached < span.stop
        ):
            store.keep(facts.STOPPED, span.stop)
            return
        if tables.measure == "answers":
            rows = tables.answered(tables.documents, PLAIN, tables.counted)
            alone, closed = (tables.controls[name][rows] for name in (GOLD_ALONE, CLOSED_BOOK))
            controls = wants_controls(alone, closed, span.stop)
            # Fixes are compared over all slots, and a verdict starts from a whole curve.
            if tables.fixes == [PLAIN] and rows.sum() >= MIN_QUESTIONS:
                table = tables.scores[tables.documents, PLAIN][rows]
                columns = sequential.deciding(table, margin / 100)
                slots = tuple(np.take(tables.slots[tables.documents], columns).tolist())
