"""The bounded line of requests in front of the model."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from fastapi import HTTPException

from midsight.integrations.threads import in_thread


class Queue:
    """Holds at most `size` requests, and runs `workers` of them at a time, oldest first.

    Use it from the event loop only.
    """

    def __init__(self, size: int, workers: int) -> None:
        self.in_hand = 0
        self._size = size
        self._pool = ThreadPoolExecutor(workers, "midsight-model")
        # Requests wait here and not in the pool, which would keep the bodies of abandoned ones.
        self._turn = asyncio.Semaphore(workers)
        self._last_seconds = 0.0

    def refuse_if_full(self) -> None:
        if self.in_hand >= self._size:
            wait = max(1, math.ceil(self._last_seconds))
            raise HTTPException(
                429,
                f"The server has {self._size} requests in hand. Try again in {wait} s, "
                "or start it with a larger --max-queue.",
                {"Retry-After": str(wait)},
            )

    @contextmanager
    def place(self) -> Iterator[None]:
        self.refuse_if_full()
        self.in_hand += 1
        try:
            yield
        finally:
            self.in_hand -= 1

    async def run[T](self, work: Callable[[], T]) -> T:
        async with self._turn:
            start = time.monotonic()
            result = await in_thread(work, self._pool)
            self._last_seconds = time.monotonic() - start
            return result
