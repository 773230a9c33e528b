"""Use no more threads than there are free cores.

Torch's threads wait for each other after every operation, so one that shares its core with another
process holds up all the rest.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psutil
import torch

_SECONDS = 0.3  # the system counts processor time in hundredths of a second


class _Neighbours:
    """The other processes on this one's cores."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._when, self._used = time.monotonic(), self._used_by_others()
        self._free = len(self._cores())

    def free_cores(self) -> int:
        now = time.monotonic()
        if now - self._when >= _SECONDS:
            used = self._used_by_others()
            busy = max(0.0, used - self._used) / (now - self._when)
            # A neighbour that wants a whole core gets only about half of one while ours spin.
            self._free = max(1, len(self._cores()) - int(busy + 0.7))
            self._when, self._used = now, used
        return self._free

    def _cores(self) -> list[int]:
        if hasattr(self._process, "cpu_affinity"):  # macOS has none
            return list(self._process.cpu_affinity())
        return list(range(psutil.cpu_count() or 1))

    def _used_by_others(self) -> float:
        """Seconds of processor time, from an arbitrary start."""
        times = dict(enumerate(psutil.cpu_times(percpu=True)))
        own = (times[core] for core in self._cores() if core in times)
        return float(
            sum(t.user + t.system + getattr(t, "nice", 0) for t in own) - time.process_time()
        )


_neighbours = cache(_Neighbours)


@contextmanager
def on_free_cores() -> Iterator[None]:
    """The caller's own number of threads is the most that is used, and is back afterwards."""
    allowed = torch.get_num_threads()
    fewer = allowed > 1 and (free := _neighbours().free_cores()) < allowed
    if fewer:
        torch.set_num_threads(free)
    try:
        yield
    finally:
        if fewer:
            torch.set_num_threads(allowed)
