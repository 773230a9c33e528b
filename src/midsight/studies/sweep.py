"""Where each document stands in each prompt of one question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Literal

import numpy as np

from midsight.core.errors import InputError
from midsight.core.types import Example
from midsight.reader import Reader
from midsight.scorers.base import Case, Order

DEFAULT_SLOTS = 5

Measure = Literal["answers", "ranking", "changes"]
"""What is compared between slots: accuracy, the gold's rank, or only the replies themselves."""


def case_of(reader: Reader, example: Example) -> Case:
    return reader.case(example.question, example.documents, history=example.history)


def with_only(example: Example, kept: Sequence[int]) -> Example:
    """The example with just these documents, which include its gold."""
    gold = tuple(map(kept.index, example.gold))
    return replace(example, documents=tuple(example.documents[i] for i in kept), gold=gold)


def choose_slots(slots: int | Sequence[int] | None, documents: int) -> tuple[int, ...]:
    """The slots listed, or that many spread evenly from the first to the last."""
    if slots is None or isinstance(slots, int):
        count = min(DEFAULT_SLOTS if slots is None else max(0, slots), documents)
        chosen = np.ceil(np.linspace(1, documents, count) - 0.5).astype(int).tolist()
    else:
        chosen = sorted({slot for slot in slots if slot <= documents})
    if len(chosen) < 2 or chosen[0] < 1:
        raise InputError(
            f"An audit compares at least two slots between 1 and the number of documents, which "
            f"is {documents}. Change --slots or --documents."
        )
    return tuple(chosen)


@dataclass(frozen=True)
class Sweep:
    """One question at one length. `orders` maps each slot to indices into `example.documents`.

    `kept[i]` is the index, among all the question's documents, of this example's document i. A
    question that is asked only as given has the one slot None.
    """

    example: Example
    kept: Order
    orders: dict[int | None, Order]

    @property
    def middle(self) -> Order:
        return list(self.orders.values())[len(self.orders) // 2]


def sweeps(
    example: Example, slots: dict[int, tuple[int, ...]], measure: Measure, seed: int
) -> list[Sweep]:
    """One sweep for each number of documents in `slots`, shortest first."""
    if example.pinned or (not example.gold and measure != "changes"):
        given = tuple(range(len(example.documents)))
        return [Sweep(example, given, {None: given})]
    return [_sweep(example, count, chosen, measure, seed) for count, chosen in slots.items()]


def _sweep(
    example: Example, count: int, slots: tuple[int, ...], measure: Measure, seed: int
) -> Sweep:
    gold = list(example.gold)
    others = [index for index in range(len(example.documents)) if index not in gold]
    kept = tuple(sorted((gold + others)[:count]))
    block = tuple(place for place, index in enumerate(kept) if index in gold)
    part = replace(example, documents=tuple(example.documents[i] for i in kept), gold=block)
    places = tuple(range(len(kept)))
    if measure == "changes":
        # With no gold to move, all documents turn in a ring, and the first one marks the slot.
        return Sweep(part, kept, {s: places[1 - s :] + places[: 1 - s] for s in slots})
    # A retriever lists its hardest distractors first, which would make the early slots harder.
    rest = [place for place in places if place not in block]
    Random(f"{seed} {example.question}").shuffle(rest)
    starts = _starts(slots, len(block), len(rest))
    return Sweep(part, kept, {s: (*rest[: starts[s]], *block, *rest[starts[s] :]) for s in slots})


def _starts(slots: tuple[int, ...], gold: int, others: int) -> dict[int, int]:
    """How many distractors precede the gold. Its block starts in the slot, or as much earlier as
    gives each slot a prompt of its own while it still covers that slot.
    """
    starts, latest = {}, others
    for slot in reversed(slots):
        starts[slot] = max(min(slot - 1, latest), slot - gold, 0)
        latest = starts[slot] - 1
    return starts
