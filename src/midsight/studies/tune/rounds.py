"""Which questions a tuning run asks next, and under which settings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from midsight.runs.store import Result
from midsight.studies.audit.grades import Grader
from midsight.studies.tune.plan import TunePlan
from midsight.studies.tune.race import finalists, looks, race
from midsight.studies.tune.results import TuneStore
from midsight.studies.tune.tables import CHOOSING, HELD_OUT, Tables
from midsight.studies.tune.task import Unit


def rounds(
    planned: TunePlan, grader: Grader, margin: float, store: TuneStore
) -> Iterator[dict[int, Unit]]:
    """Each round depends on the earlier ones alone, so a resumed run takes the same path.

    Another metric or margin may take another, and then asks only for the replies that it lacks.
    """
    tables = Tables(store.header["settings"], store.header["notes"])
    numbers, choosing = range(len(planned.study.units)), tables.trials[CHOOSING]

    def units(wanted: range, columns: Iterable[int]) -> dict[int, Unit]:
        settings = tuple(tables.settings[column] for column in columns)
        found = {n: replace(planned.study.units[n], settings=settings) for n in wanted}
        for number, unit in found.items():
            if (data := store.data(number)) and not planned.task.has_all(unit, data):
                store.put(number, Result(data, complete=False))
        return found

    start, alive = 0, list(range(len(tables.settings)))
    for stop in looks(len(choosing)):
        span = numbers[CHOOSING][start:stop]
        yield units(span, alive)
        tables.grade(grader, store, span)
        start, alive = stop, race(choosing, stop).alive
    yield units(numbers[HELD_OUT], finalists(choosing, tables.given, margin).columns)
