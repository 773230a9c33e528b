"""Holds what a run wrote to the types in its study's `results.py`."""

import json
from functools import cache
from importlib import import_module
from typing import get_args

from pydantic import TypeAdapter, ValidationError

_adapter = cache(TypeAdapter)


def module_of(study):
    return import_module(f"midsight.studies.{study}.results")


def faults(value, kind):
    """Each wrong type, missing key and unknown key, as (what, where)."""
    try:
        _adapter(kind).validate_json(json.dumps(value), strict=True, extra="forbid")
    except ValidationError as error:
        return [(found["type"], found["loc"]) for found in error.errors()]
    return []


def summary_faults(summary):
    module = module_of(summary["study"])
    stopped = getattr(module, "Unfitted", None) or getattr(module, "Empty", None)
    kind = stopped if stopped and "by_slot" not in summary else module.Summary
    # Pydantic does not follow the arguments of a generic base.
    settings, notes = next(filter(None, map(get_args, kind.__orig_bases__)))
    parts = (summary, kind), (summary["settings"], settings), (summary["notes"], notes)
    return [fault for part in parts for fault in faults(*part)]


def record_faults(folder, summary):
    module = module_of("audit" if summary["study"] == "tune" else summary["study"])
    kind = module.RankingRecord if summary.get("measure") == "ranking" else module.Record
    path = folder / "records.jsonl"
    return (
        faults(list(map(json.loads, path.read_bytes().splitlines())), list[kind])
        if path.exists()
        else []
    )
