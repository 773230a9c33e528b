"""Every probe of a run, fitted once and kept in `probes.safetensors` until something changes."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from itertools import count

import numpy as np
import safetensors.numpy

from midsight.core.errors import InputError
from midsight.studies.probe import export
from midsight.studies.probe.arrays import Extracted
from midsight.studies.probe.folds import FOLDS, HeldOut, cross_fit, shuffled
from midsight.studies.softmax import DEFAULT_PENALTY

PROBES = "probes.safetensors"
FORMAT, VERSION = "midsight-probes", "1"
DEFAULT_REPEATS, MAX_REPEATS = 3, 100
_PCA_PROMPTS = 1500


@dataclass(frozen=True)
class Fitting:
    """How probes are fitted. It is no part of a run's identity, so a change extracts nothing."""

    repeats: int = DEFAULT_REPEATS
    penalty: float = DEFAULT_PENALTY

    def __post_init__(self) -> None:
        if not isinstance(self.repeats, int) or not 1 <= self.repeats <= MAX_REPEATS:
            raise InputError(f"repeats must be a whole number from 1 to {MAX_REPEATS}.")
        if not isinstance(self.penalty, int | float) or not 1e-3 <= self.penalty <= 1e9:
            raise InputError("The penalty must be a number from 0.001 to 1e9.")


@dataclass(frozen=True)
class Fits:
    """`probes` has `gold`, `shuffled`, and each control with its `NAME_reference`."""

    probes: dict[str, HeldOut]
    pca: np.ndarray  # [first prompts, 2]
    pca_variance: np.ndarray  # [2]: the share of each component


def can_fit(groups: np.ndarray) -> bool:
    return len(np.unique(groups)) >= FOLDS


def fitted(
    found: Extracted,
    seed: int,
    fitting: Fitting,
    progress: Callable[[int, int], None] | None = None,
) -> Fits:
    """The fits on disk if they are still right, else new ones."""
    path = found.path.with_name(PROBES)
    metadata = {"format": FORMAT, "version": VERSION, "stamp": found.stamp}
    metadata["fitting"] = json.dumps(asdict(fitting) | {"penalty": float(fitting.penalty)})
    if export.metadata_of(path) != metadata:
        probes = _fit(found, seed, fitting, progress or (lambda done, total: None))
        arrays = {
            f"{name}.{part.name}": np.ascontiguousarray(getattr(probe, part.name))
            for name, probe in probes.items()
            for part in fields(probe)
        }
        arrays["pca"], arrays["pca_variance"] = _components(found, probes["gold"].layer)
        safetensors.numpy.save_file(arrays, path, metadata)
    arrays = safetensors.numpy.load_file(path)
    names = sorted(name.removesuffix(".test") for name in arrays if name.endswith(".test"))
    probes = {n: HeldOut(*(arrays[f"{n}.{part.name}"] for part in fields(HeldOut))) for n in names}
    return Fits(probes, arrays["pca"], arrays["pca_variance"])


def _fit(
    found: Extracted, seed: int, fitting: Fitting, progress: Callable[[int, int], None]
) -> dict[str, HeldOut]:
    """A control is judged against the real probe fitted on the same questions and folds."""
    slots, groups, everything = found.slots, found.groups, len(found.slots)
    # Labels and repeats for each probe, by the array and the number of prompts that it reads.
    jobs = {
        ("states", everything): {
            "gold": (slots, fitting.repeats),
            "shuffled": (shuffled(slots, groups, seed), 1),
        }
    }
    for name, size in found.controls.items():
        if can_fit(groups[:size]):
            jobs[f"{name}_states", size] = {name: (slots[:size], 1)}
            jobs.setdefault(("states", size), {})[f"{name}_reference"] = (slots[:size], 1)
    total = len(jobs) * export.count_layers(found.path, "states")
    done = count(1)
    probes: dict[str, HeldOut] = {}
    progress(0, total)
    for (array, size), labellings in jobs.items():
        results = cross_fit(
            export.layers_of(found.path, array, size),
            list(labellings.values()),
            groups[:size],
            seed=seed,
            penalty=fitting.penalty,
            on_layer=lambda: progress(next(done), total),
        )
        probes.update(zip(labellings, results, strict=True))
    return probes


def _components(found: Extracted, layer: int) -> tuple[np.ndarray, np.ndarray]:
    """PCA of standardised states less their question's mean, which leaves what the slot changes."""
    from sklearn.utils.extmath import randomized_svd

    slots = len(np.unique(found.slots))
    states = export.read(found.path, "states", layer)[: max(1, _PCA_PROMPTS // slots) * slots]
    by_question = states.reshape(-1, slots, states.shape[1])
    centred = (by_question - by_question.mean(1, keepdims=True)).reshape(states.shape)
    spread = centred.std(0)
    centred /= np.where(spread > 0, spread, 1)
    left, sizes, _ = randomized_svd(centred, 2, random_state=0)
    return np.ascontiguousarray(left * sizes), sizes**2 / (float((centred**2).sum()) or 1)
