"""Before an audit or a tuning run starts: find its run, count the work, and check the server."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from midsight.core.errors import InputError
from midsight.endpoint.truncation import check_truncation
from midsight.reader import Reader
from midsight.runs.execute import estimate, locate
from midsight.runs.store import FILE, Store, open_run
from midsight.runs.study import Cost, Study
from midsight.studies.audit import continuing
from midsight.studies.audit.continuing import Planned
from midsight.studies.audit.plan import AuditPlan, tune
from midsight.studies.audit.rounds import MOST_CONTROLS


def find_run(
    planned: Planned, reader: Reader, out: str | os.PathLike[str] | None
) -> tuple[Path, dict[str, Any]]:
    """As `locate`. Without `out`, a run that this one continues keeps its folder."""
    folder, header = locate(planned.study, reader, out)
    if out is None and not (folder / FILE).exists():
        stores = folder.parent.glob(f"{planned.study.name}-*/{FILE}")
        for path in sorted(stores, key=os.path.getsize, reverse=True):
            with suppress(InputError), open_run(path.parent) as store:
                if continuing.continues(planned, header, store):
                    return path.parent, header
    return folder, header


def units_ahead(planned: Planned, folder: Path, header: dict[str, Any]) -> list[Any]:
    """Those that the run in `folder` has not done yet."""
    done: set[int] = set()
    if (folder / FILE).exists():
        with open_run(folder) as store:
            if continuing.continues(planned, header, store):
                planned, done = _arranged(planned, store), store.done()
    return [unit for unit in planned.study.units if unit.number not in done]


def cost_ahead(planned: AuditPlan, reader: Reader, folder: Path, header: dict[str, Any]) -> Cost:
    """The most that the questions which are not done yet can take."""
    sparing = planned.task.measure == "answers" and planned.study.settings.get("until_sure")
    units = [
        replace(unit, controls=not sparing or unit.number < MOST_CONTROLS)
        for unit in units_ahead(planned, folder, header)
    ]
    return estimate(replace(planned.study, units=units), reader)


def take_up[P: Planned](planned: P, store: Store) -> P:
    """The plan in the stored run's order, with the store brought up to date."""
    planned = _arranged(planned, store)
    continuing.migrate(planned, store)
    store.keep("held out", [continuing.key_of(example) for example in planned.tuning])
    first = store.kept("first questions") or len(planned.study.units)
    store.keep("first questions", first)
    store.keep("extended from", first if first < len(planned.study.units) else None)
    return planned


def prepare(planned: AuditPlan, reader: Reader, store: Store) -> Study | None:
    """The study with its fixes tuned; None if the server truncates, so that no record is made."""
    task, units = planned.task, planned.study.units
    if reader.model and not reader.is_local and task.fixes:
        if truncates(planned, reader, store):
            return None
        if store.kept("timing") is None:
            store.keep("timing", task.time_served(reader, units))
    if planned.tuning and store.kept("tuned") is None:
        store.keep("tuned", tune(planned, reader))
    tuned = store.kept("tuned") or {}
    return planned.with_fixes({label: reader.fix(fix) for label, fix in tuned.items()})


def _arranged[P: Planned](planned: P, store: Store) -> P:
    if (found := continuing.arranged(planned, store)) is None:
        raise store.damaged("it holds a question that is not in the data")
    return found


def truncates(planned: Planned, reader: Reader, store: Store) -> bool:
    """The server is checked at each start that has work to do, since its settings may change."""
    assert reader.model is not None
    units, last = planned.study.units, store.kept("truncation") or {}
    idle = len(store.done()) == (store.kept("stopped") or len(units))
    if last.get("spoilt") or (last.get("complete") and idle):
        return bool(last["truncated"])
    messages = (planned.task.message(reader, unit) for unit in units)
    check = check_truncation(reader.model, messages, reader.max_new_tokens)
    for key in ("calls", "prompt_tokens", "completion_tokens"):
        check[key] += last.get(key, 0)
    if check["truncated"] and last.get("truncated") is None and store.numbers():
        check["spoilt"] = True
        check["message"] += " Records were made before this was known, so then give a new --out."
    store.keep("truncation", check)
    return bool(check["truncated"])
