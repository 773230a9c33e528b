"""A probe run's figures, from its store alone."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from midsight.studies import stats
from midsight.studies.probe import export
from midsight.studies.probe.arrays import Extracted, export_run
from midsight.studies.probe.extract import CONTROLS
from midsight.studies.probe.fits import Fits, Fitting, can_fit, fitted
from midsight.studies.probe.folds import HeldOut
from midsight.studies.probe.gap import gap_figures
from midsight.studies.probe.results import (
    FITTING,
    Control,
    LayeredSlot,
    Lens,
    Overall,
    ProbeStore,
    Replies,
    Summary,
    Unfitted,
)
from midsight.studies.results import Correlation, frame, model_name
from midsight.studies.stats import group_means


def summarize(store: ProbeStore) -> Summary | Unfitted:
    found, seed = export_run(store), store.header["settings"]["seed"]
    if not can_fit(found.groups):
        return {
            "probe_accuracy": None,
            "shuffled_accuracy": None,
            "generation_accuracy": None,
            "prompts": len(found.slots),
            **frame(store),
        }
    fitting = Fitting(**store.kept(FITTING) or {})
    fits = fitted(found, seed, fitting)
    probe, control = fits.probes["gold"], fits.probes["shuffled"]
    gap = gap_figures(probe, control, found.slots, found.groups, found.correct, found.cut)
    test, validation = probe.test.mean(0), probe.validation.mean(0)  # [layers, prompts]
    by_slot: list[LayeredSlot] = []
    for row in gap["by_slot"]:
        own = found.slots == row["slot"]
        # Where the probe is at chance, the best layer is noise.
        above = (row["probe_interval"][0] or 0) > gap["chance"]
        peak = peak_layer(validation[:, own], found.groups[own]) if above else None
        by_slot.append({**row, "peak_layer": peak, "by_layer": test[:, own].mean(1).tolist()})
    overall: Overall = gap
    chosen, last = (group_means(hits, found.groups) for hits in (probe.hits.mean(0), test[-1]))
    return {
        **overall,
        "by_slot": by_slot,
        "fitting": asdict(fitting),
        "chosen_layers": probe.layers.tolist(),
        "by_repeat": probe.hits.mean(1).tolist(),
        "by_layer": [stats.clustered(hits, found.groups).json() for hits in test],
        "shuffled_by_layer": control.test.mean((0, 2)).tolist(),
        "drop_at_last_layer": stats.difference(chosen, last).json(),
        "peak_correlation": peak_correlation(by_slot, seed),
        "replies": _replies(found),
        "controls": {name: _control(name, fits, found) for name in CONTROLS},
        "lens": _lens(found),
        "pca_variance": fits.pca_variance.tolist(),
        **frame(store),
    }


def peak_layer(hits: np.ndarray, groups: np.ndarray) -> int:
    """The earliest layer within one standard error of the best. `hits` is [layers, prompts]."""
    means = np.array([group_means(row, groups) for row in hits])
    accuracy = means.mean(1)
    error = means[accuracy.argmax()].std(ddof=1) / np.sqrt(means.shape[1])
    return int(np.argmax(accuracy >= accuracy.max() - error))


def peak_correlation(by_slot: Sequence[LayeredSlot], seed: int = 0) -> Correlation:
    """Over the slots that have both a peak layer and answers."""
    pairs = np.array([(row["peak_layer"], row["generation"]) for row in by_slot], float)
    return stats.spearman(pairs[:, 0], pairs[:, 1], seed)


def pooled_correlations(runs: Sequence[Summary]) -> dict[str | None, Correlation]:
    """By model, since the layers of different models do not compare."""
    models: dict[str | None, list[LayeredSlot]] = {}
    for run in runs:
        models.setdefault(model_name(run["settings"]), []).extend(run["by_slot"])
    seed = runs[0]["settings"]["seed"]
    return {model: peak_correlation(slots, seed) for model, slots in models.items()}


def _replies(found: Extracted) -> Replies:
    hopeful = stats.clustered(np.where(found.cut, 1, found.correct), found.groups)
    return {
        "count": int((~np.isnan(found.correct)).sum()),
        "cut": int(found.cut.sum()),
        "unsure": found.unsure,
        "accuracy_if_cut_were_right": hopeful.value,
    }


def _control(name: str, fits: Fits, found: Extracted) -> Control | None:
    if name not in fits.probes:
        return None
    groups = found.groups[: found.controls[name]]

    def by_question(probe: HeldOut) -> np.ndarray:
        return group_means(probe.hits.mean(0), groups)

    own, reference = by_question(fits.probes[name]), by_question(fits.probes[f"{name}_reference"])
    return {
        "accuracy": stats.proportion(own).json(),
        "reference": stats.proportion(reference).json(),
        "difference": stats.difference(own, reference).json(),
        "by_layer": fits.probes[name].test.mean((0, 2)).tolist(),
    }


def _lens(found: Extracted) -> Lens | None:
    if not export.count_layers(found.path, "lens_rank"):
        return None
    score, rank = (export.read(found.path, f"lens_{name}") for name in ("log_probability", "rank"))
    lead = score[..., 0] - score[..., 1]  # [layers, prompts]
    return {
        "log_probability": score[..., 0].mean(1).tolist(),
        "foil_log_probability": score[..., 1].mean(1).tolist(),
        "median_rank": np.median(rank[..., 0], 1).tolist(),
        "lead": [stats.mean(group_means(row, found.groups)).json() for row in lead],
        "lead_by_slot": [
            lead[:, found.slots == slot].mean(1).tolist() for slot in np.unique(found.slots)
        ],
    }
