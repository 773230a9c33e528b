"""The logit lens: what the model would say next if it ended at each layer."""

from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from midsight.engine.network import Network, blocks_of, to_array, view_of

_LOGITS_PER_PASS = 1 << 23


class Lens:
    """A view of the model with one block, whose output is replaced by the states given.

    What follows the blocks (the final norm, the head, any cap or scale on the logits) is then the
    model's own code, whatever its family.
    """

    def __init__(self, network: Network) -> None:
        self._model = view_of(network.model, "eager")
        self._device = network.device
        self._rows = max(1, _LOGITS_PER_PASS // network.config.vocab_size)
        self._states = torch.empty(0)
        self._lock = Lock()
        blocks = blocks_of(self._model)
        del blocks[1:]
        for module in blocks[0].modules():  # the engine's hooks belong to the engine's passes
            module._forward_hooks.clear()
            module._forward_pre_hooks.clear()
        blocks[0].register_forward_hook(self._replace)

    @torch.inference_mode()
    def read(self, states: np.ndarray, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities of `tokens` and their ranks from 1, each [prompts, layers, tokens].

        `states` [prompts, layers, hidden] are blocks' outputs. `tokens` is [prompts, tokens].
        """
        prompts, layers, _ = states.shape
        flat = torch.tensor(states).flatten(0, 1).split(self._rows)
        wanted = torch.tensor(tokens).repeat_interleave(layers, 0).split(self._rows)
        scores, ranks = [], []
        for rows, ids in zip(flat, wanted, strict=True):
            logits = self._logits(rows)
            chosen = logits.gather(1, ids.to(logits.device))
            scores.append(chosen - logits.logsumexp(1, keepdim=True))
            above = [torch.count_nonzero(logits > own[:, None], 1) for own in chosen.T]
            ranks.append(torch.stack(above, 1) + 1)
        score, rank = (to_array(torch.cat(p)).reshape(prompts, layers, -1) for p in (scores, ranks))
        return score, rank

    def _logits(self, rows: Tensor) -> Tensor:
        ids = torch.zeros(len(rows), 1, dtype=torch.long, device=self._device)
        with self._lock:
            self._states = rows[:, None]
            output = self._model(ids, attention_mask=torch.ones_like(ids), use_cache=False)
        logits: Tensor = output.logits[:, 0].float()
        return logits

    def _replace(self, block: nn.Module, arguments: Any, output: Any) -> Any:
        if isinstance(output, tuple):
            return self._states.to(output[0]), *output[1:]
        return self._states.to(output)


_lenses: WeakKeyDictionary[Network, Lens] = WeakKeyDictionary()


def lens_of(network: Network) -> Lens:
    """One lens for each model, kept as long as the model is."""
    if network not in _lenses:
        _lenses[network] = Lens(network)
    return _lenses[network]
