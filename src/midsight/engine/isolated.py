"""Documents encoded alone behind one prefix, on the same positions. Only a suffix sees them all."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

import numpy as np

from midsight.core.model import Reading
from midsight.core.prompt import Span
from midsight.engine.memory import Block, Memory, Segment
from midsight.engine.network import Network
from midsight.engine.workspace import check_window

Ids = tuple[int, ...]


class IsolatedDocuments:
    """Reads attention over isolated documents, and caches their keys up to `max_bytes`."""

    def __init__(self, network: Network, window: int | None, max_bytes: int) -> None:
        self._network = network
        self.window = window
        self.layers = network.layers
        self._max_bytes = max_bytes
        self.cached_bytes = 0
        self._cache: OrderedDict[tuple[Ids, Ids], Block] = OrderedDict()  # last used last
        self._lock = Lock()

    def clear(self) -> None:
        with self._lock:
            self._cache.clear()
            self.cached_bytes = 0

    def read(
        self,
        prefix: Ids,
        documents: Sequence[Ids],
        suffixes: Sequence[Ids],
        depth: int,
        whole: bool = False,
    ) -> list[Reading]:
        """The attention of every row of each suffix on each document, in the first `depth` layers.

        Copies of a document are read as one, and all are laid out in sorted order, so neither
        order nor repetition can change a single bit. `whole` keeps their keys in every layer.
        """
        distinct = sorted(set(documents))
        position = len(prefix) + max(map(len, distinct))
        check_window(position + max(map(len, suffixes)), self.window)
        memory, spans = self.lay_out(prefix, distinct, self.layers if whole else depth)
        context = np.arange(len(memory))
        segments = [
            Segment(np.array(ids), memory.extend(context, len(ids), position), spans, read=True)
            for ids in suffixes
        ]
        place = {ids: number for number, ids in enumerate(distinct)}
        order = [place[ids] for ids in documents]
        readings = self._network.forward(memory, segments, depth=depth).readings
        return [Reading(reading.mass[..., order], reading.tokens) for reading in readings]

    def lay_out(
        self, prefix: Ids, documents: Sequence[Ids], depth: int, *, lasting: bool = False
    ) -> tuple[Memory, list[Span]]:
        """The keys of the prefix and then of each document, and the documents' cells."""
        head = self._blocks([], (), [prefix], depth) if prefix else []
        blocks = head + self._blocks(head, prefix, documents, depth)
        stops = (len(prefix) + np.cumsum([len(ids) for ids in documents])).tolist()
        spans = [(stop - len(ids), stop) for ids, stop in zip(documents, stops, strict=True)]
        return Memory(blocks, lasting=lasting), spans

    def _blocks(
        self, head: list[Block], prefix: Ids, texts: Sequence[Ids], depth: int
    ) -> list[Block]:
        with self._lock:
            found = {ids: self._cache.get((prefix, ids)) for ids in texts}
        blocks = {ids: b for ids, b in found.items() if b and len(b.layers) >= depth}
        missing = [ids for ids in found if ids not in blocks]
        ends = np.cumsum([len(ids) for ids in missing]) // (8 * self._network.chunk)
        for group in np.unique(ends):  # a few chunks at a time bounds the full-precision keys
            batch = [missing[number] for number in np.flatnonzero(ends == group)]
            memory = Memory(head)
            context = np.arange(len(memory))
            segments = [Segment(np.array(ids), memory.extend(context, len(ids))) for ids in batch]
            self._network.forward(memory, segments, depth=depth)
            frozen = memory.freeze([len(ids) for ids in batch], len(prefix))
            blocks.update(zip(batch, frozen, strict=True))
        for ids, block in blocks.items():
            self._keep((prefix, ids), block)
        return [replace(blocks[ids], layers=blocks[ids].layers[:depth]) for ids in texts]

    def _keep(self, name: tuple[Ids, Ids], block: Block) -> None:
        if block.nbytes > self._max_bytes:
            return
        with self._lock:
            earlier = self._cache.pop(name, None)
            self._cache[name] = block
            self.cached_bytes += block.nbytes - (earlier.nbytes if earlier else 0)
            while self.cached_bytes > self._max_bytes:
                self.cached_bytes -= self._cache.popitem(last=False)[1].nbytes
