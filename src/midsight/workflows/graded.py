"""The steps that an audit and a tuning run share, from finding the run to its report."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from midsight.core.errors import InputError
from midsight.endpoint.truncation import check_truncation
from midsight.reader import Reader
from midsight.runs.execute import Execution, execute, locate
from midsight.runs.store import FILE, FactName, Header, Store, open_run, start_run
from midsight.runs.study import Study
from midsight.studies.audit import continuing, facts
from midsight.studies.audit.continuing import Planned
from midsight.studies.audit.grades import Grader
from midsight.workflows.finishing import Run, finish


def find_run(
    planned: Planned, reader: Reader, out: str | os.PathLike[str] | None
) -> tuple[Path, Header]:
    """As `locate`. Without `out`, a run that this one continues keeps its folder."""
    folder, header = locate(planned.study, reader, out)
    if out is None and not (folder / FILE).exists():
        stores = folder.parent.glob(f"{planned.study.name}-*/{FILE}")
        for path in sorted(stores, key=os.path.getsize, reverse=True):
            with suppress(InputError), open_run(path.parent) as store:
                if continuing.continues(planned, header, store):
                    return path.parent, header
    return folder, header


def units_ahead(planned: Planned, folder: Path, header: Header) -> list[Any]:
    """Those that the run in `folder` has not done yet."""
    done: set[int] = set()
    if (folder / FILE).exists():
        with open_run(folder) as store:
            if continuing.continues(planned, header, store):
                planned, done = _arranged(planned, store), store.done()
    return [unit for unit in planned.study.units if unit.number not in done]


def conduct(
    planned: Planned,
    reader: Reader,
    folder: Path,
    header: Header,
    grader: Grader,
    given: Mapping[FactName[Any], object],
    prepare: Callable[[Planned, Store], Study | None],
    execution: Execution,
) -> Run:
    """Start or continue the run, and keep the facts that are `given`. Then work the study that
    `prepare` makes of the plan in the stored order, if any, and grade and report.
    """
    with start_run(folder, header, partial(continuing.continues, planned, header)) as store:
        planned = _arranged(planned, store)
        continuing.migrate(planned, store)
        store.keep(facts.HELD_OUT, [continuing.key_of(example) for example in planned.tuning])
        first = store.kept(facts.FIRST_QUESTIONS) or len(planned.study.units)
        store.keep(facts.FIRST_QUESTIONS, first)
        store.keep(facts.EXTENDED_FROM, first if first < len(planned.study.units) else None)
        for name, value in given.items():
            if value is not None:
                store.keep(name, value)
        grader.grade(store, range(0))  # so that no grade of an earlier metric stands
        study = prepare(planned, store)
    if study is not None:
        execute(study, reader, folder, execution)
    with start_run(folder, header) as store:
        grader.grade(store)
    return finish(folder, renew_profile=True)


def _arranged(planned: Planned, store: Store) -> Planned:
    if (found := continuing.arranged(planned, store)) is None:
        raise store.damaged("it holds a question that is not in the data")
    return found


def truncates(planned: Planned, reader: Reader, store: Store) -> bool:
    """The server is checked at each start that has work to do, since its settings may change."""
    assert reader.model is not None
    units, last = planned.study.units, store.kept(facts.TRUNCATION)
    idle = len(store.done()) == (store.kept(facts.STOPPED) or len(units))
    if last and (last.get("spoilt") or (last["complete"] and idle)):
        return bool(last["truncated"])
    messages = (planned.task.message(reader, unit) for unit in units)
    check = check_truncation(reader.model, messages, reader.max_new_tokens)
    if last:
        for key in ("calls", "prompt_tokens", "completion_tokens"):
            check[key] += last[key]
    if check["truncated"] and (not last or last["truncated"] is None) and store.numbers():
        check["spoilt"] = True
        check["message"] += " Records were made before this was known, so then give a new --out."
    store.keep(facts.TRUNCATION, check)
    return bool(check["truncated"])
