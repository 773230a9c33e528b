"""Keep the garbage collector away from what a command needs until it exits."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting() -> Iterator[None]:
    """For loading a model or a ledger. Searching their objects for garbage, again and again and
    once more at exit, takes a third of a short command's time.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
