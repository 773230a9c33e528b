"""Dask: workers on this machine, or on the user's cluster."""

import logging
import os
import ssl
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from midsight.core.errors import InputError, MidsightError, ModelError, needs_extra
from midsight.reader import Reader
from midsight.runs import worker
from midsight.runs.lanes import Lane, own_lane, units_at_once
from midsight.runs.study import Task

with needs_extra("cluster"):
    import cloudpickle
    import cryptography  # noqa: F401  Dask makes the local cluster's certificate with it
    import dask
    import distributed
    from dask.system import CPU_COUNT
    from distributed.utils import silence_logging_cmgr

CONNECT_SECONDS, WORKER_SECONDS = 10, 120
MAX_WORKERS = 64
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def make_job(task: Task, reader: Reader, workers: int | None) -> worker.Job:
    """Refuses what cannot be spread, before anything is started or written."""
    if reader.recipe is None:
        raise InputError(
            "Workers load the model for themselves, so it needs a name. Save it to a folder and "
            "pass that, in place of the loaded model."
        )
    if workers and workers > MAX_WORKERS:
        raise InputError(f"One machine takes at most {MAX_WORKERS} workers. Use --scheduler.")
    if workers and reader.recipe.get("device_map") and _gpu(reader):
        raise InputError("--device-map spreads one model over the GPUs. Leave --workers out.")
    recipe = {name: value for name, value in reader.recipe.items() if name != "api_key"}
    recipe |= {"profile": reader.profile, "scoring_only": reader.model is None}
    if reader.engine:  # "auto" would depend on each worker's processor
        recipe["dtype"] = reader.engine.describe()["dtype"]
    try:
        cloudpickle.dumps((task, None if reader.is_local else reader.model))
    except TypeError as error:
        raise InputError(
            f"The study cannot be sent to workers ({error}). A metric of your own must not hold a "
            "loaded model, a lock or an open file."
        ) from None
    return worker.Job(uuid.uuid4().hex, task, recipe, worker.identity(reader))


@contextmanager
def cluster_lanes(
    job: worker.Job, reader: Reader, workers: int | None, scheduler: str | None
) -> Iterator[list[Lane]]:
    # Dask logs a traceback for each lost connection. What matters is raised, and named below.
    with silence_logging_cmgr(logging.CRITICAL), ExitStack() as stack:
        lanes, processes = [], workers
        if workers:
            threads = units_at_once(reader, workers)
            devices = _devices(reader, workers)
            if devices and reader.is_local:
                # The driver's copy already fills a GPU, so the driver works that one itself.
                lanes.append(stack.enter_context(own_lane(job.task, reader, threads)))
                devices, workers = devices[1:], workers - 1
            job = replace(job, devices=dict(enumerate(devices)))
            place = stack.enter_context(_local_cluster(workers, threads))
        else:
            place = scheduler
        client = stack.enter_context(_connect(place))
        if concurrency := reader.concurrency:
            share = max(1, concurrency // (processes or len(client.nthreads())))
            job = replace(job, recipe=job.recipe | {"concurrency": share})
        stack.callback(_release, client, job.key)
        executor = client.get_executor(pure=False)

        def width() -> int:
            """Two for each thread, so that none waits for the driver. Workers come and go."""
            alive = client.nthreads()
            if workers and not alive:
                _wait_for_restart(client)
            return max(1, 2 * int(sum(alive.values())))

        lanes.append(Lane(lambda *unit: executor.submit(worker.work, job, *unit), width))
        try:
            yield lanes
        except distributed.KilledWorker:
            raise ModelError(
                "Workers died again and again on one unit, most likely out of memory. Use fewer "
                "workers or documents. Finished units are saved."
            ) from None
        except (CancelledError, distributed.comm.CommClosedError):
            raise MidsightError(
                "The Dask scheduler went away. Finished units are saved: repeat the command."
            ) from None


def _wait_for_restart(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise ModelError(
            "The workers died and did not start again, most likely out of memory. Use fewer. "
            "Finished units are saved."
        ) from None


def _gpu(reader: Reader) -> Any:
    device = reader.engine and reader.engine.network.device
    return device if device and device.type == "cuda" else None


def _devices(reader: Reader, processes: int) -> list[str]:
    """A GPU for each process. A GPU that the user named by number is the only one used."""
    if not (first := _gpu(reader)):
        return []
    if ":" in str((reader.recipe or {}).get("device")):
        return [str(first)] * processes
    from midsight.engine.gpus import devices_for

    return devices_for(processes, first)


class _Security(distributed.Security):
    """Dask hangs up without a TLS farewell. That leaves an error in OpenSSL's queue, which Python's
    `ssl` does not clear but reports on a healthy connection, and so a worker is lost. Ignoring the
    missing farewell is safe, since Dask's messages carry their lengths.
    """

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _ignoring_eof(super().get_listen_args(role))

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _ignoring_eof(super().get_connection_args(role))


def _ignoring_eof(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].options |= ssl.OP_IGNORE_UNEXPECTED_EOF
    return arguments


@contextmanager
def _local_cluster(workers: int, threads: int) -> Iterator[Any]:
    """On loopback, with no web pages, and behind TLS: whoever can reach Dask can run code."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    share = max(1, (int(allowed) if allowed.isdecimal() else CPU_COUNT) // workers)
    settings = {
        "distributed.nanny.pre-spawn-environ": dict.fromkeys(_THREAD_LIMITS, share),
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set(settings),
        _restoring(*_THREAD_LIMITS, "PYTHONHASHSEED", "__DASK_PARENT_PID"),
    ):
        try:
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=threads,
                host="127.0.0.1",
                security=_Security.temporary(),
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,  # a model cannot be spilled, so a limit would only pause the worker
                preload=[worker.__name__],
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            raise MidsightError(
                f"The workers did not start ({error}). In a script, put the call under "
                '`if __name__ == "__main__":`.'
            ) from None
        with cluster:
            yield cluster


@contextmanager
def _restoring(*names: str) -> Iterator[None]:
    """Dask passes variables to its workers by setting them in this process."""
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _connect(place: Any) -> Iterator[Any]:
    try:
        client = distributed.Client(place, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {place} ({error}). Start one with `dask scheduler`, "
            "and give its address, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {place} had no worker for {WORKER_SECONDS} s. Start one with "
                "`dask worker ADDRESS --nthreads 1`."
            ) from None
        yield client


def _release(client: Any, key: str) -> None:
    with suppress(OSError):  # the scheduler has gone
        if client.status == "running":
            client.run(worker.release, key, on_error="ignore")
