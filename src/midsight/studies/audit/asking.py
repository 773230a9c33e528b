"""One question's calls to the model: each prompt once, with more room for a reply that is cut."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from midsight.core.errors import PromptTooLong
from midsight.core.model import Reply
from midsight.core.types import Example
from midsight.fixes.base import Plan, Stack
from midsight.reader import Reader
from midsight.runs.study import Cost
from midsight.scorers.base import Case, Order
from midsight.studies.audit.results import Answer, Asked
from midsight.studies.sweep import case_of

USAGE = ("calls", "uncounted_calls", "prompt_tokens", "completion_tokens")

_MORE_ROOM, _SERVED_ROOM = 4, 1024

Key = tuple[int, int | None, str]
"""The number of documents, the slot and the fix of one record."""


def key_of(reply: Answer) -> Key:
    return reply["documents"], reply["slot"], reply["fix"]


def is_final(reply: Answer) -> bool:
    """Whether it has a text, and either ended or has had more `room`."""
    return reply["output"] is not None and (reply["finished"] or "room" in reply)


def more_room(reader: Reader) -> int:
    """The token limit for a reply that was cut. A served call costs its prompt again, so one
    large step is cheaper than several; a local model pays for each token that it rambles on.
    """
    return max(_MORE_ROOM * reader.max_new_tokens, 0 if reader.is_local else _SERVED_ROOM)


def with_room(reader: Reader, cost: Cost) -> Cost:
    """A local reply may run on to the larger limit, and a served one may be asked for again."""
    if reader.is_local:
        return replace(cost, new_tokens=cost.calls * more_room(reader))
    return replace(cost, room=more_room(reader))


def documents_repeat(examples: Sequence[Example]) -> bool:
    """Whether keeping documents' keys from one question to the next would save a tenth of them."""
    each = [document for example in examples for document in set(example.documents)]
    return len(set(each)) <= 0.9 * len(each)


def forget_documents(reader: Reader) -> None:
    if reader.engine:
        reader.engine.isolated.clear()


class Asking:
    """`earlier` holds the final replies of an earlier attempt, which need no repeating."""

    def __init__(self, reader: Reader, earlier: Asked | None = None) -> None:
        self.reader = reader
        self.earlier: dict[Key, Answer] = {
            key_of(reply): {**reply, "failure": None}
            for reply in filter(is_final, earlier["replies"] if earlier else ())
        }
        self.usage = earlier["usage"] if earlier else dict.fromkeys(USAGE, 0)
        self._rooms: dict[Plan, int] = {}

    def replies(self, case: Case, plans: dict[Key, Plan], states: bool = False) -> dict[Key, Reply]:
        distinct = list(dict.fromkeys(plans.values()))
        replies = self._in_one_try(case, distinct, states) if self.reader.is_local else None
        if replies is None:
            replies = dict(zip(distinct, self._send(case, distinct, states), strict=True))
            if cut := {plan: reply for plan, reply in replies.items() if not reply.finished}:
                replies |= self._with_more_room(case, cut)
        return {key: replies[plan] for key, plan in plans.items()}

    def row(self, key: Key, kept: Order, plan: Plan, reply: Reply) -> Answer:
        """`kept` gives the index, among all the question's documents, of each of the case's."""
        count, slot, label = key
        row: Answer = {
            "documents": count,
            "slot": slot,
            "fix": label,
            "output": None if reply.failure else reply.text,
            "finished": reply.finished,
            "failure": reply.failure,
            "order": [kept[index] for index in plan.order],
        }
        if plan.apart:
            row["apart"] = True
        if plan in self._rooms:
            row["room"] = self._rooms[plan]
        return row

    def seconds(self, example: Example, stack: Stack, order: Order) -> float | None:
        """Of one answer as a user gets it: alone, and with nothing cached. None if it fails."""
        forget_documents(self.reader)
        start = time.perf_counter()
        case = case_of(self.reader, example)
        (reply,) = self._send(case, [stack.plan(case, order)])
        return None if reply.failure else time.perf_counter() - start

    def _in_one_try(self, case: Case, plans: list[Plan], states: bool) -> dict[Plan, Reply] | None:
        """Greedy decoding gives the same start under any limit, so the larger one spares a second
        prefill. None if the window cannot hold it.
        """
        room, limit = more_room(self.reader), self.reader.max_new_tokens
        with suppress(PromptTooLong):
            replies = dict(zip(plans, self._send(case, plans, states, room), strict=True))
            for plan, reply in replies.items():
                if not reply.finished or (reply.completion_tokens or 0) > limit:
                    self._rooms[plan] = room
            return replies
        return None

    def _with_more_room(self, case: Case, cut: dict[Plan, Reply]) -> dict[Plan, Reply]:
        """Where the second call fails, the first reply stands, unless it was all reasoning."""
        room = more_room(self.reader)
        if window := self.reader.window:
            room = min(room, window - max(reply.prompt_tokens or 0 for reply in cut.values()))
        again = list(cut.values())
        if room > self.reader.max_new_tokens:
            again = self._send(case, list(cut), limit=room)
        found = {}
        for (plan, first), second in zip(cut.items(), again, strict=True):
            if not (second.failure or "").startswith("error"):  # which another try may mend
                self._rooms[plan] = max(room, self.reader.max_new_tokens)
            if not (second.failure and second.finished) or first.failure:
                found[plan] = replace(second, states=first.states)
        return found

    def _send(
        self, case: Case, plans: list[Plan], states: bool = False, limit: int | None = None
    ) -> list[Reply]:
        replies = (
            self.reader.reply(case, plans, max_new_tokens=limit, states=states) if plans else []
        )
        for reply in replies:
            self.usage["calls"] += 1
            self.usage["uncounted_calls"] += reply.prompt_tokens is None and not reply.failure
            self.usage["prompt_tokens"] += reply.prompt_tokens or 0
            self.usage["completion_tokens"] += reply.completion_tokens or 0
        return replies
