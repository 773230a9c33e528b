"""One unit of an audit: a question at every slot, under every fix, with its controls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from midsight.core.errors import PromptTooLong
from midsight.core.prompt import Message
from midsight.core.types import Example, as_documents, as_history
from midsight.fixes.base import PLAIN, Plan, Stack
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Cost
from midsight.scorers.base import Case, Scorer
from midsight.studies.audit.asking import (
    Asking,
    Key,
    forget_documents,
    is_final,
    with_room,
)
from midsight.studies.audit.results import Answer, Asked, Ranked, Spent, Stored
from midsight.studies.sweep import Measure, Sweep, case_of, sweeps

CLOSED_BOOK, GOLD_ALONE, REPEAT = "closed-book", "gold-alone", "repeat"
RECALL_AT = (1, 3)


@dataclass(frozen=True)
class Unit:
    """A question, asked in all slots or only in `slots`."""

    number: int
    example: Example
    slots: tuple[int, ...] | None = None
    controls: bool = True


@dataclass(frozen=True)
class AuditTask:
    """`slots` is by number of documents, and `fixes` and `scorers` by label.

    The first `timed` questions are also answered cold, and the first `with_states` keep their
    states. `forgets` drops the documents' cached keys after each question.
    """

    measure: Measure
    slots: dict[int, tuple[int, ...]]
    fixes: dict[str, Stack]
    scorers: dict[str, Scorer]
    seed: int
    timed: int = 0
    with_states: int = 0
    forgets: bool = False

    def run(self, reader: Reader, unit: Unit, earlier: Asked | None) -> Result[Asked]:
        example, work = unit.example, _Work(self, reader, earlier)
        *shorter, whole = sweeps(example, self.slots, self.measure, self.seed)
        for sweep in shorter:
            work.ask(sweep, case_of(reader, sweep.example))
        wanted = {None, *(unit.slots or whole.orders), *(slot for _, slot, _ in work.earlier)}
        longest = replace(whole, orders={s: o for s, o in whole.orders.items() if s in wanted})
        case = case_of(reader, longest.example)
        controls = unit.controls or any(slot is None for _, slot, _ in work.earlier)
        states = unit.number < self.with_states and longest == whole
        work.ask(longest, case, controls, states)
        rankings = list(self._rankings(longest, case)) if example.gold and self.scorers else []
        del case  # frees its keys
        if unit.number < self.timed and reader.is_local:
            work.time(whole)
        if self.forgets:
            forget_documents(reader)
        data: Asked = {
            **example_fields(example),
            "replies": work.replies,
            "rankings": rankings,
            "seconds": work.seconds,
            "usage": work.usage,
        }
        return Result(data, work.arrays, all(map(is_final, work.replies)))

    def time_served(self, reader: Reader, units: Sequence[Unit]) -> list[Spent]:
        """A server is timed before the run: later, calls queue and it has cached the prompts."""
        found: list[Spent] = []
        for example in (unit.example for unit in units[: self.timed]):
            work = _Work(self, reader, None)
            work.time(sweeps(example, self.slots, self.measure, self.seed)[-1])
            found.append({"seconds": work.seconds, "usage": work.usage})
        return found

    def cost(self, reader: Reader, unit: Unit) -> Cost:
        number, example = unit.number, unit.example
        total = Cost()
        *shorter, longest = sweeps(example, self.slots, self.measure, self.seed)
        for sweep in (*shorter, longest):
            case = case_of(reader, sweep.example)
            calls = len(sweep.orders) * max(1, len(self.fixes))
            calls += len(self.fixes) * (sweep is longest and number < self.timed)
            try:
                total += prompt_cost(reader, case.message(sweep.middle), calls)
            except PromptTooLong as error:
                raise PromptTooLong(f"Question {example.question!r:.80}: {error}") from None
        for plan in self.controls(reader, longest).values() if unit.controls else ():
            total += prompt_cost(reader, case.message(plan.order), 1)
        return with_room(reader, total) if self.fixes else replace(total, new_tokens=0)

    def message(self, reader: Reader, unit: Unit) -> Message:
        """The unit's longest prompt. Its length is the same at every slot."""
        sweep = sweeps(unit.example, self.slots, self.measure, self.seed)[-1]
        return case_of(reader, sweep.example).message(sweep.middle)

    def controls(self, reader: Reader, sweep: Sweep) -> dict[str, Plan]:
        if None in sweep.orders or self.measure == "ranking":
            return {}
        if self.measure == "changes":  # a server may answer one prompt in two ways
            again = {} if reader.is_local else {REPEAT: Plan(next(iter(sweep.orders.values())))}
            return {CLOSED_BOOK: Plan(()), **again}
        return {CLOSED_BOOK: Plan(()), GOLD_ALONE: Plan(sweep.example.gold)}

    def _rankings(self, sweep: Sweep, case: Case) -> Iterator[Ranked]:
        for slot, order in reversed(sweep.orders.items()):
            gold = np.isin(order, sweep.example.gold)
            values = {name: case.scores(s, order).values for name, s in self.scorers.items()}
            row: Ranked = {
                "slot": slot,
                "order": [sweep.kept[index] for index in order],
                "recall": {name: recall(found, gold) for name, found in values.items()},
            }
            if "attention" in values and slot is not None:
                share = values["attention"] / (values["attention"].mean() or 1.0)
                row["attention"] = share.round(4).tolist()
                row["gold"] = np.flatnonzero(gold).tolist()
            yield row


def example_fields(example: Example) -> Stored:
    return {
        "question": example.question,
        "answers": list(example.answers),
        "kind": example.kind,
        "match": example.match,
        "gold": list(example.gold),
        "documents": [
            {"text": d.text, "title": d.title, "date": d.date} for d in example.documents
        ],
        "history": [vars(turn) for turn in example.history],
    }


def example_of(unit: Stored) -> Example:
    return Example(
        unit["question"],
        as_documents(unit["documents"]),
        tuple(unit["answers"]),
        tuple(unit["gold"]),
        unit["kind"],
        unit.get("match", ""),
        history=as_history(unit.get("history")),
    )


def prompt_cost(reader: Reader, message: Message, calls: int) -> Cost:
    """Of `calls` prompts as long as `message`. A server's tokens are guessed at four bytes each."""
    tokens = len(f"{message.system or ''}{message.text}".encode()) // 4
    if reader.is_local and reader.engine:
        from midsight.engine.workspace import check_window

        tokens = len(reader.engine.tokens.encode(message).ids)
        check_window(tokens, reader.engine.window, reader.max_new_tokens)
    return Cost(calls, calls * tokens, calls * reader.max_new_tokens)


def recall(values: np.ndarray, gold: np.ndarray) -> list[float]:
    """The share of the gold among the best k, for each k, as expected when ties fall at random."""
    above, tied = ((test(values, values[gold, None])).sum(1) for test in (np.greater, np.equal))
    return [float(np.clip((k - above) / tied, 0, 1).mean()) for k in RECALL_AT]


class _Work:
    """The replies of one unit. Those that an earlier attempt got are not asked for again."""

    def __init__(self, task: AuditTask, reader: Reader, earlier: Asked | None) -> None:
        self.task, self.reader, self.asking = task, reader, Asking(reader, earlier)
        self.earlier, self.usage = self.asking.earlier, self.asking.usage
        self.replies: list[Answer] = []
        self.arrays: dict[str, np.ndarray] = {}
        self.seconds: dict[str, float] = {}

    def ask(self, sweep: Sweep, case: Case, controls: bool = False, states: bool = False) -> None:
        count = len(sweep.kept)
        steps: dict[Key, tuple[Stack, tuple[int, ...]]] = {
            (count, slot, label): (stack, order)
            for label, stack in self.task.fixes.items()
            for slot, order in sweep.orders.items()
        }
        for label, plan in self.task.controls(self.reader, sweep).items() if controls else ():
            steps[count, None, label] = (self.task.fixes[PLAIN], plan.order)
        # The prompt with the gold last comes first, since every other shares a prefix with it.
        waiting = sorted(steps.keys() - self.earlier.keys(), key=lambda k: (-(k[1] or 0), k[2]))
        plans = {key: steps[key][0].plan(case, steps[key][1]) for key in waiting}
        repeat = (count, None, REPEAT)
        found = self.asking.replies(case, {k: p for k, p in plans.items() if k != repeat}, states)
        found |= self.asking.replies(case, {k: p for k, p in plans.items() if k == repeat})
        self.replies += [
            self.earlier.get(key) or self.asking.row(key, sweep.kept, plans[key], found[key])
            for key in steps
        ]
        if states and None not in sweep.orders and not self.earlier:  # else they are saved already
            kept = [found[count, slot, PLAIN].states for slot in sweep.orders]
            self.arrays["states"] = np.array(kept, np.float32)

    def time(self, sweep: Sweep) -> None:
        for label, stack in self.task.fixes.items():
            if (seconds := self.asking.seconds(sweep.example, stack, sweep.middle)) is not None:
                self.seconds[label] = seconds
