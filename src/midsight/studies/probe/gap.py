"""Knowing against telling: the probe's held-out accuracy beside that of the model's answers."""

import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from midsight.studies import stats
from midsight.studies.probe import export
from midsight.studies.probe.folds import HeldOut, cross_fit, shuffled

MIN_QUESTIONS = 20


def measure_gap(
    states: Iterable[np.ndarray],
    slots: Sequence[int],
    groups: Sequence[int],
    correct: Sequence[bool | None],
    *,
    seed: int = 0,
) -> dict[str, Any] | None:
    """`gap_figures` from one [layers, hidden] array for each prompt; None with too few questions.

    `correct` is None for a prompt with no verdict. The states pass through a temporary file.
    """
    labels, members = np.asarray(slots), np.asarray(groups)
    if len(set(groups)) < MIN_QUESTIONS or len(set(slots)) < 2:
        return None
    first = next(rest := iter(states))
    shape = (len(first), len(labels), first.shape[1])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "states.safetensors"
        with export.writing(path, {"states": (shape, np.float32)}, {}) as writer:
            for _, state in zip(labels, chain([first], rest), strict=True):
                writer.add("states", state[None])
        labellings = [(labels, 1), (shuffled(labels, members, seed), 1)]
        probe, control = cross_fit(export.layers_of(path, "states"), labellings, members, seed=seed)
    return gap_figures(probe, control, labels, members, np.array(correct, float))


def gap_figures(
    probe: HeldOut,
    control: HeldOut,
    slots: np.ndarray,
    groups: np.ndarray,
    correct: np.ndarray,
    cut: np.ndarray | None = None,
) -> dict[str, Any]:
    """`correct` is 1, 0 or NaN. A `cut` reply is not right, but not known to be wrong."""
    hits = probe.hits.mean(0)
    wrong = correct == 0 if cut is None else (correct == 0) & ~cut
    overall = {
        "probe_accuracy": hits,
        "shuffled_accuracy": control.hits.mean(0),
        "generation_accuracy": correct,
        "probe_accuracy_when_wrong": np.where(wrong, hits, np.nan),
    }
    found = {name: _figure(values, groups) for name, values in overall.items()}
    by_slot = []
    for slot in np.unique(slots):
        row: dict[str, Any] = {"slot": int(slot)}
        for name, values in (("probe", hits), ("generation", correct)):
            row[name], row[f"{name}_interval"] = _figure(
                values[slots == slot], groups[slots == slot]
            )
        by_slot.append(row)
    knows = group_means(np.where(np.isnan(correct), np.nan, hits), groups)
    return {
        **{name: value for name, (value, _) in found.items()},
        "intervals": {name: interval for name, (_, interval) in found.items()},
        "gap": stats.difference(knows, group_means(correct, groups)).json(),
        "chance": 1 / len(by_slot),
        "layer": probe.layer,
        "questions": len(np.unique(groups)),
        "prompts": len(slots),
        "wrong_prompts": int(wrong.sum()),
        "by_slot": by_slot,
    }


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean of the values present in each group; NaN where there is none."""
    member, present = np.unique(groups, return_inverse=True)[1], ~np.isnan(values)
    counts = np.bincount(member, present)
    return np.bincount(member, np.where(present, values, 0)) / np.where(counts, counts, np.nan)


def _figure(values: np.ndarray, groups: np.ndarray) -> tuple[float | None, list[float | None]]:
    estimate = stats.proportion(group_means(values, groups)).json()
    return estimate["value"], [estimate["low"], estimate["high"]]
