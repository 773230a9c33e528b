"""What runs on a Dask worker: rebuild the driver's reader once, then work units with it."""

import signal
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Any

import midsight
from midsight.core.cancel import cancellable, raise_if_cancelled
from midsight.core.errors import ModelError
from midsight.opening import load
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Task


@dataclass(frozen=True)
class Job:
    """It travels with every unit, so that a worker that joins or restarts needs no setting up."""

    key: str
    task: Task
    recipe: dict[str, Any]
    """Arguments for `load`, with the profile and without any key."""
    expected: dict[str, Any]
    devices: dict[Any, str] = field(default_factory=dict)
    """By worker name."""


@dataclass
class _Held:
    lock: Lock = field(default_factory=Lock)
    stop: Event = field(default_factory=Event)
    reader: Reader | None = None


# One job's reader at most, so that a killed driver's model gives way to the next one's.
_held: dict[str, _Held] = {}
_swapping = Lock()


def dask_setup(worker: Any) -> None:
    """Dask calls this in each local worker. Ctrl-C reaches them all, but the driver stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def identity(reader: Reader) -> dict[str, Any]:
    return {**reader.describe(), "midsight": midsight.__version__}


def work(job: Job, unit: Any, earlier: Any) -> Result:
    with _swapping:
        if job.key not in _held:
            _held.clear()
        held = _held.setdefault(job.key, _Held())
    with cancellable(held.stop):
        with held.lock:
            raise_if_cancelled()
            held.reader = reader = held.reader or rebuild(job)
        return job.task.run(reader, unit, earlier)


def rebuild(job: Job) -> Reader:
    recipe = job.recipe
    if job.devices:
        from distributed import get_worker

        recipe = recipe | {"device": job.devices[get_worker().name]}
    reader = load(**recipe)
    for name, found in identity(reader).items():
        if found != job.expected[name]:
            raise ModelError(
                f"A worker's {name} is {found}, but the driver's is {job.expected[name]}. Give "
                "every machine the same Midsight, weights and kind of device."
            )
    return reader


def release(key: str) -> None:
    """Stop the job's units, and free its model."""
    with _swapping:
        if key in _held:
            _held[key].stop.set()
            _held[key].reader = None
