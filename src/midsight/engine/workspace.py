"""Work on token sequences that share prefixes. Each distinct prefix is computed once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from midsight.core.errors import PromptTooLong
from midsight.core.model import Query, Reading, Scaling
from midsight.engine.loading import OutOfMemory
from midsight.engine.memory import Memory, Segment
from midsight.engine.network import Network, to_array


def check_window(length: int, window: int | None, new_tokens: int = 0) -> None:
    if window is not None and length + new_tokens > window:
        reply = f" plus {new_tokens:,} for the reply" if new_tokens else ""
        raise PromptTooLong(
            f"The prompt is too long: {length:,} tokens{reply}, and the model's window is "
            f"{window:,}. Use fewer or shorter documents, or a model with a longer window."
        )


def log_probabilities_of(logits: Tensor, target: Sequence[int | Sequence[int]]) -> np.ndarray:
    chosen = torch.tensor(target, device=logits.device)
    found = logits.float().log_softmax(-1).gather(1, chosen.view(len(logits), -1))
    return to_array(found.view_as(chosen))


def _shared(a: np.ndarray, b: np.ndarray) -> int:
    size = min(len(a), len(b))
    differ = np.flatnonzero(a[:size] != b[:size])
    return int(differ[0]) if len(differ) else size


class Workspace:
    """The keys of the prompts of one piece of work. Use it from one thread, then drop it.

    Only rows computed without an edit, through every layer, are offered for reuse.
    """

    def __init__(self, network: Network, window: int | None, scaling: Scaling | None) -> None:
        self.network = network
        self.window = window
        self.scaling = scaling
        self.memory = Memory()
        self.room = network.room
        """How many cells may be held. One sequence is held whatever its length."""
        self._known: list[tuple[np.ndarray, np.ndarray]] = []  # ids and cells

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Forget what is computed inside the block, so that memory stays linear in length."""
        size = len(self.memory)
        try:
            yield
        finally:
            self.memory.truncate(size)
            kept = ((ids, cells[cells < size]) for ids, cells in self._known)
            self._known = list(
                {int(c[-1]): (ids[: len(c)], c) for ids, c in kept if len(c)}.values()
            )

    def in_turns[T](
        self,
        prefixes: Sequence[Sequence[int]],
        work: Callable[[dict[int, np.ndarray]], Iterable[T]],
        growth: int = 0,
    ) -> Iterator[T]:
        """Give `work` the cells of as many prefixes as there is room for, by number, until all are
        done. Each may add `growth` cells. If the device runs out of memory, the rest go one by one.

        In sorted order each shares the most with the one before it, so that forgetting the others
        never makes a token be computed twice.
        """
        waiting = sorted(range(len(prefixes)), key=lambda number: list(prefixes[number]))
        while waiting:
            count = self._make_room([np.asarray(prefixes[n], np.int64) for n in waiting], growth)
            turn = sorted(waiting[:count])
            try:
                contexts = self.prefill([prefixes[number] for number in turn])
                with self.scratch():
                    yield from work(dict(zip(turn, contexts, strict=True)))
            except OutOfMemory:
                if not self.room:
                    raise
                self.memory, self._known, self.room = Memory(), [], 0
            else:
                del waiting[:count]

    def _make_room(self, prefixes: Sequence[np.ndarray], growth: int) -> int:
        """How many of the first `prefixes` fit, once what the first does not need is forgotten."""
        first, cells = prefixes[0], self._longest_known(prefixes[0])
        if len(cells) < len(first) and len(self.memory) + len(first) - len(cells) > self.room:
            self.memory.keep(cells)
            cells = np.arange(len(cells))
            self._known = [(first[: len(cells)], cells)]
        size = len(self.memory) + len(first) - len(cells)
        # Questions on one long context add little to it, and decode far faster together.
        limit, most = max(size, self.room), len(first) * 5 // 4 if self.room else 0
        for count, (before, ids) in enumerate(pairwise(prefixes), 1):
            size += len(ids) - max(_shared(before, ids), len(self._longest_known(ids)))
            if size > limit and size + (count + 1) * growth > most:
                return count
        return len(prefixes)

    def _longest_known(self, ids: np.ndarray) -> np.ndarray:
        found = (cells[: _shared(ids, known)] for known, cells in self._known)
        return max(found, key=len, default=np.arange(0))

    def prefill(self, sequences: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """The cells of each sequence, computing only the tokens that no other has."""
        segments, result = [], []
        for sequence in sequences:
            ids = np.asarray(sequence, np.int64)
            cells = self._longest_known(ids)
            new = ids[len(cells) :]
            if len(new):
                cells = self.memory.extend(cells, len(new))
                segments.append(Segment(new, cells))
                self._known.append((ids, cells))
            result.append(cells)
        self.network.forward(self.memory, segments, scaling=self.scaling)
        return result

    def read(self, queries: Sequence[Query]) -> list[Reading]:
        """The attention of each query's rows."""
        for query in queries:
            check_window(len(query.ids), self.window)

        def work(contexts: dict[int, np.ndarray]) -> Iterable[tuple[int, Reading]]:
            segments = [
                self._segment(c, queries[n].ids[: queries[n].rows[1]]) for n, c in contexts.items()
            ]
            for segment, number in zip(segments, contexts, strict=True):
                segment.spans, segment.read = queries[number].spans, True
            output = self.network.forward(self.memory, segments, scaling=self.scaling)
            return zip(contexts, output.readings, strict=True)

        found = dict(self.in_turns([query.ids[: query.rows[0]] for query in queries], work))
        return [found[number] for number in range(len(queries))]

    def log_probabilities(
        self,
        sequences: Sequence[Sequence[int]],
        targets: Sequence[Sequence[int] | Sequence[Sequence[int]]],
    ) -> list[np.ndarray]:
        """Log-probabilities of the tokens that follow the final rows of each sequence.

        `targets[i]` has one entry for each of the last `len(targets[i])` rows of sequence i: a
        token, or a list of tokens. The result has the same shape.
        """
        counts = [len(target) for target in targets]
        logits = self._finish(sequences, counts)
        return [log_probabilities_of(*pair) for pair in zip(logits, targets, strict=True)]

    def states(self, ids: Sequence[int]) -> np.ndarray:
        """[layers, tokens, hidden]: every block's output at every token, before the final norm."""
        return to_array(self._finish([ids], [len(ids)], states=True)[0])

    def _finish(
        self, sequences: Sequence[Sequence[int]], counts: Sequence[int], *, states: bool = False
    ) -> list[Tensor]:
        """The logits or the states of the last `counts[i]` rows of each sequence."""
        for ids in sequences:
            check_window(len(ids), self.window)

        def work(contexts: dict[int, np.ndarray]) -> Iterable[tuple[int, Tensor]]:
            segments = [
                self._segment(cells, sequences[number]) for number, cells in contexts.items()
            ]
            keep = [counts[number] for number in contexts]
            output = self.network.forward(
                self.memory,
                segments,
                keep=keep,
                logits=not states,
                states=states,
                scaling=self.scaling,
            )
            rows = torch.cat(output.states if states else output.logits, -2)
            return zip(contexts, rows.split(keep, -2), strict=True)

        prefixes = [ids[:-count] for ids, count in zip(sequences, counts, strict=True)]
        found = dict(self.in_turns(prefixes, work))
        return [found[number] for number in range(len(sequences))]

    def _segment(self, context: np.ndarray, ids: Sequence[int]) -> Segment:
        """A segment for the part of `ids` that follows `context`."""
        new = np.asarray(ids[len(context) :], np.int64)
        return Segment(new, self.memory.extend(context, len(new)), scaled=self.scaling is not None)
