"""Read attention in a stock pass, from the very arguments that torch's fused kernel is given.

Whatever the model did to its keys or its mask (chunks, a sparse choice, a bias) is then included.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from midsight.core.errors import ModelError
from midsight.core.model import Query, Reading
from midsight.engine.network import to_array

_ROWS = 32  # bounds heads x rows x tokens


class Recorder(TorchFunctionMode):
    """Inside its `with` block, keeps what the rows of `query` attend to, on this thread alone."""

    def __init__(self, query: Query, depth: int) -> None:
        super().__init__()
        self._query, self._depth, self._layer = query, depth, 0
        self.layers: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        """By layer: [heads, rows, spans] and [tokens], as in a `Reading`."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is scaled_dot_product_attention:
            self._keep(*args, **kwargs or {})
        return func(*args, **kwargs or {})

    def leave_block(self, layer: int, _: Tensor) -> None:
        self._layer = layer + 1

    def reading(self) -> Reading:
        masses, tokens = zip(*self.layers.values(), strict=True)
        reading = Reading(
            np.zeros((self._depth, *masses[0].shape), np.float32),
            np.zeros((self._depth, *tokens[0].shape), np.float32),
        )
        reading.mass[list(self.layers)], reading.tokens[list(self.layers)] = masses, tokens
        return reading

    def _keep(
        self,
        query: Tensor,  # [1, heads, tokens, width]
        key: Tensor,  # [1, kv heads, tokens, width]
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> None:
        (first, length), (_, heads, _, width) = self._query.rows, query.shape
        if self._layer in self.layers or {query.shape[2], key.shape[2]} != {length}:
            raise ModelError("The model's attention is not one map of tokens on tokens per layer.")
        keys, columns = key[0].float().mT, torch.arange(length, device=key.device)
        labels = torch.full_like(columns, len(self._query.spans))
        for number, (start, stop) in enumerate(self._query.spans):
            labels[start:stop] = number
        masses, total = [], keys.new_zeros(length)
        for rows in columns[first:].split(_ROWS):
            stacked = query[0, :, rows].float().reshape(len(keys), -1, width)
            logits = (stacked @ keys).view(heads, len(rows), length) * (scale or width**-0.5)
            if is_causal:
                logits.masked_fill_(columns > rows[:, None], -torch.inf)
            if attn_mask is not None:
                mask = attn_mask.expand(1, heads, length, length)[0, :, rows]
                logits += torch.where(mask, 0, -torch.inf) if mask.dtype == torch.bool else mask
            weights = logits.softmax(-1)
            empty = weights.new_zeros(heads, len(rows), len(self._query.spans) + 1)
            masses.append(empty.index_add_(2, labels, weights)[..., :-1])
            total += weights.mean(0).sum(0)
        self.layers[self._layer] = (
            to_array(torch.cat(masses, 1)),
            to_array(total) / (length - first),
        )
