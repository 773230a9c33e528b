"""What every study's `summary.json` shares. Each study's `results.py` has the rest.

JSON's keys are text, so slots and counts are too. A number that is not finite is stored as null.
"""

from typing import Any, NotRequired, TypedDict

from midsight.core.evidence import Estimate as Estimate
from midsight.core.types import Dataset
from midsight.runs.store import Header, Store

FORMAT, VERSION = "midsight-summary", 1


class Correlation(TypedDict):
    rho: float | None
    p: float | None
    n: int


class Described(TypedDict):
    """A local model with its device, or a served one with its address."""

    name: str
    fingerprint: NotRequired[str]
    device: NotRequired[str]
    dtype: NotRequired[str]
    path: NotRequired[str]
    base_url: NotRequired[str]
    extra_body: NotRequired[str]


class Identity(TypedDict):
    """The reader's part of a run's settings. One that only scores has no `model`."""

    model: Described | None
    scorer_model: Described | None
    template: dict[str, str | None]
    max_new_tokens: int
    profile: str


class DataNotes(TypedDict):
    data: str
    left_out: dict[str, int]
    data_notes: list[str]


class Framed[Settings, Notes](Header[Settings, Notes]):
    """A summary without its findings."""

    format: str
    version: int
    units_done: int


def frame[Settings, Notes](store: Store[Settings, Notes, Any]) -> Framed[Settings, Notes]:
    return {"format": FORMAT, "version": VERSION, "units_done": len(store.done()), **store.header}


def data_notes(dataset: Dataset) -> DataNotes:
    return {"data": dataset.name, "left_out": dataset.left_out, "data_notes": list(dataset.notes)}


def model_name(settings: Identity) -> str | None:
    return settings["model"]["name"] if settings["model"] else None
