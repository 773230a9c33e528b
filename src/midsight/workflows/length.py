"""`midsight.length`: word counts, the position regression and the RoPE test, with their report."""

import os
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from midsight.runs.execute import Execution, estimate, execute
from midsight.runs.study import Cost
from midsight.studies.length.plan import Options, plan
from midsight.studies.length.results import Summary
from midsight.studies.length.texts import TextLike
from midsight.workflows.finishing import Run, finish
from midsight.workflows.readers import as_reader


def length(
    model: Any,
    texts: TextLike | Iterable[TextLike] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Run[Summary] | Cost:
    """Test what a model knows of length and position, on files or texts, or on generated text.

    `model` is a `Reader` or anything that `midsight.load` takes. `options` are the fields of
    `plan.Options`, such as `parts`, `windows` or `rope_window`, and those of `midsight.load`.
    `dry_run` returns the `Cost` and writes nothing.
    """
    sizes = Options(**{f.name: options.pop(f.name) for f in fields(Options) if f.name in options})
    execution, reader = Execution(workers, scheduler, progress), as_reader(model, **options)
    study = plan(reader, () if texts is None else texts, sizes)
    return estimate(study, reader) if dry_run else finish(execute(study, reader, out, execution))
