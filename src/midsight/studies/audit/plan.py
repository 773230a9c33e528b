"""A data set and the user's choices to a study, with everything checked before any model work."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast, get_args

from midsight.core.errors import InputError
from midsight.core.model import Need
from midsight.core.prompt import Message
from midsight.core.types import Dataset, Example, check_count
from midsight.fixes.base import PLAIN, FixLike, Stack
from midsight.grading.metrics import has_reference
from midsight.reader import Reader
from midsight.runs.study import Study
from midsight.scorers.base import Scorer
from midsight.scorers.calibrated import Calibrated
from midsight.studies.audit.asking import documents_repeat
from midsight.studies.audit.continuing import Planned
from midsight.studies.audit.results import Asks, Choices, Notes
from midsight.studies.audit.task import AuditTask, Unit
from midsight.studies.results import data_notes
from midsight.studies.sweep import Measure, case_of, choose_slots, sweeps

TUNING_QUESTIONS = 8
_TIMED = 3
_WITH_STATES = 200
_FRAME_TOKENS = 2048
"""More than any chat template adds."""


AuditPlan = Planned[AuditTask]


def listed(given: Any) -> list[Any]:
    """A list from a list, one item, or a text with commas."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return list(given) if isinstance(given, Sequence) else [given]


def document_counts(documents: int | Sequence[int] | None) -> list[int]:
    counts = [] if documents is None else listed(documents)
    for count in counts:
        check_count(count, "The number of documents")
    return list(map(int, counts))


def named_fixes(reader: Reader, fixes: Sequence[FixLike]) -> dict[str, Stack]:
    """By the names that the user gave, `none` first. Two names for one fix count once."""
    labels: dict[Stack, str] = {}
    for fix in (PLAIN, *fixes):
        labels.setdefault(reader.fix(fix), str(fix))
    return {label: stack for stack, label in labels.items()}


def needs_tuning(stack: Stack) -> bool:
    return any(fix.needs_tuning for fix in stack.fixes)


def check_margin(margin: float) -> None:
    if not (math.isfinite(margin) and 0 < margin <= 100):
        raise InputError(f"The margin is in points, above 0 and at most 100, not {margin}.")


def plan(
    reader: Reader,
    dataset: Dataset,
    *,
    lengths: Sequence[int],
    slots: int | Sequence[int] | None,
    fixes: Sequence[FixLike] | None,
    scorers: Sequence[Scorer | str] | None,
    measure: str | None,
    margin: float,
    seed: int,
    gap: bool,
    until_sure: bool,
    own_labels: bool,
) -> AuditPlan:
    """`own_labels` says that the questions and their gold labels are the user's own."""
    check_margin(margin)
    examples = list(dataset.examples)
    measured = _measure(reader, examples, measure)
    if fixes and measured == "ranking" and list(fixes) != [PLAIN]:
        raise InputError(
            "A ranking audit asks for no answers, so it compares --scorers, not fixes."
        )
    usual = [] if until_sure else [reader.profile.fix, *dataset.fixes * reader.has(Need.FAST)]
    stacks = {} if measured == "ranking" else named_fixes(reader, usual if fixes is None else fixes)
    tuning: list[Example] = []
    if any(map(needs_tuning, stacks.values())):
        examples, tuning = _hold_out(examples)
    movable = [example for example in examples if not example.pinned]
    most = max(len(example.documents) for example in movable or examples)
    counts = sorted({min(count, most) for count in lengths or [most]})
    if len(counts) > 1 and measured == "ranking":
        raise InputError("A ranking audit takes one number of --documents. Compare several runs.")
    if len(counts) > 1 and until_sure:
        raise InputError("--until-sure settles one verdict, so give one number of --documents.")
    if isinstance(slots, Sequence) and max(slots, default=0) > counts[-1]:
        raise InputError(f"There is no slot {max(slots)} among {counts[-1]} documents.")
    by_length = {count: choose_slots(slots, count) for count in counts}
    _check_sizes(movable, counts, measured)
    task = AuditTask(
        measured,
        by_length,
        stacks,
        _scorers(reader, scorers, stacks, measured),
        seed,
        timed=_TIMED * (len(stacks) > 1),
        with_states=_WITH_STATES * (gap and measured == "answers" and reader.has(Need.STATES)),
        forgets=not documents_repeat(examples),
    )
    settings: Choices = {
        "data": dataset.digest(),
        "questions": len(examples),
        "documents": counts,
        "slots": {str(count): list(chosen) for count, chosen in by_length.items()},
        "measure": measured,
        "fixes": {label: str(stack) for label, stack in stacks.items()},
        "scorers": list(task.scorers),
        "seed": seed,
        "gap": bool(task.with_states),
    }
    note_dummies(settings, task.scorers.values())
    if until_sure:
        settings["until_sure"] = True
    notes: Notes = {
        **data_notes(dataset),
        "left_out": dataset.left_out | ({"kept for tuning a fix": len(tuning)} if tuning else {}),
        "profile": reader.profile.to_json(),
        "own_labels": own_labels,
        "dropping": [label for label, stack in stacks.items() if stack.drops],
        "positional": [name for name, scorer in task.scorers.items() if scorer.positional],
    }
    study = Study("audit", task, (), settings, notes)
    return Planned(study, task, Unit, tuning).with_examples(examples)


def note_dummies(settings: Asks, scorers: Iterable[Scorer]) -> None:
    """So that a run is never resumed with another default dummy than it began with."""
    if used := {scorer.dummy for scorer in scorers if isinstance(scorer, Calibrated)}:
        settings["dummies"] = sorted(used)


def check_lengths(audit: AuditPlan, reader: Reader) -> None:
    """Refuse a prompt past the window."""
    for unit in audit.study.units if reader.window else ():
        if may_not_fit(reader, audit.task.message(reader, unit)):
            audit.task.cost(reader, unit)


def may_not_fit(reader: Reader, message: Message) -> bool:
    """A prompt with fewer bytes than the window has tokens needs no tokenising."""
    size = len(f"{message.system}{message.text}".encode())
    return size + reader.max_new_tokens + _FRAME_TOKENS > (reader.window or math.inf)


def tuned_fixes(audit: AuditPlan, reader: Reader) -> dict[str, str]:
    """The settings of each fix that needs some, found with the gold spread over the slots."""
    task, cases = audit.task, []
    for number, example in enumerate(audit.tuning):
        sweep = sweeps(example, task.slots, task.measure, task.seed)[-1]
        order = list(sweep.orders.values())[number % len(sweep.orders)]
        placed = tuple(sweep.example.documents[index] for index in order)
        cases.append(case_of(reader, replace(example, documents=placed)))
    answers = [example.answers[0] for example in audit.tuning]
    return {
        label: str(Stack(tuple(f.tuned(cases, answers) if f.needs_tuning else f for f in s.fixes)))
        for label, s in task.fixes.items()
        if needs_tuning(s)
    }


def _measure(reader: Reader, examples: Sequence[Example], wanted: str | None) -> Measure:
    graded = all(map(has_reference, examples))
    placed = any(example.gold for example in examples)
    possible = {"answers": graded and placed, "ranking": placed, "changes": True}
    if wanted is None:  # a scorer's ranking says nothing about a served model
        possible["ranking"] &= reader.is_local
        wanted = next(name for name, can in possible.items() if can)
    if wanted not in possible:
        raise InputError(f"Unknown measure {wanted!r}. Choose from {', '.join(get_args(Measure))}.")
    if not possible[wanted]:
        lack = "gold documents" if not placed else "an answer for each question"
        raise InputError(f"Measuring {wanted} needs {lack}. Try --measure changes.")
    return cast(Measure, wanted)


def _check_sizes(movable: Sequence[Example], counts: Sequence[int], measure: Measure) -> None:
    for example in movable:
        if len(example.documents) < counts[-1] and (example.gold or measure == "changes"):
            raise InputError(
                f"The question {example.question!r:.80} has only {len(example.documents)} "
                f"documents, and others have {counts[-1]}. Lower --documents."
            )
        if len(example.gold) >= counts[0] and measure != "changes":
            raise InputError(
                f"The question {example.question!r:.80} has {len(example.gold)} gold documents, "
                f"which cannot move among {counts[0]}. Raise --documents."
            )


def _hold_out(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """The questions to audit, and the last few with an answer, to tune on."""
    fit = [n for n, example in enumerate(examples) if example.answers and example.match != "none"]
    taken = set(fit[::-1][: min(TUNING_QUESTIONS, len(examples) - 1)])
    if not taken:
        raise InputError("Tuning a fix needs questions with answers. Give the fix its settings.")
    kept = [example for n, example in enumerate(examples) if n not in taken]
    return kept, [examples[n] for n in sorted(taken)]


def _scorers(
    reader: Reader, given: Sequence[Scorer | str] | None, fixes: dict[str, Stack], measure: Measure
) -> dict[str, Scorer]:
    """Those named, or those that cost next to nothing; then the fixes' own, and the control."""
    if measure == "changes":
        return {}
    if given is None:
        given = ["attention", "null-query", "bm25"] if reader.has(Need.FAST) else ["bm25"]
        if measure == "ranking":
            given = [*given, reader.profile.scorer]
    used = [scorer for stack in fixes.values() for scorer in stack.scorers]
    found = [reader.scorer(scorer) for scorer in (*given, *used, "shortest")]
    return {str(scorer): scorer for scorer in found}
