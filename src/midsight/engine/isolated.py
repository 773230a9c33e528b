"""Documents encoded alone behind one prefix, on the same positions. Only a suffix sees them all."""

from collections.abc import Sequence
from threading import Lock

import numpy as np
from cachetools import LRUCache

from midsight.core.model import Reading
from midsight.engine.memory import Block, Memory, Run
from midsight.engine.network import Network
from midsight.engine.workspace import check_window

Ids = tuple[int, ...]


class IsolatedDocuments:
    """Reads attention over isolated documents, and caches their keys up to `max_bytes`."""

    def __init__(self, network: Network, window: int | None, max_bytes: int) -> None:
        self._network = network
        self._window = window
        self._cache: LRUCache[tuple[int, Ids, Ids], Block] = LRUCache(
            max_bytes, getsizeof=lambda block: block.nbytes
        )
        self._lock = Lock()

    @property
    def cached_bytes(self) -> int:
        return int(self._cache.currsize)

    def clear(self) -> None:
        with self._lock:
            self._cache.clear()

    def read(
        self, prefix: Ids, documents: Sequence[Ids], suffixes: Sequence[Ids], depth: int
    ) -> list[Reading]:
        """The attention of every row of each suffix on each document, in the first `depth` layers.

        Copies of a document are read as one, and all are laid out in sorted order, so neither
        order nor repetition can change a single bit.
        """
        distinct = sorted(set(documents))
        position = len(prefix) + max(map(len, distinct))
        check_window(position + max(map(len, suffixes)), self._window)
        head = self._blocks([], (), [prefix], depth)
        memory = Memory(head + self._blocks(head, prefix, distinct, depth))
        stops = (len(prefix) + np.cumsum([len(ids) for ids in distinct])).tolist()
        spans = [(stop - len(ids), stop) for ids, stop in zip(distinct, stops, strict=True)]
        context = np.arange(len(memory))
        runs = [
            Run(np.array(ids), memory.extend(context, len(ids), position), spans, read=True)
            for ids in suffixes
        ]
        place = {ids: number for number, ids in enumerate(distinct)}
        order = [place[ids] for ids in documents]
        readings = self._network.forward(memory, runs, depth=depth).readings
        return [Reading(reading.mass[..., order], reading.tokens) for reading in readings]

    def _blocks(
        self, head: list[Block], prefix: Ids, texts: Sequence[Ids], depth: int
    ) -> list[Block]:
        with self._lock:
            found = {ids: self._cache.get((depth, prefix, ids)) for ids in texts}
        blocks = {ids: block for ids, block in found.items() if block is not None}
        missing = [ids for ids in texts if ids not in blocks]
        ends = np.cumsum([len(ids) for ids in missing]) // (8 * self._network.chunk)
        for group in np.unique(ends):  # a few chunks at a time bounds the full-precision keys
            batch = [missing[number] for number in np.flatnonzero(ends == group)]
            memory = Memory(head)
            context = np.arange(len(memory))
            runs = [Run(np.array(ids), memory.extend(context, len(ids))) for ids in batch]
            self._network.forward(memory, runs, depth=depth)
            frozen = memory.freeze([len(ids) for ids in batch], len(prefix))
            blocks.update(zip(batch, frozen, strict=True))
        with self._lock:
            for ids in missing:
                if blocks[ids].nbytes <= self._cache.maxsize:
                    self._cache[depth, prefix, ids] = blocks[ids]
        return [blocks[ids] for ids in texts]
