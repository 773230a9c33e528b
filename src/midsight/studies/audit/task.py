"""One unit of an audit: a question at every slot, under every fix, with its controls."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from midsight.core.errors import PromptTooLong
from midsight.core.model import Reply
from midsight.core.prompt import Message
from midsight.core.types import Example
from midsight.fixes.base import PLAIN, Plan, Stack
from midsight.grading.metrics import Metric, grade, has_reference
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Cost
from midsight.scorers.base import Case, Scorer
from midsight.studies.sweep import Measure, Sweep, sweeps

CLOSED_BOOK, GOLD_ALONE, REPEAT = "closed-book", "gold-alone", "repeat"
RECALL_AT = (1, 3)

Unit = tuple[int, Example]
Key = tuple[int, int | None, str]
"""The number of documents, the slot and the fix of one record."""


@dataclass(frozen=True)
class AuditTask:
    """`slots` is by number of documents, and `fixes` and `scorers` by label.

    The first `timed` questions are also answered cold, and the first `probed` keep their states.
    """

    measure: Measure
    slots: dict[int, tuple[int, ...]]
    fixes: dict[str, Stack]
    scorers: dict[str, Scorer]
    metric: Metric
    seed: int
    timed: int = 0
    probed: int = 0

    def run(self, reader: Reader, unit: Unit, earlier: dict[str, Any] | None) -> Result:
        number, example = unit
        work = _Work(self, reader, example, earlier or {})
        *shorter, longest = sweeps(example, self.slots, self.measure, self.seed)
        for sweep in shorter:
            work.ask(sweep, reader.case(example.question, sweep.example.documents))
        case = reader.case(example.question, longest.example.documents)
        work.ask(longest, case, controls=True, states=number < self.probed)
        rankings = list(self._rankings(longest, case)) if example.gold and self.scorers else []
        del case  # frees its keys
        if number < self.timed and reader.is_local:
            work.time(longest)
        data = {
            "question": example.question,
            "answers": example.answers,
            "kind": example.kind,
            "gold": example.gold,
            "documents": [vars(document) for document in example.documents],
            "replies": work.replies,
            "rankings": rankings,
            "seconds": work.seconds,
            "usage": work.usage,
        }
        return Result(data, work.arrays, not any(reply["failure"] for reply in work.replies))

    def time_served(self, reader: Reader, units: Sequence[Unit]) -> list[dict[str, Any]]:
        """A server is timed before the run: later, calls queue and it has cached the prompts."""
        found = []
        for _, example in units[: self.timed]:
            work = _Work(self, reader, example, {})
            work.time(sweeps(example, self.slots, self.measure, self.seed)[-1])
            found.append({"seconds": work.seconds, "usage": work.usage})
        return found

    def cost(self, reader: Reader, unit: Unit) -> Cost:
        number, example = unit
        total = Cost()
        *shorter, longest = sweeps(example, self.slots, self.measure, self.seed)
        for sweep in (*shorter, longest):
            case = reader.case(example.question, sweep.example.documents)
            calls = len(sweep.orders) * max(1, len(self.fixes))
            calls += len(self.fixes) * (sweep is longest and number < self.timed)
            try:
                total += prompt_cost(reader, case.message(sweep.middle), calls)
            except PromptTooLong as error:
                raise PromptTooLong(f"Question {example.question!r:.80}: {error}") from None
        for plan in self.controls(reader, longest).values():
            total += prompt_cost(reader, case.message(plan.order), 1)
        return total if self.fixes else replace(total, new_tokens=0)

    def message(self, reader: Reader, unit: Unit) -> Message:
        """The unit's longest prompt. Its length is the same at every slot."""
        sweep = sweeps(unit[1], self.slots, self.measure, self.seed)[-1]
        return reader.case(unit[1].question, sweep.example.documents).message(sweep.middle)

    def controls(self, reader: Reader, sweep: Sweep) -> dict[str, Plan]:
        if None in sweep.orders or self.measure == "ranking":
            return {}
        if self.measure == "changes":  # a server may answer one prompt in two ways
            again = {} if reader.is_local else {REPEAT: Plan(next(iter(sweep.orders.values())))}
            return {CLOSED_BOOK: Plan(()), **again}
        return {CLOSED_BOOK: Plan(()), GOLD_ALONE: Plan(sweep.example.gold)}

    def _rankings(self, sweep: Sweep, case: Case) -> Iterator[dict[str, Any]]:
        for slot, order in reversed(sweep.orders.items()):
            gold = np.isin(order, sweep.example.gold)
            values = {name: case.scores(s, order).values for name, s in self.scorers.items()}
            row: dict[str, Any] = {"slot": slot, "order": [sweep.kept[index] for index in order]}
            row["recall"] = {name: recall(found, gold) for name, found in values.items()}
            if "attention" in values and slot is not None:
                share = values["attention"] / (values["attention"].mean() or 1.0)
                row["attention"] = share.round(4).tolist()
                row["gold"] = np.flatnonzero(gold).tolist()
            yield row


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

    def __init__(
        self, task: AuditTask, reader: Reader, example: Example, earlier: dict[str, Any]
    ) -> None:
        self.task, self.reader, self.example = task, reader, example
        self.earlier: dict[Key, dict[str, Any]] = {
            (reply["documents"], reply["slot"], reply["fix"]): reply
            for reply in earlier.get("replies", ())
            if reply["output"] is not None
        }
        self.replies: list[dict[str, Any]] = []
        self.arrays: dict[str, np.ndarray] = {}
        self.seconds: dict[str, float] = {}
        self.usage: dict[str, int] = earlier.get("usage") or dict.fromkeys(
            ("calls", "uncounted_calls", "prompt_tokens", "completion_tokens"), 0
        )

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
        found = self._replies(case, {k: p for k, p in plans.items() if k != repeat}, states)
        found |= self._replies(case, {k: p for k, p in plans.items() if k == repeat})
        rows = [self.earlier.get(key) or _row(key, sweep, plans[key], found[key]) for key in steps]
        self._grade([row for row in rows if row["output"] is not None and row["score"] is None])
        self.replies += rows
        if states and None not in sweep.orders and not self.earlier:  # else they are saved already
            kept = [found[count, slot, PLAIN].states for slot in sweep.orders]
            self.arrays["states"] = np.array(kept, np.float32)

    def time(self, sweep: Sweep) -> None:
        """One answer under each fix as a user would get it: alone, and with nothing cached."""
        for label, stack in self.task.fixes.items():
            if self.reader.engine:
                self.reader.engine.isolated.clear()
            start = time.perf_counter()
            case = self.reader.case(self.example.question, sweep.example.documents)
            (reply,) = self._send(case, [stack.plan(case, sweep.middle)])
            if not reply.failure:
                self.seconds[label] = time.perf_counter() - start

    def _replies(
        self, case: Case, plans: dict[Key, Plan], states: bool = False
    ) -> dict[Key, Reply]:
        distinct = list(dict.fromkeys(plans.values()))
        replies = dict(zip(distinct, self._send(case, distinct, states), strict=True))
        return {key: replies[plan] for key, plan in plans.items()}

    def _send(self, case: Case, plans: list[Plan], states: bool = False) -> list[Reply]:
        replies = self.reader.reply(case, plans, states=states) if plans else []
        for reply in replies:
            self.usage["calls"] += 1
            self.usage["uncounted_calls"] += reply.prompt_tokens is None and not reply.failure
            self.usage["prompt_tokens"] += reply.prompt_tokens or 0
            self.usage["completion_tokens"] += reply.completion_tokens or 0
        return replies

    def _grade(self, rows: list[dict[str, Any]]) -> None:
        if rows and has_reference(self.example):
            scores = grade(self.task.metric, self.example, [row["output"] for row in rows])
            for row, score in zip(rows, scores, strict=True):
                row["score"] = None if score is None else round(score, 4)
                row["failure"] = "judge: it said neither yes nor no" if score is None else None


def _row(key: Key, sweep: Sweep, plan: Plan, reply: Reply) -> dict[str, Any]:
    count, slot, label = key
    return {
        "documents": count,
        "slot": slot,
        "fix": label,
        "output": None if reply.failure else reply.text,
        "score": None,
        "finished": reply.finished,
        "failure": reply.failure,
        "order": [sweep.kept[index] for index in plan.order],
    }
