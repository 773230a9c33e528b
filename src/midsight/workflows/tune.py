"""`midsight.tune`"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from midsight.core.errors import InputError
from midsight.core.prompt import TemplateLike
from midsight.data.load import load_examples
from midsight.fixes.base import FixLike
from midsight.grading.judge import Judge
from midsight.grading.metrics import MetricLike
from midsight.reader import Reader
from midsight.runs.execute import Execution, estimate
from midsight.runs.store import Store
from midsight.runs.study import Cost, Study
from midsight.studies.audit import facts
from midsight.studies.audit.grades import Grader, audit_metric
from midsight.studies.audit.plan import document_counts, listed
from midsight.studies.tune.plan import TunePlan, plan
from midsight.studies.tune.race import DEFAULT_MARGIN
from midsight.studies.tune.results import TIMING, TRUST_QUESTIONS, Summary
from midsight.studies.tune.rounds import rounds
from midsight.workflows.finishing import Run
from midsight.workflows.graded import conduct, find_run, truncates, units_ahead
from midsight.workflows.readers import as_reader, beside, suited


def tune(
    model: Any,
    data: Any,
    *,
    questions: int | None = None,
    documents: int | Sequence[int] | None = None,
    fixes: FixLike | Sequence[FixLike] | None = None,
    metric: MetricLike | None = None,
    judge: Reader | str | None = None,
    margin: float = DEFAULT_MARGIN,
    trust_questions: bool = False,
    seed: int = 0,
    columns: Any = None,
    template: TemplateLike | None = None,
    price: tuple[float, float] | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    announce: Callable[[Cost], None] | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Run[Summary] | Cost:
    """Find how many of each question's documents `model` should be sent, and with which fix.

    The documents of `data` stand in the retriever's order. `documents` lists the numbers to try,
    or is one number: the most. `margin` is the loss, in points, that a cheaper setting must rule
    out. `trust_questions` lets questions that are not the user's own choose a setting that drops
    documents. The rest is as in `midsight.audit`.
    """
    execution = Execution(workers, scheduler, progress)
    if data is None:
        raise InputError("tune needs your questions. `midsight questions` writes some.")
    counts = document_counts(documents)
    size = max(counts, default=None)
    dataset = load_examples(
        data, questions=questions, documents=size, seed=seed, columns=columns, retrieved=True
    )
    reader = as_reader(model, template=template, **options)
    if reader.model is None:
        raise InputError("tune needs answers. Load the model without scoring_only.")
    if template is None:
        reader = suited(reader, dataset)
    rule = audit_metric(metric, dataset.examples, judge is not None)
    planned = plan(
        reader,
        dataset,
        counts=counts,
        fixes=None if fixes is None else listed(fixes),
        margin=margin,
        seed=seed,
    )
    folder, header = find_run(planned, reader, out)
    ahead = replace(planned.study, units=units_ahead(planned, folder, header))
    if dry_run:
        return estimate(ahead, reader)
    if announce:
        announce(estimate(ahead, reader))
    grader = Grader(rule, None if judge is None else Judge(beside(judge, reader)))

    def prepare(planned: TunePlan, store: Store) -> Study | None:
        if not reader.is_local and truncates(planned, reader, store):
            return None
        if store.kept(TIMING) is None:
            store.keep(TIMING, planned.task.time(reader, planned.study.units))
        return replace(planned.study, rounds=partial(rounds, planned, grader, margin))

    given = {facts.MARGIN: margin, TRUST_QUESTIONS: trust_questions, facts.PRICE: price}
    return conduct(planned, reader, folder, header, grader, given, prepare, execution)
