"""One question of the attention study: every cyclic shift of its documents, read and answered."""

from dataclasses import dataclass

import numpy as np

from midsight.core.model import Reply
from midsight.core.types import Example
from midsight.fixes.base import Plan
from midsight.grading.metrics import CORRECT, Metric, grade, has_reference
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Cost
from midsight.scorers.attention import last_row_attention
from midsight.scorers.base import Order
from midsight.scorers.calibrated import Calibrated, dummy_attention
from midsight.studies.attention.results import Answer, Asked
from midsight.studies.attention.sources import sources
from midsight.studies.sweep import case_of

_BATCH = 5  # shifts share no document's keys, so this bounds the memory


@dataclass(frozen=True)
class Unit:
    """The calibration is measured on shift 0, where the first gold stands in `slot`."""

    example: Example
    slot: int
    shown: bool
    """Whether the report shows its documents, which are then stored."""

    def orders(self) -> list[Order]:
        size, first = len(self.example.documents), min(self.example.gold, default=0)
        start = first - (self.slot - 1)
        return [tuple((start - shift + k) % size for k in range(size)) for shift in range(size)]


@dataclass(frozen=True)
class Shifts:
    """With no `metric`, nothing is answered."""

    metric: Metric | None

    def run(self, reader: Reader, unit: Unit, earlier: None) -> Result[Asked]:
        example, orders = unit.example, unit.orders()
        case = case_of(reader, example)
        prompts = [case.local.tokens.encode(case.message(order)) for order in orders]
        layers = case.local.seeing_layers(max(len(prompt.ids) for prompt in prompts))
        first = [case.documents[index] for index in orders[0]]
        neutral = dummy_attention(case, first, Calibrated.dummy)
        read: list[np.ndarray] = []
        replies: list[Reply] = []
        for start in range(0, len(orders), _BATCH):
            batch = slice(start, start + _BATCH)
            with case.workspace.scratch():
                read += [last_row_attention(case, prompt) for prompt in prompts[batch]]
                if self._answers(example):
                    replies += reader.reply(case, [Plan(order) for order in orders[batch]])
        attention = np.stack(read)  # [shifts, layers, heads, slots]
        table = np.empty((len(orders), len(orders)), np.float32)
        table[np.array(orders), np.arange(len(orders))] = attention[:, layers].mean((1, 2))
        data: Asked = {
            "question": example.question,
            "answers": list(example.answers),
            "gold": list(example.gold),
            "order": list(orders[0]),
            "layers": layers,
            "replies": self._judged(example, replies),
            "documents": [document.content for document in first] if unit.shown else None,
        }
        return Result(data, {"by_head": attention.mean(0), "neutral": neutral, "table": table})

    def cost(self, reader: Reader, unit: Unit) -> Cost:
        from midsight.engine.workspace import check_window

        case, size = case_of(reader, unit.example), len(unit.orders())
        tokens = len(case.local.tokens.encode(case.message(unit.orders()[0])).ids)
        new = reader.max_new_tokens * self._answers(unit.example)
        check_window(tokens, case.local.window, new)
        return Cost(2 * size, 2 * size * tokens, size * new)

    def grades_hold(self, unit: Unit, data: Asked) -> bool:
        stored = [Reply(r["output"] or "", r["correct"] is not None) for r in data["replies"]]
        again = self._judged(unit.example, stored)
        return [row["correct"] for row in again] == [row["correct"] for row in data["replies"]]

    def _answers(self, example: Example) -> bool:
        return self.metric is not None and has_reference(example)

    def _judged(self, example: Example, replies: list[Reply]) -> list[Answer]:
        """A reply that is unsure, or was cut before its answer, is neither right nor wrong."""
        if not (self.metric and replies):
            return []
        outputs = [reply.text for reply in replies]
        right = [s if s is None else s >= CORRECT for s in grade(self.metric, example, outputs)]
        return [
            {"output": r.text, "correct": ok if ok or r.finished else None, "source": source}
            for r, ok, source in zip(replies, right, sources(example, outputs), strict=True)
        ]
