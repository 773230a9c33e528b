"""One question at every slot: its last-token states, its answers and its controls."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from midsight.core.model import Reply, Request
from midsight.core.prompt import Template
from midsight.core.types import Example
from midsight.grading.metrics import CORRECT, Metric, grade
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Cost
from midsight.studies.probe.identifiers import Lookup
from midsight.studies.probe.results import Answer, Asked, Graded
from midsight.studies.sweep import sweeps

if TYPE_CHECKING:
    from midsight.engine.engine import Engine

CONTROLS = ("unrelated", "unnumbered")


@dataclass(frozen=True)
class Unit:
    """`foil` is a question that these documents do not answer. A `group` is never split."""

    example: Example
    foil: Example
    group: int
    answered: bool
    controls: tuple[str, ...]


@dataclass(frozen=True)
class Extraction:
    """With `pairs`, documents are keys and values; unless they are `moving`, each key is asked."""

    slots: tuple[int, ...]
    metric: Metric
    seed: int = 0
    pairs: bool = False
    moving: bool = True

    def run(self, reader: Reader, unit: Unit, earlier: None) -> Result[Asked]:
        engine, placed = _local(reader), self.placed(unit.example)
        arrays: dict[str, np.ndarray] = {}
        replies = []
        for batch in self._batches(reader.template, unit):
            requests = [request for own in batch.values() for request in own]
            found = engine.complete(requests, _limit(reader, unit), states=True)
            states = np.array([reply.states for reply in found])  # [requests, layers, hidden]
            arrays.update(zip(batch, np.split(states, len(batch)), strict=True))
            replies += found
        if unit.example.answers:
            arrays |= _lens(engine, arrays["states"], placed, unit.foil)
        records: list[Answer] = [
            {
                "slot": slot,
                "question": example.question,
                "answers": list(example.answers),
                **self._graded(example, reply if unit.answered else None),
            }
            for slot, example, reply in zip(self.slots, placed, replies, strict=False)
        ]
        data = Asked(group=unit.group, controls=list(unit.controls), records=records)
        return Result(data, arrays)

    def grades_hold(self, unit: Unit, data: Asked) -> bool:
        return all(
            self._graded(example, Reply(row["output"]))["correct"] == row["correct"]
            for example, row in zip(self.placed(unit.example), data["records"], strict=True)
            if row["output"]
        )

    def cost(self, reader: Reader, unit: Unit) -> Cost:
        from midsight.engine.workspace import check_window

        engine, limit = _local(reader), _limit(reader, unit)
        batches = self._batches(reader.template, unit)
        requests = {request for batch in batches for own in batch.values() for request in own}
        lengths = [len(engine.tokens.encode(request.message).ids) for request in requests]
        check_window(max(lengths), engine.window, limit)
        new = sum(1 if request.stop is _at_once else limit for request in requests)
        return Cost(len(requests), sum(lengths), new)

    def placed(self, example: Example) -> list[Example]:
        """The example once for each slot, with its gold there. Several golds stay together."""
        documents = example.documents
        if not self.moving:
            asked = (documents[slot - 1] for slot in self.slots)
            return [replace(example, question=d.title, answers=(d.text,), gold=()) for d in asked]
        (sweep,) = sweeps(example, {len(documents): self.slots}, "answers", self.seed)
        orders = (tuple(documents[index] for index in order) for order in sweep.orders.values())
        return [replace(example, documents=order, gold=()) for order in orders]

    def _batches(self, template: Template, unit: Unit) -> list[dict[str, list[Request]]]:
        """Requests by the name of their array. Those of one batch share their prefixes."""
        placed = self.placed(unit.example)

        def requests(layout: Template, question: str = "", answered: bool = False) -> list[Request]:
            return [
                Request(
                    layout.write(question or example.question, example.documents, example.history),
                    stop=self._lookup(example) if answered else _at_once,
                )
                for example in placed
            ]

        batches = [{"states": requests(template, answered=unit.answered)}]
        if "unrelated" in unit.controls:
            batches[0]["unrelated_states"] = requests(template, unit.foil.question)
        if "unnumbered" in unit.controls:
            batches.append({"unnumbered_states": requests(template.unnumbered())})
        return batches

    def _lookup(self, example: Example) -> Lookup | None:
        return Lookup.of(example.question, example.answers[0]) if self.pairs else None

    def _graded(self, example: Example, reply: Reply | None) -> Graded:
        if reply is None or reply.failure:
            return {"output": reply.text if reply else None, "correct": None, "cut": False}
        correct: bool | None
        if lookup := self._lookup(example):
            correct = bool(lookup.verdict(reply.text))
        else:
            (score,) = grade(self.metric, example, [reply.text])
            correct = None if score is None else score >= CORRECT
        cut = correct is False and not reply.finished
        return {"output": reply.text, "correct": correct, "cut": cut}


def _local(reader: Reader) -> "Engine":
    assert reader.engine is not None
    return reader.engine


def _at_once(text: str) -> bool:
    """The stop rule of a prompt that is run for its states alone."""
    return True


def _limit(reader: Reader, unit: Unit) -> int:
    return reader.max_new_tokens if unit.answered else 1


def _lens(
    engine: "Engine", states: np.ndarray, placed: list[Example], foil: Example
) -> dict[str, np.ndarray]:
    """[prompts, layers, 2]: the first token of the answer, and of the foil's answer."""
    from midsight.engine.lens import lens_of

    def openings(answer: str) -> list[int]:
        """The first token, bare and after a space. The likelier of the two counts."""
        tokens = engine.tokens
        spellings = (tokens.plain(space + answer.strip()) for space in ("", " "))
        return [next((t for t in ids if tokens.decode([t]).strip()), 0) for ids in spellings]

    tokens = np.array([openings(own.answers[0]) + openings(foil.answers[0]) for own in placed])
    score, rank = (
        array.reshape(*states.shape[:2], 2, 2)
        for array in lens_of(engine.network).read(states, tokens)
    )
    return {"lens_log_probability": score.max(-1), "lens_rank": rank.min(-1)}
