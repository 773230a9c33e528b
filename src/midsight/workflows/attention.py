"""`midsight.attention`: attention by slot, layer and head, with its checks and its report."""

import os
from collections.abc import Callable
from typing import Any

from midsight.data.load import load_examples
from midsight.grading.metrics import MetricLike
from midsight.runs.execute import Execution, estimate, execute
from midsight.runs.study import Cost
from midsight.studies.attention.plan import plan
from midsight.studies.attention.results import Summary
from midsight.workflows.finishing import Run, finish
from midsight.workflows.readers import as_reader, suited

DEFAULT_QUESTIONS = 20


def attention(
    model: Any,
    data: Any = None,
    *,
    documents: int | None = None,
    questions: int | None = None,
    seed: int = 0,
    columns: Any = None,
    answers: bool = True,
    metric: MetricLike | None = None,
    out: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Run[Summary] | Cost:
    """Move every document through every slot, and read the last token's attention on it.

    `model` is a `Reader` or anything that `midsight.load` takes, with its `options`; `data` is
    `bios` by default. `answers=False` skips the replies, and with them the study of wrong answers.
    `dry_run` returns the `Cost` and writes nothing.
    """
    execution = Execution(workers, scheduler, progress)
    count = DEFAULT_QUESTIONS if questions is None else questions
    dataset = load_examples(data, questions=count, documents=documents, seed=seed, columns=columns)
    reader = suited(as_reader(model, **options), dataset)
    study = plan(reader, dataset, seed=seed, answers=answers, metric=metric)
    cost = estimate(study, reader)  # also refuses a prompt that cannot fit, before any work
    return cost if dry_run else finish(execute(study, reader, out, execution))
