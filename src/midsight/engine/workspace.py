"""Work on token sequences that share prefixes. Each distinct prefix is computed once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from midsight.core.errors import PromptTooLong
from midsight.core.model import Query, Reading, Scaling
from midsight.engine.memory import Memory, Run
from midsight.engine.network import Network, Output, to_array


def check_window(length: int, window: int | None, new_tokens: int = 0) -> None:
    if window is not None and length + new_tokens > window:
        reply = f" plus {new_tokens:,} for the reply" if new_tokens else ""
        raise PromptTooLong(
            f"The prompt is too long: {length:,} tokens{reply}, and the model's window is "
            f"{window:,}. Use fewer or shorter documents, or a model with a longer window."
        )


class Workspace:
    """The keys of the prompts of one piece of work. Use it from one thread, then drop it.

    Only rows computed without an edit, through every layer, are offered for reuse.
    """

    def __init__(self, network: Network, window: int | None, scaling: Scaling | None) -> None:
        self.network = network
        self.window = window
        self.scaling = scaling
        self.memory = Memory()
        self._known: list[tuple[np.ndarray, np.ndarray]] = []  # ids and cells

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Forget what is computed inside the block, so that memory stays linear in length."""
        size, known = len(self.memory), len(self._known)
        try:
            yield
        finally:
            self.memory.truncate(size)
            del self._known[known:]

    def prefill(self, sequences: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """The cells of each sequence, computing only the tokens that no other has."""
        runs, result = [], []
        for sequence in sequences:
            ids, cells = np.asarray(sequence, np.int64), np.arange(0)
            for known_ids, known_cells in self._known:
                size = min(len(ids), len(known_ids))
                differ = np.flatnonzero(ids[:size] != known_ids[:size])
                shared = differ[0] if len(differ) else size
                if shared > len(cells):
                    cells = known_cells[:shared]
            new = ids[len(cells) :]
            if len(new):
                cells = self.memory.extend(cells, len(new))
                runs.append(Run(new, cells))
                self._known.append((ids, cells))
            result.append(cells)
        self.network.forward(self.memory, runs, scaling=self.scaling)
        return result

    def read(self, queries: Sequence[Query]) -> list[Reading]:
        """The attention of each query's rows."""
        for query in queries:
            check_window(len(query.ids), self.window)
        contexts = self.prefill([query.ids[: query.rows[0]] for query in queries])
        with self.scratch():
            runs = [
                self._run(c, q.ids[: q.rows[1]]) for c, q in zip(contexts, queries, strict=True)
            ]
            for run, query in zip(runs, queries, strict=True):
                run.spans, run.read = query.spans, True
            return self.network.forward(self.memory, runs, scaling=self.scaling).readings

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
        logits = torch.cat(self._finish(sequences, counts, states=False).logits)
        result = []
        for rows, target in zip(logits.split(counts), targets, strict=True):
            chosen = torch.tensor(target, device=rows.device)
            found = rows.float().log_softmax(-1).gather(1, chosen.view(len(rows), -1))
            result.append(to_array(found.view_as(chosen)))
        return result

    def states(self, ids: Sequence[int]) -> np.ndarray:
        """[layers, tokens, hidden]: every block's output at every token, before the final norm."""
        return to_array(torch.cat(self._finish([ids], [len(ids)], states=True).states, 1))

    def _finish(
        self, sequences: Sequence[Sequence[int]], counts: Sequence[int], *, states: bool
    ) -> Output:
        for ids in sequences:
            check_window(len(ids), self.window)
        contexts = self.prefill(
            [ids[:-count] for ids, count in zip(sequences, counts, strict=True)]
        )
        with self.scratch():
            runs = [self._run(cells, ids) for cells, ids in zip(contexts, sequences, strict=True)]
            return self.network.forward(
                self.memory,
                runs,
                keep=counts,
                logits=not states,
                states=states,
                scaling=self.scaling,
            )

    def _run(self, context: np.ndarray, ids: Sequence[int]) -> Run:
        """A run for the part of `ids` that follows `context`."""
        new = np.asarray(ids[len(context) :], np.int64)
        return Run(new, self.memory.extend(context, len(new)), scaled=self.scaling is not None)
