"""Sum up a length run from its store, and export its arrays and records."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from midsight.core.files import write_text
from midsight.runs.store import Store
from midsight.studies.length import counts, position, ridge, scaling

_FORMAT = {"format": "midsight-length", "version": "1"}


def summarize(store: Store) -> dict[str, Any]:
    settings, results = store.header["settings"], list(store.results())
    windows, passages, stretches = (
        {number: data for number, data in results if data["part"] == part}
        for part in ("position", "counts", "rope")
    )
    seed = settings["seed"]
    summary: dict[str, Any] = dict.fromkeys(
        ("position_r2", "position_r2_in_sample", "position_r2_shuffled", "position_layer")
    )
    summary |= dict.fromkeys(("position", "counts", "rope"))
    arrays: dict[str, np.ndarray] = {}
    if len(windows) >= position.MIN_WINDOWS:
        found = position.regress(store, list(windows), ridge.split(len(windows), seed), seed)
        summary["position"], arrays = position.summarize(found), position.arrays(found)
        best = summary["position"]["by_layer"][found.layer]
        summary["position_r2"], summary["position_layer"] = best["r2"]["value"], found.layer
        summary["position_r2_in_sample"] = best["in_sample_r2"]
        summary["position_r2_shuffled"] = best["shuffled_r2"]
    if records := [record for data in passages.values() for record in data["records"]]:
        summary["counts"] = counts.summarize(records)
        summary["counts"]["warning"] = max(data["warning"] or "" for data in passages.values())
        arrays["words"] = np.array([record["words"] for record in records], np.int32)
        arrays["estimates"] = np.array([record["estimate"] for record in records], np.float64)
        write_text(store.folder / "records.jsonl", "".join(json.dumps(r) + "\n" for r in records))
    if stretches and (rope := scaling.summarize(store, stretches, settings["rope"], seed)):
        summary["rope"] = rope[0]
        arrays |= rope[1]
    (store.folder / "length.safetensors").write_bytes(safetensors.numpy.save(arrays, _FORMAT))
    return summary
