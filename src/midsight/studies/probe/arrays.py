"""A run's records and arrays, from its store to files that other programs can read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from midsight.core.digest import digest_of
from midsight.core.files import replacing
from midsight.studies.probe import export
from midsight.studies.probe.extract import CONTROLS
from midsight.studies.probe.results import ProbeStore, Record

STATES = "states.safetensors"
FORMAT, VERSION = "midsight-probe-states", "1"


@dataclass(frozen=True)
class Extracted:
    """One entry for each prompt, in the order of `records.jsonl` and of the arrays in `path`."""

    path: Path
    stamp: str
    """Changes whenever the prompts do."""
    slots: np.ndarray
    groups: np.ndarray
    correct: np.ndarray  # 1, 0, or NaN with no reply or an unsure one
    cut: np.ndarray
    unsure: int
    controls: dict[str, int]
    """How many of the first prompts each control has states for."""


def export_run(store: ProbeStore) -> Extracted:
    """Write `records.jsonl`, and `states.safetensors` unless it is up to date."""
    numbers = sorted(store.done())
    columns: list[tuple[int, int, float, bool]] = []
    controls, unsure = dict.fromkeys(CONTROLS, 0), 0
    with replacing(store.folder / "records.jsonl") as file:
        for record, own in _records(store, numbers):
            print(json.dumps(record, ensure_ascii=False), file=file)
            verdict = np.nan if record["correct"] is None else record["correct"]
            columns.append((record["slot"], record["group"], verdict, record["cut"]))
            unsure += record["output"] is not None and record["correct"] is None
            for name in own:
                controls[name] += 1
    slots, groups, correct, cut = np.array(columns, float).reshape(-1, 4).T
    found = Extracted(
        store.folder / STATES,
        digest_of([store.header["settings"], numbers]),
        slots.astype(np.int32),
        groups.astype(np.int32),
        correct,
        cut.astype(bool),
        unsure,
        {name: count for name, count in controls.items() if count},
    )
    metadata = {"format": FORMAT, "version": VERSION, "stamp": found.stamp}
    if numbers and export.metadata_of(found.path) != metadata:
        _write_states(store, numbers, found, metadata)
    return found


def _records(store: ProbeStore, numbers: Sequence[int]) -> Iterator[tuple[Record, list[str]]]:
    for number in numbers:
        unit = store.unit(number)
        for record in unit["records"]:
            yield {"unit": number, "group": unit["group"], **record}, unit["controls"]


def _write_states(
    store: ProbeStore, numbers: Sequence[int], found: Extracted, metadata: dict[str, str]
) -> None:
    prompts = len(found.slots)
    labels = {
        "slot": found.slots,
        "group": found.groups,
        "correct": np.nan_to_num(found.correct, nan=-1),
    }
    shapes: dict[str, tuple[tuple[int, ...], type]] = dict.fromkeys(labels, ((prompts,), np.int32))
    # The controls run on the first questions, so the first unit has every array that any has.
    for name, array in store.arrays(numbers[0]).items():
        count = found.controls.get(name.removesuffix("_states"), prompts)
        shapes[name] = (array.shape[1], count, array.shape[2]), np.float32
    with export.writing(found.path, shapes, metadata) as writer:
        for name, values in labels.items():
            writer.add(name, values)
        for number in numbers:
            for name, array in store.arrays(number).items():
                writer.add(name, array)
