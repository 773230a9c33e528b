"""Sum up a length run from its store, and export its arrays and records."""

import json

import numpy as np
import safetensors.numpy

from midsight.core.files import write_text
from midsight.studies.length import counts, position, ridge, scaling
from midsight.studies.length.results import Counted, LengthStore, Summary
from midsight.studies.results import frame

_FORMAT = {"format": "midsight-length", "version": "1"}


def summarize(store: LengthStore) -> Summary:
    settings, results = store.header["settings"], list(store.results())
    windows, passages, stretches = (
        {number: data for number, data in results if data["part"] == part}
        for part in ("position", "counts", "rope")
    )
    seed, read, counted, rope = settings["seed"], None, None, None
    arrays: dict[str, np.ndarray] = {}
    if len(windows) >= position.MIN_WINDOWS:
        found = position.regress(store, list(windows), ridge.split(len(windows), seed), seed)
        read, arrays = position.summarize(found), position.arrays(found)
    asked: list[Counted] = list(passages.values())
    if records := [record for data in asked for record in data["records"]]:
        counted = counts.summarize(records, max(data["warning"] or "" for data in asked))
        arrays["words"] = np.array([record["words"] for record in records], np.int32)
        arrays["estimates"] = np.array([record["estimate"] for record in records], np.float64)
        write_text(store.folder / "records.jsonl", "".join(json.dumps(r) + "\n" for r in records))
    if settings["rope"] and (scaled := scaling.summarize(store, stretches, settings["rope"], seed)):
        rope, arrays = scaled[0], arrays | scaled[1]
    (store.folder / "length.safetensors").write_bytes(safetensors.numpy.save(arrays, _FORMAT))
    best = read["by_layer"][read["layer"]] if read else None
    return {
        "position_r2": best["r2"]["value"] if best else None,
        "position_r2_in_sample": best["in_sample_r2"] if best else None,
        "position_r2_shuffled": best["shuffled_r2"] if best else None,
        "position_layer": best["layer"] if best else None,
        "position": read,
        "counts": counted,
        "rope": rope,
        **frame(store),
    }
