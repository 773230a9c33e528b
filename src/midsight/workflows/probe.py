"""`midsight.probe`: extract each layer's states once, fit the probes, and write the report."""

import heapq
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from midsight.core.errors import InputError
from midsight.core.model import Need
from midsight.core.profile import DEFAULT_MAX_NEW_TOKENS
from midsight.core.types import Dataset
from midsight.data.load import load_examples
from midsight.grading.metrics import MetricLike
from midsight.reader import Reader
from midsight.runs.execute import Execution, estimate, execute
from midsight.runs.store import open_run
from midsight.runs.study import Cost, Study
from midsight.studies.probe.arrays import export_run
from midsight.studies.probe.fits import DEFAULT_REPEATS, Fitting, fitted
from midsight.studies.probe.plan import DEFAULT_SLOTS, holds_pairs, plan
from midsight.studies.probe.results import FITTING, Summary
from midsight.studies.softmax import DEFAULT_PENALTY
from midsight.workflows.finishing import Run, finish
from midsight.workflows.readers import as_reader, suited

DEFAULT_DATA = "kv"
PAIR_TOKENS = 100
"""Room to restate the key and then give the value: a UUID takes about 35 tokens."""


def probe(
    model: Any,
    data: Any = None,
    *,
    documents: int | None = None,
    questions: int | None = None,
    slots: int | Sequence[int] = DEFAULT_SLOTS,
    seed: int = 0,
    columns: Any = None,
    move_pair: bool = False,
    generate: int | None = None,
    controls: int | None = None,
    metric: MetricLike | None = None,
    max_new_tokens: int | None = None,
    repeats: int = DEFAULT_REPEATS,
    penalty: float = DEFAULT_PENALTY,
    out: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    fit_progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Run[Summary] | Cost:
    """Probe each layer's last-token state for the gold's slot, and answer from the same prefill.

    `model` is a `Reader`, or whatever `midsight.load` takes, with its `options`. `data` is `kv`
    by default. `slots` is a count or a list. `move_pair` moves one pair through a dictionary
    instead of asking for each key in place. `generate` and `controls` limit the answers and the
    controls to that many questions. `repeats` and `penalty` only change the fit, so another call
    with the same `out` extracts nothing again. `dry_run` returns the `Cost` and writes nothing.
    """
    fitting, execution = Fitting(repeats, penalty), Execution(workers, scheduler, progress)
    for name, count in (("generate", generate), ("controls", controls)):
        if count is not None and not (isinstance(count, int) and count >= 0):
            raise InputError(f"{name} must be a whole number of questions, not {count!r}.")
    source = DEFAULT_DATA if data is None else data
    dataset = load_examples(
        source, questions=questions, documents=documents, seed=seed, columns=columns
    )
    reader = _prompted(as_reader(model, **options), dataset, max_new_tokens)
    study = plan(dataset, reader.template, slots, seed, move_pair, generate, controls, metric)
    if dry_run:
        return estimate(study, reader)
    estimate(_longest(study), reader)  # a prompt that cannot fit is refused now, not hours in
    folder = execute(study, reader, out, execution)
    with open_run(folder) as store:
        store.keep(FITTING, asdict(fitting))
        fitted(export_run(store), seed, fitting, fit_progress)
    return finish(folder)


def _prompted(reader: Reader, dataset: Dataset, max_new_tokens: int | None) -> Reader:
    """The reader with the task's own template and limit, where the caller has set none."""
    if not (reader.is_local and reader.engine):
        raise InputError(
            "A probe reads hidden states and answers from them, which needs the whole model "
            "loaded locally. Name one with --model."
        )
    reader.engine.require(Need.STATES, "A probe", "Run `midsight audit` instead.")
    if max_new_tokens is None and holds_pairs(dataset):
        max_new_tokens = PAIR_TOKENS if reader.max_new_tokens == DEFAULT_MAX_NEW_TOKENS else None
    return suited(as_reader(reader, max_new_tokens=max_new_tokens), dataset)


def _longest(study: Study) -> Study:
    def size(unit: Any) -> int:
        return sum(len(document.content.encode()) for document in unit.example.documents)

    return replace(study, units=heapq.nlargest(5, study.units, key=size))
