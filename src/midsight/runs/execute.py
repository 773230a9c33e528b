"""Work through a study's units, saving each as it ends."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from midsight.reader import Reader
from midsight.runs.store import start_run
from midsight.runs.study import Cost, Study


@dataclass(frozen=True)
class Execution:
    """How a study is worked. Nothing here changes its records."""

    workers: int | None = None
    scheduler: str | None = None
    progress: Callable[[int, int], None] | None = None
    """Called with the units done and their total."""


def estimate(study: Study, reader: Reader) -> Cost:
    return sum((study.task.cost(reader, unit) for unit in study.units), Cost())


def execute(
    study: Study,
    reader: Reader,
    out: str | os.PathLike[str] | None,
    execution: Execution | None = None,
) -> Path:
    """Start or resume the run in `out`, and return its folder. The default is named by settings."""
    execution = execution or Execution()
    settings = {**reader.describe(), **study.settings}
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
    folder = Path(out or f"midsight-runs/{study.name}-{digest}")
    total = len(study.units)
    header = {"study": study.name, "settings": settings, "units": total, "notes": study.notes}
    with start_run(folder, header) as store:
        done = store.done()
        report = execution.progress or (lambda done, total: None)
        report(len(done), total)
        waiting = [number for number in range(total) if number not in done]
        for count, number in enumerate(waiting, len(done) + 1):
            store.put(number, study.task.run(reader, study.units[number], store.data(number)))
            report(count, total)
    return folder
