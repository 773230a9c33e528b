"""`records.jsonl`: one line for each reply, and the prompts rebuilt from those lines."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from midsight.core.files import replacing
from midsight.core.prompt import Message, Template
from midsight.core.types import as_documents, as_history
from midsight.grading.metrics import CORRECT
from midsight.studies.audit.grades import Grades

FILE, VERSION = "records.jsonl", 1

_FROM_REPLY = (
    "documents",
    "slot",
    "fix",
    "output",
    "score",
    "finished",
    "failure",
    "order",
    "apart",
    "room",
)


def write(folder: Path, grades: Grades, each: Callable[[int, dict[str, Any]], None]) -> None:
    """Write a run's records. `each` is given every graded unit in the same pass."""
    with replacing(folder / FILE) as file:
        for number, unit in grades.units():
            each(number, unit)
            for record in unit_records(number, unit, grades.settings["template"]):
                file.write(json.dumps(record) + "\n")


def unit_records(
    number: int, unit: Mapping[str, Any], template: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """A question's records. The first carries `source`, so that no text is written twice.

    They hold no time and no scorer's raw value: the same settings give the same bytes.
    """
    shared = {"number": number, **{k: unit[k] for k in ("question", "answers", "kind", "gold")}}
    source = {"source": {"version": VERSION, "template": template, "documents": unit["documents"]}}
    if unit.get("history"):
        source["source"]["history"] = unit["history"]
    for reply in unit["replies"]:
        correct = None if reply["score"] is None else reply["score"] >= CORRECT
        own = {key: reply[key] for key in _FROM_REPLY if key in reply}
        yield {**shared, **own, "correct": correct, **source}
        source = {}
    if not unit["replies"]:  # a ranking audit asks for no reply
        for ranking in reversed(unit["rankings"]):
            found = {key: ranking[key] for key in ("slot", "order", "recall")}
            yield {**shared, "fix": "none", "output": None, "correct": None, **found, **source}
            source = {}


def prompts(path: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], Message]]:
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
