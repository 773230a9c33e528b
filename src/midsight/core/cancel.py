"""Stop model work from another thread. The engine checks once per layer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

from midsight.core.errors import Cancelled

_event: ContextVar[Event | None] = ContextVar("midsight_cancel", default=None)


@contextmanager
def cancellable(event: Event) -> Iterator[None]:
    """Model work done by this thread inside the block raises `Cancelled` once `event` is set."""
    token = _event.set(event)
    try:
        yield
    finally:
        _event.reset(token)


def raise_if_cancelled() -> None:
    event = _event.get()
    if event is not None and event.is_set():
        raise Cancelled("The work was cancelled.")
