"""Where units are worked, and the loop that keeps a bounded number of them in flight."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Any

from midsight.cancel import cancellable, raise_if_cancelled
from midsight.reader import Reader
from midsight.runs.store import Result, Store
from midsight.runs.study import Task

_SCORING_AT_ONCE = 4
_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Lane:
    """`submit(unit, earlier)` starts a unit; `width()` is how many may be in flight now."""

    submit: Callable[[Any, dict[str, Any] | None], Future[Result]]
    width: Callable[[], int]


def units_at_once(reader: Reader, processes: int = 1) -> int:
    """For each of `processes`. A local model is kept busy by one unit; an endpoint needs many."""
    concurrency = getattr(reader.model, "concurrency", None)
    if concurrency is None:
        return 1
    # A unit may have one request left, and the next must be ready when that one ends.
    enough = int(2 * max(1, concurrency // processes))
    return min(enough, _SCORING_AT_ONCE) if reader.engine else enough  # each pass holds memory


@contextmanager
def own_lane(task: Task, reader: Reader, width: int) -> Iterator[Lane]:
    """Threads of this process. On leaving, they stop within a layer or a fifth of a second."""
    stop = Event()

    def work(unit: Any, earlier: dict[str, Any] | None) -> Result:
        with cancellable(stop):
            return task.run(reader, unit, earlier)

    with ThreadPoolExecutor(width, "midsight-unit") as pool:
        try:
            yield Lane(lambda unit, earlier: pool.submit(work, unit, earlier), lambda: width)
        finally:
            stop.set()


def drive(
    lanes: Sequence[Lane],
    units: Sequence[Any],
    numbers: Sequence[int],
    store: Store,
    saved: Callable[[], None],
) -> None:
    """Work the units with these `numbers`. Whatever ends the loop, those that ended are saved."""
    waiting = list(reversed(numbers))
    flying: dict[Future[Result], tuple[int, Lane]] = {}
    try:
        while waiting or flying:
            raise_if_cancelled()
            for lane in lanes:
                room = lane.width() - sum(taken is lane for _, taken in flying.values())
                for _ in range(min(room, len(waiting))):
                    number = waiting.pop()
                    flying[lane.submit(units[number], store.data(number))] = number, lane
            for future in wait(flying, _POLL_SECONDS, FIRST_COMPLETED).done:
                store.put(flying[future][0], future.result())
                del flying[future]
                saved()
    finally:
        for future, (number, _) in flying.items():
            if not future.done():
                future.cancel()
            elif not future.cancelled() and future.exception() is None:
                store.put(number, future.result())
