"""Keep the garbage collector away from what a command needs until it exits."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting() -> Iterator[None]:
    """For loading a model or a ledger, whose objects it would search again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        atexit.register(gc.unfreeze)  # or extension modules report their objects as leaks
        if collecting:
            gc.enable()
