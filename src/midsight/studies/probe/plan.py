"""A data set to a probe study: its slots, its groups, and the questions that carry the controls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from midsight.core.errors import InputError
from midsight.core.prompt import NULL_QUESTION, Template
from midsight.core.types import Dataset, Example
from midsight.grading.metrics import MetricLike, as_metric
from midsight.runs.study import Study
from midsight.studies.probe.extract import Extraction, Unit
from midsight.studies.probe.folds import FOLDS
from midsight.studies.probe.results import Choices
from midsight.studies.results import data_notes

DEFAULT_SLOTS = 11
_FEWEST_CONTROLS, _MOST_CONTROLS = 20, 1000
_FOIL_TRIES = 25


def holds_pairs(dataset: Dataset) -> bool:
    return (dataset.template or "").startswith("kv")


def plan(
    dataset: Dataset,
    template: Template,
    slots: int | Sequence[int] = DEFAULT_SLOTS,
    seed: int = 0,
    move_pair: bool = False,
    generate: int | None = None,
    controls: int | None = None,
    metric: MetricLike | None = None,
) -> Study:
    pairs = holds_pairs(dataset)
    moving = move_pair or not pairs
    examples, left_out = _usable(dataset, moving)
    groups = _groups(examples, moving)
    if len(set(groups)) < FOLDS:
        raise InputError(
            f"A held-out probe needs at least {FOLDS} questions with different gold documents, and "
            f"there are {len(set(groups))}. Raise --questions, or give a file with more."
        )
    last = min(len(e.documents) - (len(e.gold) - 1) * moving for e in examples)
    task = Extraction(_slots(slots, last), as_metric(metric, examples), seed, pairs, moving)
    answered = len(examples) if generate is None else min(generate, len(examples))
    answered *= bool(examples[0].answers)
    sizes = _control_sizes(len(examples), controls, template, pairs)
    units = [
        Unit(
            example,
            _foil(examples, number),
            groups[number],
            number < answered,
            tuple(name for name, size in sizes.items() if number < size),
        )
        for number, example in enumerate(examples)
    ]
    settings: Choices = {
        "data": dataset.digest(),
        "task": "kv" if pairs else "qa",
        "documents": len(examples[0].documents),
        "questions": len(examples),
        "slots": list(task.slots),
        "gold": "moved" if moving else "asked in place",
        "answered": answered,
        "controls": sizes,
        "metric": task.metric.describe(),
        "seed": seed,
    }
    notes = data_notes(dataset) | {"left_out": left_out}
    return Study("probe", task, units, settings, notes, grades_hold=task.grades_hold)


def _usable(dataset: Dataset, moving: bool) -> tuple[list[Example], dict[str, int]]:
    kept, left_out = [], Counter(dataset.left_out)
    answers = any(example.answers and example.gold for example in dataset.examples)
    for example in dataset.examples:
        if not example.gold:
            left_out["no gold document"] += 1
        elif example.pinned:
            left_out["documents that cannot be moved"] += 1
        elif len(example.gold) == len(example.documents):
            left_out["no document but the gold"] += 1
        elif answers and not example.answers:
            left_out["no answer"] += 1
        elif not moving and len({d.title for d in example.documents}) < len(example.documents):
            left_out["a key that stands twice"] += 1
        else:
            kept.append(example)
    if not kept:
        reasons = "; ".join(f"{count:,} with {reason}" for reason, count in left_out.items())
        raise InputError(
            f"No question of {dataset.name} can be probed ({reasons}). A probe needs a gold "
            "document, or an answer to find it by, and at least one other document."
        )
    return kept, dict(left_out)


def _groups(examples: Sequence[Example], moving: bool) -> list[int]:
    """Questions on one gold document, or on one dictionary, are held out together."""
    first: dict[frozenset[str], int] = {}
    return [
        first.setdefault(_gold(e) if moving else frozenset(d.title for d in e.documents), number)
        for number, e in enumerate(examples)
    ]


def _gold(example: Example) -> frozenset[str]:
    return frozenset(example.documents[index].content for index in example.gold)


def _slots(given: int | Sequence[int], last: int) -> tuple[int, ...]:
    if isinstance(given, int):
        count = max(0, min(given, last))
        # Round slots where there is room: 11 of 100 are 1, 10, 20, ..., 100, as in the paper.
        even = np.linspace(int(last < 2 * count), last, count)
        given = [max(1, round(place)) for place in even]
    if not all(isinstance(slot, int | np.integer) and 1 <= slot <= last for slot in given):
        raise InputError(f"Slots must be whole numbers from 1 to {last}, not {given!r:.60}.")
    if len(set(given)) < 2:
        raise InputError("A probe tells slots apart, so it needs two or more. Name more --slots.")
    return tuple(sorted({int(slot) for slot in given}))


def _control_sizes(
    count: int, given: int | None, template: Template, pairs: bool
) -> dict[str, int]:
    """How many of the first questions each control runs on."""
    if given and given < FOLDS:
        raise InputError(
            f"A control needs at least {FOLDS} questions. Raise --controls, or give 0."
        )
    size = min(max(_FEWEST_CONTROLS, count // 4), _MOST_CONTROLS) if given is None else given
    # Behind the documents, another question costs only its own tokens.
    cheap = template.text.index("{question}") > template.text.index("{documents}")
    sizes = {"unrelated": _MOST_CONTROLS if cheap and not pairs and given is None else size}
    if template.unnumbered() != template:
        sizes["unnumbered"] = size
    return {name: min(size, count) for name, size in sizes.items()}


def _foil(examples: Sequence[Example], number: int) -> Example:
    """Another question, whose gold is not among this one's documents."""
    own = examples[number]
    present = {document.content for document in own.documents}
    for step in range(1, min(len(examples), _FOIL_TRIES)):
        other = examples[(number + step) % len(examples)]
        if other.question != own.question and not _gold(other) & present:
            return Example(other.question, (), other.answers)
    return replace(own, question=NULL_QUESTION, documents=(), answers=(NULL_QUESTION,), gold=())
