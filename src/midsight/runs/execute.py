"""Work through a study's units, saving each as it ends."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from midsight.core.digest import digest_of
from midsight.core.errors import InputError
from midsight.core.types import check_count
from midsight.reader import Reader
from midsight.runs.lanes import Lane, drive, inline_lane, own_lane, units_at_once
from midsight.runs.store import Header, start_run
from midsight.runs.study import Cost, Study


@dataclass(frozen=True)
class Execution:
    """How a study is worked. Nothing here changes its records."""

    workers: int | None = None
    """Processes on this machine, each with its own model."""
    scheduler: str | None = None
    """The address of a Dask cluster."""
    progress: Callable[[int, int], None] | None = None
    """Called with the units done and their total."""

    def __post_init__(self) -> None:
        if self.workers is not None:
            check_count(self.workers, "workers")
        if self.workers and self.scheduler:
            raise InputError("Choose --workers for this machine or --scheduler for a cluster.")


def estimate(study: Study, reader: Reader) -> Cost:
    return sum((study.task.cost(reader, unit) for unit in study.units), Cost())


def locate(study: Study, reader: Reader, out: str | os.PathLike[str] | None) -> tuple[Path, Header]:
    """The run's folder and header. Without `out`, the folder is named by the settings."""
    settings = {**reader.describe(), **study.settings}
    header = Header(study=study.name, settings=settings, units=len(study.units), notes=study.notes)
    return Path(out or f"midsight-runs/{study.name}-{digest_of(settings)[:8]}"), header


def execute(
    study: Study,
    reader: Reader,
    out: str | os.PathLike[str] | None,
    execution: Execution | None = None,
) -> Path:
    """Start or resume the run in `out`, and return its folder."""
    execution = execution or Execution()
    folder, header = locate(study, reader, out)
    job = None
    if execution.scheduler or (execution.workers or 1) > 1:
        from midsight.runs import cluster

        job = cluster.make_job(study.task, reader, execution.workers)
    with start_run(folder, header) as store, ExitStack() as stack:
        if (hold := study.grades_hold) and not all(
            hold(study.units[number], data) for number, data in store.results()
        ):
            raise InputError(
                f"The metric now grades the replies in {folder} differently. Choose another --out."
            )

        def report(done: int) -> None:
            if execution.progress:
                execution.progress(done, len(study.units))

        @cache
        def lanes() -> Sequence[Lane]:
            if job:
                place = execution.workers, execution.scheduler
                return stack.enter_context(cluster.cluster_lanes(job, reader, *place))
            if (width := units_at_once(reader)) > 1:
                return [stack.enter_context(own_lane(study.task, reader, width))]
            return [inline_lane(study.task, reader)]

        report(len(store.done()))
        for units in study.rounds(store) if study.rounds else [dict(enumerate(study.units))]:
            done = store.done()  # a round may have reopened some
            if waiting := {number: unit for number, unit in units.items() if number not in done}:
                drive(lanes(), waiting, store, len(done), report)
    return folder
