"""A data set and the user's choices to a tuning run, checked before any model work."""

from collections.abc import Sequence
from random import Random

from midsight.core.errors import InputError, PromptTooLong
from midsight.core.types import Dataset, Example
from midsight.data.retrieved import Retrieved
from midsight.data.tables.downloads import PUBLIC
from midsight.fixes.base import PLAIN, FixLike, Stack
from midsight.fixes.first import cap_of
from midsight.fixes.reorder import Reorder
from midsight.reader import Reader
from midsight.runs.study import Study
from midsight.studies.audit.asking import documents_repeat
from midsight.studies.audit.continuing import Planned
from midsight.studies.audit.plan import (
    check_margin,
    may_not_fit,
    named_fixes,
    needs_tuning,
    note_dummies,
)
from midsight.studies.audit.results import Asks
from midsight.studies.audit.task import prompt_cost
from midsight.studies.results import data_notes
from midsight.studies.sweep import case_of
from midsight.studies.tune.results import Notes
from midsight.studies.tune.task import TuneTask, Unit, settings_of

_USUAL_COUNTS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)


TunePlan = Planned[TuneTask]


def plan(
    reader: Reader,
    dataset: Dataset,
    *,
    counts: Sequence[int],
    fixes: Sequence[FixLike] | None,
    margin: float,
    seed: int,
) -> TunePlan:
    """One of `counts` alone is the most documents to try."""
    check_margin(margin)
    examples = list(dataset.examples)
    # The first ones decide what is dropped, and a file may be sorted.
    Random(seed).shuffle(examples)
    longest = max(len(example.documents) for example in examples)
    most = min([longest, *counts])
    usual = [k for k in _USUAL_COUNTS if 1.2 * k <= most] + [most]
    wanted = sorted({min(count, longest) for count in counts}) if len(counts) > 1 else usual
    wanted = sorted({*wanted, min(cap_of(reader.fix()) or wanted[-1], wanted[-1])})  # today's
    fitting = _fitting(reader, examples, wanted, insist=bool(counts))
    stacks, given = _fixes(reader, fixes)
    if len(settings_of(fitting, list(stacks))) < 2:
        raise InputError(
            f"There is only one setting to try, and the longest list has {longest:,} documents. "
            "Give each question its retriever's whole list, and several --documents or --fixes."
        )
    settings: Asks = {
        "data": dataset.digest(),
        "questions": len(examples),
        "documents": fitting,
        "measure": "answers",
        "fixes": {label: str(stack) for label, stack in stacks.items()},
        "seed": seed,
    }
    note_dummies(settings, (scorer for stack in stacks.values() for scorer in stack.scorers))
    origin = "own" if dataset.labelled else "model-labelled"
    if dataset.generated or dataset.name in PUBLIC:
        origin = "generated" if dataset.generated else "public"
    notes: Notes = {
        **data_notes(dataset),
        "profile": reader.profile.to_json(),
        "origin": origin,
        "given": given,
        "longest": longest,
        "limited": bool(counts) and fitting[-1] < longest,
        "dropping": [label for label, stack in stacks.items() if stack.drops],
    }
    if fitting != wanted:
        unfit = wanted[len(fitting)]
        notes["data_notes"].append(f"{unfit:,} documents do not fit the model's window.")
    task = TuneTask(tuple(fitting), stacks, seed, forgets=not documents_repeat(examples))
    missed = dataset.missed if isinstance(dataset, Retrieved) else frozenset()
    study, every = Study("tune", task, (), settings, notes), settings_of(fitting, list(stacks))
    planned = Planned(study, task, lambda n, e: Unit(n, e, tuple(every), e in missed))
    return planned.with_examples(examples)


def _fixes(reader: Reader, named: Sequence[FixLike] | None) -> tuple[dict[str, Stack], str]:
    """The fixes by label, and the label of the profile's own; `none` if that is not among them."""
    own = reader.profile.fix
    if cap_of(reader.fix()):
        own = own.partition("+")[2] or PLAIN
    stacks = named_fixes(
        reader, [Reorder.name if own == PLAIN else own] if named is None else named
    )
    for label, stack in stacks.items():
        if needs_tuning(stack):
            raise InputError(f"Give the fix {label} its settings. `midsight audit` finds them.")
        if cap_of(stack):
            raise InputError(f"--documents says how many to keep. Take `first` out of {label}.")
    return stacks, next((f for f, stack in stacks.items() if stack == reader.fix(own)), PLAIN)


def _fitting(
    reader: Reader, examples: Sequence[Example], counts: list[int], insist: bool
) -> list[int]:
    """The counts whose prompts all fit a local model's window. One that was asked for must."""
    fitting = list(counts)
    for example in examples if reader.window else ():
        case = case_of(reader, example)
        while may_not_fit(
            reader, message := case.message(tuple(range(len(case.documents)))[: fitting[-1]])
        ):
            try:
                prompt_cost(reader, message, 1)
                break
            except PromptTooLong as error:
                if insist or len(fitting) == 1:
                    raise PromptTooLong(f"Question {example.question!r:.80}: {error}") from None
                fitting.pop()
    return fitting
