"""`records.jsonl`: one line for each reply, and the prompts rebuilt from those lines."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import cast

from midsight.core.files import replacing
from midsight.core.prompt import Message, Template
from midsight.core.types import as_documents, as_history
from midsight.fixes.base import PLAIN
from midsight.grading.metrics import CORRECT
from midsight.studies.audit.grades import Grades
from midsight.studies.audit.results import (
    Asked,
    Line,
    RankingRecord,
    Recalled,
    Record,
    Replied,
    Source,
)

FILE, VERSION = "records.jsonl", 1

_FROM_REPLY = (
    *("documents", "slot", "fix", "output", "score"),
    *("finished", "failure", "order", "apart", "room"),
)


def write(folder: Path, grades: Grades, each: Callable[[int, Asked], None]) -> None:
    """Write a run's records. `each` is given every graded unit in the same pass."""
    with replacing(folder / FILE) as file:
        for number, unit in grades.units():
            each(number, unit)
            for record in unit_records(number, unit, grades.settings["template"]):
                file.write(json.dumps(record) + "\n")


def unit_records(
    number: int, unit: Asked, template: dict[str, str | None]
) -> Sequence[Record | RankingRecord]:
    """A question's records. The first carries `source`, so that no text is written twice.

    They hold no time and no scorer's raw value: the same settings give the same bytes.
    """
    line: Line = {
        "number": number,
        "question": unit["question"],
        "answers": unit["answers"],
        "kind": unit["kind"],
        "gold": unit["gold"],
    }
    found: list[Record | RankingRecord] = []
    for reply in unit["replies"]:
        correct = None if reply["score"] is None else reply["score"] >= CORRECT
        own = cast(Replied, {key: reply.get(key) for key in _FROM_REPLY if key in reply})
        found.append({**line, **own, "correct": correct})
    for ranked in () if found else reversed(unit["rankings"]):
        recalled = Recalled(slot=ranked["slot"], order=ranked["order"], recall=ranked["recall"])
        found.append({**line, "fix": PLAIN, "output": None, "correct": None, **recalled})
    source: Source = {"version": VERSION, "template": template, "documents": unit["documents"]}
    if unit.get("history"):
        source["history"] = unit["history"]
    if found:
        found[0]["source"] = source
    return found


def prompts(path: str | os.PathLike[str]) -> Iterator[tuple[Record | RankingRecord, Message]]:
    """Each record of a run's folder or of a `records.jsonl`, with what was said to the model."""
    file = Path(path) / FILE if Path(path).is_dir() else Path(path)
    with file.open("rb") as lines:
        for record in map(json.loads, lines):
            if "source" in record:
                template = Template(**record["source"]["template"])
                documents = as_documents(record["source"]["documents"])
                history = as_history(record["source"].get("history"))
            layout = template.unnumbered() if record.get("apart") else template
            shown = [documents[index] for index in record["order"]]
            yield record, layout.write(record["question"].strip(), shown, history)
