"""Knowing against telling: the probe's held-out accuracy beside that of the model's answers."""

import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from midsight.studies import stats
from midsight.studies.probe import export
from midsight.studies.probe.folds import HeldOut, cross_fit, shuffled
from midsight.studies.probe.results import Gap, Limits, Slot
from midsight.studies.stats import group_means

MIN_QUESTIONS = 20


def measure_gap(
    states: Iterable[np.ndarray],
    slots: Sequence[int],
    groups: Sequence[int],
    correct: Sequence[bool | None],
    *,
    seed: int = 0,
) -> Gap | None:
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
) -> Gap:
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
    by_slot: list[Slot] = []
    for slot in np.unique(slots).tolist():
        knew, told = (_figure(v[slots == slot], groups[slots == slot]) for v in (hits, correct))
        by_slot.append(
            {
                "slot": slot,
                "probe": knew[0],
                "probe_interval": knew[1],
                "generation": told[0],
                "generation_interval": told[1],
            }
        )
    knows = group_means(np.where(np.isnan(correct), np.nan, hits), groups)
    return {
        "probe_accuracy": found["probe_accuracy"][0],
        "shuffled_accuracy": found["shuffled_accuracy"][0],
        "generation_accuracy": found["generation_accuracy"][0],
        "probe_accuracy_when_wrong": found["probe_accuracy_when_wrong"][0],
        "intervals": {name: interval for name, (_, interval) in found.items()},
        "gap": stats.difference(knows, group_means(correct, groups)).json(),
        "chance": 1 / len(by_slot),
        "layer": probe.layer,
        "questions": len(np.unique(groups)),
        "prompts": len(slots),
        "wrong_prompts": int(wrong.sum()),
        "by_slot": by_slot,
    }


def _figure(values: np.ndarray, groups: np.ndarray) -> tuple[float | None, Limits]:
    estimate = stats.clustered(values, groups).json()
    return estimate["value"], (estimate["low"], estimate["high"])
