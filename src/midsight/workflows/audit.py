"""`midsight.audit`"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from midsight.core.errors import InputError
from midsight.core.prompt import TemplateLike
from midsight.data.load import load_examples
from midsight.data.tables.downloads import PUBLIC
from midsight.fixes.base import FixLike
from midsight.grading.judge import Judge
from midsight.grading.metrics import MetricLike
from midsight.reader import Reader
from midsight.runs.execute import Execution, estimate
from midsight.runs.store import Store
from midsight.runs.study import Cost, Study
from midsight.scorers.base import Scorer
from midsight.studies.audit import facts
from midsight.studies.audit import plan as planning
from midsight.studies.audit.grades import Grader, audit_metric
from midsight.studies.audit.results import Summary
from midsight.studies.audit.rounds import MOST_CONTROLS, rounds
from midsight.studies.audit.verdict import DEFAULT_MARGIN
from midsight.workflows.finishing import Run
from midsight.workflows.graded import conduct, find_run, truncates, units_ahead
from midsight.workflows.questions import written_examples
from midsight.workflows.readers import as_reader, beside, on_processor, suited

DEMO_QUESTIONS = 30
"""With no data, on a processor: enough for a verdict in a few minutes."""
SURE_QUESTIONS = 500
"""The most that `until_sure` takes of a generated task, unless `questions` is given."""


def audit(
    model: Any,
    data: Any = None,
    *,
    questions: int | None = None,
    documents: int | Sequence[int] | None = None,
    slots: int | Sequence[int] | None = None,
    fixes: FixLike | Sequence[FixLike] | None = None,
    scorers: Scorer | str | Sequence[Scorer | str] | None = None,
    measure: str | None = None,
    metric: MetricLike | None = None,
    judge: Reader | str | None = None,
    margin: float = DEFAULT_MARGIN,
    until_sure: bool = False,
    trust_context: bool = False,
    gap: bool = True,
    seed: int = 0,
    columns: Any = None,
    corpus: str | os.PathLike[str] | None = None,
    writer: Reader | str | None = None,
    plant: bool = False,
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
    """Measure the position bias of `model` on `data`, and compare the fixes.

    `model` is a `Reader`, or whatever `midsight.load` takes, with its `options`. `slots` is how
    many, or which. `metric` is a name or a `function(output, answers)`; `judge` is a model that
    settles what the metric is unsure of. `margin` is in points. `until_sure` stops once the
    verdict is settled. Calling again resumes, and grades again; more `questions` extend the run.
    From a `corpus`, the model or a `writer` writes the questions, unless facts are to be planted.
    `announce` is given the `Cost` ahead before any call. A dry run returns it and runs no model.
    """
    execution = Execution(workers, scheduler, progress)
    reader = as_reader(model, template=template, **options)
    lengths = planning.document_counts(documents)
    if corpus is None and (writer is not None or plant):
        raise InputError("--writer-model and --plant are for a folder of documents. Add --corpus.")
    if writer is not None and plant:
        raise InputError("Planted facts need no writer. Give one of --writer-model and --plant.")
    if data is None and corpus is None and on_processor(reader) and not until_sure:
        questions = DEMO_QUESTIONS if questions is None else questions
    fix_list = None if fixes is None else planning.listed(fixes)
    stacks = planning.named_fixes(reader, fix_list or [])
    if questions and any(map(planning.needs_tuning, stacks.values())):
        questions += planning.TUNING_QUESTIONS
    size = max(lengths, default=None)
    load = partial(load_examples, data, documents=size, seed=seed, columns=columns, corpus=corpus)
    # The test of `until_sure` needs the order to be random, and a file may be sorted.
    load = partial(load, shuffled=until_sure)
    if corpus is not None and data is None and not (plant or dry_run):
        dataset = written_examples(
            reader if writer is None else beside(writer, reader),
            corpus,
            shuffled=until_sure,
            questions=questions,
            documents=size,
            seed=seed,
            out=None if out is None else Path(out) / "questions.jsonl",
            progress=progress,
        )
    else:  # a dry run calls no model, so planted facts stand in for written questions
        dataset = load(questions=questions)
    if until_sure and questions is None and dataset.generated:
        dataset = load(questions=SURE_QUESTIONS)
    if template is None:
        reader = suited(reader, dataset)
    rule = audit_metric(metric, dataset.examples, judge is not None)
    planned = planning.plan(
        reader,
        dataset,
        lengths=lengths,
        slots=slots,
        fixes=fix_list,
        scorers=None if scorers is None else planning.listed(scorers),
        measure=measure,
        margin=margin,
        seed=seed,
        gap=gap,
        until_sure=until_sure,
        own_labels=dataset.labelled and not (corpus or dataset.generated or dataset.name in PUBLIC),
    )
    folder, header = find_run(planned, reader, out)
    sparing = until_sure and planned.task.measure == "answers"
    units = [
        replace(unit, controls=not sparing or unit.number < MOST_CONTROLS)
        for unit in units_ahead(planned, folder, header)
    ]
    ahead = replace(planned.study, units=units)
    if dry_run:
        return estimate(ahead, reader)
    grader = Grader(rule, None if judge is None else Judge(beside(judge, reader)))
    if units:
        planning.check_lengths(planned, reader)
    if announce:
        announce(estimate(ahead, reader))

    def prepare(planned: planning.AuditPlan, store: Store) -> Study | None:
        """The study with its fixes tuned; None if the server truncates, so nothing is recorded."""
        if reader.model and not reader.is_local and planned.task.fixes:
            if truncates(planned, reader, store):
                return None
            if store.kept(facts.TIMING) is None:
                store.keep(facts.TIMING, planned.task.time_served(reader, planned.study.units))
        if planned.tuning and store.kept(facts.TUNED) is None:
            store.keep(facts.TUNED, planning.tuned_fixes(planned, reader))
        tuned = store.kept(facts.TUNED) or {}
        found = planned.task.fixes | {label: reader.fix(fix) for label, fix in tuned.items()}
        study = replace(planned.study, task=replace(planned.task, fixes=found))
        in_rounds = partial(rounds, study.units, grader, margin)
        return replace(study, rounds=in_rounds) if until_sure else study

    given = {facts.MARGIN: margin, facts.TRUSTED: trust_context, facts.PRICE: price}
    took_all = questions is None or len(dataset.examples) < questions
    given[facts.EXHAUSTED] = took_all and corpus is None and not dataset.generated
    return conduct(planned, reader, folder, header, grader, given, prepare, execution)
