"""A bounded number of requests at once, in the order in which they were asked for."""

from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from threading import Event, Lock, Thread
from typing import Any

from midsight.core.cancel import raise_if_cancelled

_POLL_SECONDS = 0.2


class Pool:
    """Unlike the standard pool's, its threads are daemons: an open request never delays an exit.

    They end when nothing waits, so there is nothing to close.
    """

    def __init__(self, size: int) -> None:
        self._spare = size
        self._waiting: deque[Callable[[], None]] = deque()
        self._lock = Lock()

    def map[T](self, work: Callable[[Any, Event], T], items: Sequence[Any]) -> list[T]:
        """`work(item, stop)` for each item, before those of any later call.

        The first error, or a cancellation, sets `stop` and is raised without waiting for the rest.
        """
        results: dict[int, T] = {}
        errors: list[BaseException] = []
        stop = Event()

        def run(number: int) -> None:
            try:
                if not stop.is_set():
                    results[number] = work(items[number], stop)
            except BaseException as error:
                errors.append(error)
            if errors or len(results) == len(items):
                stop.set()

        raise_if_cancelled()
        try:
            self._start([partial(copy_context().run, run, n) for n in range(len(items))])
            while items and not stop.wait(_POLL_SECONDS):
                raise_if_cancelled()
        finally:
            stop.set()
        if errors:
            raise errors[0]
        return [results[number] for number in range(len(items))]

    def _start(self, jobs: Sequence[Callable[[], None]]) -> None:
        with self._lock:
            self._waiting.extend(jobs)
            for _ in range(min(self._spare, len(jobs))):
                Thread(target=self._serve, name="midsight-request", daemon=True).start()
                self._spare -= 1

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._spare += 1
                    return
                job = self._waiting.popleft()
            job()
