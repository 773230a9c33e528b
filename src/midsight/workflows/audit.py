"""`midsight.audit`"""

import os
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from midsight.core.errors import InputError
from midsight.core.prompt import TemplateLike
from midsight.data.load import load_examples
from midsight.endpoint.truncation import check_truncation
from midsight.fixes.base import FixLike
from midsight.grading.judge import Judge
from midsight.grading.metrics import MetricLike, as_metric
from midsight.opening import load
from midsight.reader import Reader
from midsight.runs.execute import Execution, estimate, execute, locate
from midsight.runs.store import FILE, Store, start_run
from midsight.runs.study import Cost, Study
from midsight.scorers.base import Scorer
from midsight.studies.audit import plan as planning
from midsight.studies.audit.verdict import DEFAULT_MARGIN
from midsight.workflows.finishing import Run, finish
from midsight.workflows.readers import as_reader, suited

DEMO_QUESTIONS = 30
"""With no data, on a processor: enough for a verdict in a few minutes."""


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
    gap: bool = True,
    seed: int = 0,
    columns: Any = None,
    corpus: str | os.PathLike[str] | None = None,
    template: TemplateLike | None = None,
    price: tuple[float, float] | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Run | Cost:
    """Measure the position bias of `model` on `data`, and compare the fixes.

    `model` is a `Reader`, or whatever `midsight.load` takes, with its `options`. `slots` is how
    many, or which. `metric` is a name or a `function(output, answers)`; `judge` is a model that
    grades in its place. `margin` is in points. Calling again with the same arguments resumes.
    A dry run gives the `Cost` ahead and runs no model.
    """
    execution = Execution(workers, scheduler, progress)
    reader = as_reader(model, template=template, **options)
    lengths = [] if documents is None else planning.listed(documents)
    if not all(isinstance(count, Integral) for count in lengths):
        raise InputError(f"documents is a whole number, or a list of them, not {documents!r:.60}.")
    if judge is not None and metric is not None:
        raise InputError("A judge takes the place of a metric. Give only one of them.")
    on_processor = reader.is_local and reader.describe()["model"]["device"] == "cpu"
    if data is None and corpus is None and on_processor:
        questions = DEMO_QUESTIONS if questions is None else questions
    fix_list = None if fixes is None else planning.listed(fixes)
    stacks = planning.named_fixes(reader, fix_list or [])
    if questions and any(map(planning.needs_tuning, stacks.values())):
        questions += planning.TUNING_QUESTIONS
    dataset = load_examples(
        data,
        questions=questions,
        documents=max(lengths, default=None),
        seed=seed,
        columns=columns,
        corpus=corpus,
    )
    if template is None:
        reader = suited(reader, dataset)
    grader = as_metric(metric, dataset.examples)
    planned = planning.plan(
        reader,
        dataset,
        lengths=[int(count) for count in lengths],
        slots=slots,
        fixes=fix_list,
        scorers=None if scorers is None else planning.listed(scorers),
        measure=measure,
        metric=grader if judge is None else _judge(judge, reader),
        margin=margin,
        seed=seed,
        gap=gap,
    )
    if dry_run:
        return estimate(planned.study, reader)
    folder, header = locate(planned.study, reader, out)
    if new := not (folder / FILE).exists():
        planning.check_lengths(planned, reader)
    with start_run(folder, header) as store:
        if not new and not store.done():  # it may have taken the place of an empty run
            planning.check_lengths(planned, reader)
        store.keep("margin", margin)
        if price:
            store.keep("price", price)
        study = _prepare(planned, reader, store)
    if study is not None:
        execute(study, reader, folder, execution)
    return finish(folder)


def _judge(judge: Reader | str, reader: Reader) -> Judge:
    """A judge given by name stands where the audited model does: on its server, or here."""
    if isinstance(judge, Reader):
        return Judge(judge)
    if reader.is_local and judge == reader.profile.model:
        return Judge(reader)
    recipe = reader.recipe or {}
    shared = ("device", "dtype", "base_url", "concurrency", "retries", "timeout", "api_key")
    return Judge(load(judge, **{key: recipe[key] for key in shared if key in recipe}))


def _prepare(planned: planning.AuditPlan, reader: Reader, store: Store) -> Study | None:
    """The study with its fixes tuned; None if the server truncates, so that no record is made."""
    task, units = planned.task, planned.study.units
    if reader.model and not reader.is_local and task.fixes:
        if _truncates(planned, reader, store):
            return None
        if store.kept("timing") is None:
            store.keep("timing", task.time_served(reader, units))
    if planned.tuning and store.kept("tuned") is None:
        store.keep("tuned", planning.tune(planned, reader))
    tuned = store.kept("tuned") or {}
    return planned.with_fixes({label: reader.fix(fix) for label, fix in tuned.items()})


def _truncates(planned: planning.AuditPlan, reader: Reader, store: Store) -> bool:
    """The server is checked at each start that has work to do, since its settings may change."""
    assert reader.model is not None
    units, last = planned.study.units, store.kept("truncation") or {}
    if last.get("spoilt") or (last.get("complete") and len(store.done()) == len(units)):
        return bool(last["truncated"])
    messages = (planned.task.message(reader, unit) for unit in units)
    check = check_truncation(reader.model, messages, reader.max_new_tokens)
    for key in ("calls", "prompt_tokens", "completion_tokens"):
        check[key] += last.get(key, 0)
    if check["truncated"] and last.get("truncated") is None and any(store.results()):
        check["spoilt"] = True
        check["message"] += " Records were made before this was known, so then give a new --out."
    store.keep("truncation", check)
    return bool(check["truncated"])
