"""`midsight.fit`"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from midsight.core.errors import InputError
from midsight.core.evidence import Evidence
from midsight.core.model import Need
from midsight.core.profile import Profile
from midsight.core.prompt import TemplateLike
from midsight.core.types import Dataset, Example
from midsight.data.load import load_examples
from midsight.fixes.base import FixLike
from midsight.grading.metrics import has_reference
from midsight.reader import Reader
from midsight.runs.execute import Execution, execute
from midsight.runs.store import open_run
from midsight.runs.study import Study
from midsight.scorers.cross_encoder import CrossEncoder
from midsight.scorers.fusion import UNFITTED_FUSIONS
from midsight.scorers.head_features import default_depth
from midsight.scorers.slot_bias import measure_slot_bias
from midsight.studies.audit.plan import listed
from midsight.studies.audit.verdict import MIN_QUESTIONS
from midsight.studies.fit.conformal import promised, questions_needed
from midsight.studies.fit.ranker import Features, Sample, fit_fusions, fit_head_weights
from midsight.studies.sweep import with_only
from midsight.workflows.audit import audit
from midsight.workflows.finishing import Run
from midsight.workflows.readers import as_reader, suited

DEFAULT_QUESTIONS = 100
CANDIDATES = ("weigh", "reorder", "steer")

_FEWEST = 6
_MOST_TO_CHOOSE_ON = 200
_SLOT_BIAS_QUESTIONS = 3


def fit(
    model: Any,
    data: Any = None,
    *,
    questions: int | None = None,
    documents: int | None = None,
    fixes: FixLike | Sequence[FixLike] = CANDIDATES,
    recall: float | None = None,
    cross_encoder: bool = True,
    seed: int = 0,
    columns: Any = None,
    template: TemplateLike | None = None,
    out: str | os.PathLike[str] | None = None,
    runs: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Profile:
    """Fit the head weights and the fusion on some questions, and choose a fix on the others.

    `model` is a `Reader`, or whatever `midsight.load` takes, with its `options`. The profile is
    saved to `out`, if given. The work is kept in the folder `runs`, so calling again resumes.
    With `recall`, the other questions set `focus` to keep all the gold on that share of new ones.
    """
    if out is not None and Path(out).exists():
        Profile.load(out)  # only a profile may be replaced
    reader = as_reader(model, template=template, **options)
    if not (reader.is_local and reader.engine):
        raise InputError("Fitting reads a model's insides. For an endpoint, run `midsight audit`.")
    reader.engine.require(Need.FAST, "Fitting", "Run `midsight audit` to choose a fix.")
    for fix in listed(fixes):
        reader.fix(fix)
    needed = 0 if recall is None else questions_needed(recall)
    questions = max(DEFAULT_QUESTIONS, 3 * needed) if questions is None else questions
    dataset = _dataset(data, questions, documents, seed, columns)
    if template is None:
        reader = suited(reader, dataset)
    fitting, choosing = _split(dataset, recall)
    execution = Execution(workers, scheduler, progress)
    folder = None if runs is None else Path(runs)
    profile = reader.profile
    if fitting.examples:
        profile = _fit_scorers(reader, fitting, cross_encoder, folder, execution)
    elif not cross_encoder:
        fusions = profile.fusions or UNFITTED_FUSIONS
        profile = replace(profile, fusions=[f for f in fusions if CrossEncoder.name not in f])
    evidence: Evidence = {
        "data": dataset.name,
        "left_out": dataset.left_out,
        "fitted_on": len(fitting.examples),
    }
    if recall is not None:
        profile = promised(replace(reader, profile=profile), choosing, recall, folder, execution)
    elif choosing.examples:
        run = audit(
            replace(reader, profile=profile),
            choosing,
            slots=3,
            fixes=fixes if any(map(has_reference, choosing.examples)) else None,
            scorers=("fusion", "heads", "bm25"),
            gap=False,
            seed=seed,
            template=profile.template,
            out=folder and folder / "audit",
            **vars(execution),
        )
        assert isinstance(run, Run)
        evidence["verdict"], recalls = run.summary["headline"], run.summary["recall"]
        evidence["recall_at_1"] = {scorer: found["1"]["mean"] for scorer, found in recalls.items()}
        if (run.folder / "profile.json").exists():
            profile = Profile.load(run.folder / "profile.json")
    profile = replace(profile, evidence=profile.evidence | evidence)
    if out is not None:
        profile.save(out)
    return profile


def _dataset(data: Any, questions: int, documents: int | None, seed: int, columns: Any) -> Dataset:
    if data is not None:
        return load_examples(
            data, questions=questions, documents=documents, seed=seed, columns=columns
        )
    # Some questions that need several documents keep a fix that drops them from winning.
    tasks = ("bios", "bios", "lists") if (documents or 10) > 5 else ("bios",)
    parts = [
        load_examples(task, questions=questions, documents=documents, seed=seed * 3 + n).examples
        for n, task in enumerate(tasks)
    ]
    examples = tuple(chain(*zip(*parts, strict=True)))[:questions]
    return Dataset("generated", examples, generated=True)


def _split(dataset: Dataset, recall: float | None) -> tuple[Dataset, Dataset]:
    """Questions to fit on, and other questions to choose a fix on, if there are enough."""
    usable = [example for example in dataset.examples if example.gold]
    if recall is not None:
        return _split_for_promise(replace(dataset, examples=tuple(usable)), recall)
    if len(usable) < _FEWEST:
        raise InputError(
            f"Fitting needs at least {_FEWEST} questions with a gold document or an answer that a "
            f"document holds, and {dataset.name} gave {len(usable)}. Give more questions."
        )
    count = min(_MOST_TO_CHOOSE_ON, max(MIN_QUESTIONS, len(usable) * 2 // 5))
    count = count if len(usable) - count >= _FEWEST else 0
    fitting = tuple(map(_without_blanks, usable[count:]))
    return replace(dataset, examples=fitting), replace(dataset, examples=tuple(usable[:count]))


def _split_for_promise(dataset: Dataset, recall: float) -> tuple[Dataset, Dataset]:
    """A third to fit on, if the promise can spare them. They are drawn by lot, since a file's
    order may follow the kind of question."""
    examples, needed = list(dataset.examples), questions_needed(recall)
    if dataset.generated:
        raise InputError("Generated questions promise nothing about yours. Give --recall DATA.")
    if len(examples) < needed:
        raise InputError(
            f"Too few questions to promise a recall of {recall}: that needs at least {needed} with "
            f"a gold document, and {dataset.name} gave {len(examples)}. Give more, or ask for less."
        )
    Random(0).shuffle(examples)
    count = min(len(examples) // 3, len(examples) - needed)
    count = count if count >= _FEWEST else 0
    fitting = tuple(map(_without_blanks, examples[:count]))
    return replace(dataset, examples=fitting), replace(dataset, examples=tuple(examples[count:]))


def _without_blanks(example: Example) -> Example:
    kept = [i for i, d in enumerate(example.documents) if i in example.gold or not d.blank]
    return with_only(example, kept)


def _fit_scorers(
    reader: Reader, dataset: Dataset, cross_encoder: bool, runs: Path | None, execution: Execution
) -> Profile:
    """A profile with fitted weights. Any that the reader already has are the starting point."""
    assert reader.engine is not None
    start, examples = reader.profile, dataset.examples
    depth = start.probe.depth if start.probe else default_depth(reader.engine.layers)
    task = Features(depth, cross_encoder)
    study = Study("fit", task, examples, {"data": dataset.digest(), **vars(task)})
    with open_run(execute(study, reader, runs and runs / "features", execution)) as store:
        samples = [Sample(example, store.arrays(n)) for n, example in enumerate(examples)]
    biases = [
        measure_slot_bias(case, case.documents)
        for example in examples[:_SLOT_BIAS_QUESTIONS]
        if len(example.documents) == len(examples[0].documents)
        for case in [reader.case(example.question, example.documents)]
    ]
    return Profile(
        reader.engine.name,
        reader.engine.fingerprint,
        reader.template,
        reader.max_new_tokens,
        fix=start.fix,
        probe=fit_head_weights(samples, start.probe),
        fusions=fit_fusions(samples, start.probe, start.fusions),
        slot_bias=np.mean(biases, 0).round(3).tolist(),
    )
