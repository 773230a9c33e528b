"""Model work from async code."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from threading import Event

from midsight.core.cancel import cancellable


async def in_thread[T](work: Callable[[], T], pool: Executor | None = None) -> T:
    """`work()` on another thread. Cancelling the caller stops the model at its next layer."""
    abandoned = Event()

    def run() -> T:
        with cancellable(abandoned):
            return work()

    try:
        return await asyncio.get_running_loop().run_in_executor(pool, run)
    finally:
        abandoned.set()
