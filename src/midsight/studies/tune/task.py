"""One unit of a tuning run: a question under the settings that are still in the race."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from midsight.core.prompt import Message
from midsight.core.types import Example
from midsight.data.evidence import Leaks
from midsight.fixes.base import PLAIN, Stack
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Cost
from midsight.scorers.base import Order
from midsight.studies.audit.asking import (
    Asking,
    Key,
    forget_documents,
    is_final,
    key_of,
    with_room,
)
from midsight.studies.audit.results import Asked
from midsight.studies.audit.task import GOLD_ALONE, example_fields, prompt_cost
from midsight.studies.sweep import case_of, sweeps, with_only
from midsight.studies.tune.results import Named, Timing

AMONG = "gold-among"
"""The control behind the effective length: the gold at some depth among distractors."""

_TIMED = 3
_LENGTH_QUESTIONS = 100
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, however few are taken


class Setting(NamedTuple):
    """Send the retriever's first `documents`, under the fix with this label."""

    documents: int
    fix: str

    @property
    def key(self) -> Key:
        return self.documents, None, self.fix

    def json(self) -> Named:
        return {"documents": self.documents, "fix": self.fix}


def settings_of(counts: Sequence[int], fixes: Sequence[str]) -> list[Setting]:
    """The fewest documents first. One document has no order to fix."""
    return [Setting(k, fix) for k in counts for fix in fixes if k > 1 or fix == PLAIN]


def is_held_out(number: int) -> bool:
    """Every other question, so that a run can be extended without changing any one's side."""
    return number % 2 == 1


@dataclass(frozen=True)
class Unit:
    number: int
    example: Example
    settings: tuple[Setting, ...]
    missed: bool
    """Whether the retriever missed some of the evidence."""


@dataclass(frozen=True)
class TuneTask:
    """`counts` are the numbers of documents, rising, and `fixes` are by label."""

    counts: tuple[int, ...]
    fixes: dict[str, Stack]
    seed: int
    forgets: bool = False
    """Whether the documents' cached keys are dropped after each question."""

    def run(self, reader: Reader, unit: Unit, earlier: Asked | None) -> Result[Asked]:
        asking, case = Asking(reader, earlier), case_of(reader, unit.example)
        steps = {key: step for key, step in self._steps(unit) if key not in asking.earlier}
        # The longest prompt comes first, since the shorter ones share its start.
        plans = {key: self.fixes[fix].plan(case, order) for key, (fix, order) in steps.items()}
        rows, given = dict(asking.earlier), _first(unit.example, len(case.documents))
        for key, reply in asking.replies(case, plans).items():
            tokens = reply.prompt_tokens or _tokens(reader, plans[key].request(case).message)
            rows[key] = {**asking.row(key, given, plans[key], reply), "tokens": tokens}
        if self.forgets:
            forget_documents(reader)
        data: Asked = {
            **example_fields(unit.example),
            "missed": unit.missed,
            "replies": sorted(rows.values(), key=lambda row: (row["fix"], row["documents"])),
            "usage": asking.usage,
        }
        return Result(data, complete=all(map(is_final, rows.values())))

    def has_all(self, unit: Unit, data: Asked) -> bool:
        """Whether a stored unit was asked all that `unit` asks."""
        return set(map(key_of, data["replies"])).issuperset(key for key, _ in self._steps(unit))

    def time(self, reader: Reader, units: Sequence[Unit]) -> Timing:
        """The `seconds` of a few answers for each setting, in the order of `settings_of`.

        Each has another question while they last, since a server caches the start of a prompt.
        """
        asking, seconds = Asking(reader), []
        for place, setting in enumerate(settings_of(self.counts, list(self.fixes))):
            found = []
            for turn in range(_TIMED):
                example = units[(place * _TIMED + turn) % len(units)].example
                part = replace(example, documents=example.documents[: setting.documents])
                order = _first(part, setting.documents)
                found.append(asking.seconds(part, self.fixes[setting.fix], order))
            seconds.append([time for time in found if time is not None])
        return {"seconds": seconds, "usage": asking.usage}

    def cost(self, reader: Reader, unit: Unit) -> Cost:
        """If no setting is dropped. The first question also bears the cost of the timing."""
        case = case_of(reader, unit.example)
        orders = [order for _, order in {step for _, step in self._steps(unit)}]
        if unit.number == 0:
            orders += [_first(unit.example, s.documents) for s in unit.settings] * _TIMED
        costs = (prompt_cost(reader, case.message(o), orders.count(o)) for o in set(orders))
        return with_room(reader, sum(costs, Cost()))

    def message(self, reader: Reader, unit: Unit) -> Message:
        """The unit's longest plain prompt."""
        return case_of(reader, unit.example).message(_first(unit.example, self.counts[-1]))

    def _steps(self, unit: Unit) -> Iterator[tuple[Key, tuple[str, Order]]]:
        """Each record's key, with its fix and the documents that the fix starts from."""
        for setting in sorted(unit.settings, key=lambda s: (-s.documents, s.fix != PLAIN)):
            yield setting.key, (setting.fix, _first(unit.example, setting.documents))
        if not is_held_out(unit.number) and unit.number < 2 * _LENGTH_QUESTIONS:
            yield from ((key, (PLAIN, order)) for key, order in self._lengths(unit))

    def _lengths(self, unit: Unit) -> Iterator[tuple[Key, Order]]:
        """NoLiMa's prompts: the gold alone, then at one depth in ever more text that lacks it."""
        example, depth = unit.example, (unit.number // 2 + 1) * _GOLDEN % 1
        if not example.gold or example.pinned:
            return
        yield (len(example.gold), None, GOLD_ALONE), example.gold
        leaks = Leaks(example, [example.documents[index] for index in example.gold])
        kept = [i for i, d in enumerate(example.documents) if i in example.gold or not leaks(d)]
        clean = with_only(example, kept)
        for count in self.counts:
            if (size := min(count, len(kept))) > len(example.gold):
                slot = 1 + int(depth * size)
                (sweep,) = sweeps(clean, {size: (slot,)}, "answers", self.seed)
                yield (count, slot, AMONG), tuple(kept[sweep.kept[p]] for p in sweep.orders[slot])


def _first(example: Example, count: int) -> Order:
    return tuple(range(min(count, len(example.documents))))


def _tokens(reader: Reader, message: Message) -> int:
    return prompt_cost(reader, message, 1).prompt_tokens
