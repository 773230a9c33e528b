"""Where units are worked, and the loop that keeps a bounded number of them in flight."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from threading import Event
from typing import Any

from midsight.core.cancel import cancellable, raise_if_cancelled
from midsight.reader import Reader
from midsight.runs.store import Result, Store
from midsight.runs.study import Task

_SCORING_AT_ONCE = 4
_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Lane:
    """`submit(unit, earlier)` starts a unit; `width()` is how many may be in flight now."""

    submit: Callable[[Any, Any], Future[Result]]
    width: Callable[[], int]


def units_at_once(reader: Reader, processes: int = 1) -> int:
    """For each of `processes`. A local model is kept busy by one unit; an endpoint needs many."""
    if (concurrency := reader.concurrency) is None:
        return 1
    # A unit may have one request left, and the next must be ready when that one ends.
    enough = int(2 * max(1, concurrency // processes))
    return min(enough, _SCORING_AT_ONCE) if reader.engine else enough  # each pass holds memory


@contextmanager
def _threads[T](work: Callable[..., T], width: int) -> Iterator[Callable[..., Future[T]]]:
    """Submits calls of `work`. On leaving, they stop within a layer or a fifth of a second."""
    stop, pool = Event(), ThreadPoolExecutor(width, "midsight-unit")

    def stoppable(*arguments: Any) -> T:
        with cancellable(stop):
            return work(*arguments)

    try:
        yield partial(pool.submit, stoppable)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def own_lane(task: Task, reader: Reader, width: int) -> Iterator[Lane]:
    """Threads of this process."""
    with _threads(partial(task.run, reader), width) as submit:
        yield Lane(submit, lambda: width)


def inline_lane(task: Task, reader: Reader) -> Lane:
    """The calling thread. Another would start a second team of OpenMP threads, and with more of
    them than cores they sleep between operations, which costs a local model a third of its speed.
    """

    def submit(unit: Any, earlier: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(task.run(reader, unit, earlier))
        return future

    return Lane(submit, lambda: 1)


def in_order[T](
    work: Callable[[Any], T], items: Sequence[Any], width: int
) -> Generator[T, None, None]:
    """`work(item)` for each item, `width` at a time. One at a time runs in the calling thread."""
    if width == 1:
        yield from map(work, items)
        return
    with _threads(work, width) as submit:
        for future in [submit(item) for item in items]:
            yield future.result()


def drive(
    lanes: Sequence[Lane],
    units: Mapping[int, Any],
    store: Store,
    done: int,
    report: Callable[[int], None],
) -> None:
    """Work `units`, counting on from `done`. Whatever ends the loop, those that ended are saved."""
    waiting, counts = list(units)[::-1], count(done + 1)
    flying: dict[Future[Result], tuple[int, Lane]] = {}

    def save_finished() -> None:
        """No future outlives this: Dask would work a saved unit again if its worker died."""
        for future in wait(flying, _POLL_SECONDS, FIRST_COMPLETED).done:
            store.put(flying[future][0], future.result())
            del flying[future]
            report(next(counts))

    try:
        while waiting or flying:
            raise_if_cancelled()
            for lane in lanes:
                room = lane.width() - sum(taken is lane for _, taken in flying.values())
                for _ in range(min(room, len(waiting))):
                    number = waiting.pop()
                    flying[lane.submit(units[number], store.data(number))] = number, lane
            save_finished()
    finally:
        for future, (number, _) in flying.items():
            if not future.done():
                future.cancel()
            elif not future.cancelled() and future.exception() is None:
                store.put(number, future.result())
