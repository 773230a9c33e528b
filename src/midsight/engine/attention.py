"""The one attention function, and the forward pass that it serves.

Transformers sees a single packed sequence with no cache. The function keeps the keys itself and
decides which rows see which, so prefix sharing, isolated documents and batched decoding are all
the same thing: segments of new tokens behind cells that already exist.
"""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from midsight.core.cancel import raise_if_cancelled
from midsight.core.model import Scaling
from midsight.engine.cpu import working_dtype
from midsight.engine.memory import Memory
from midsight.engine.tiles import Tile

NAME = "midsight"


class Stop(Exception):
    """Leaves the model's forward pass once the rest of it is not needed."""


@dataclass(frozen=True)
class Window:
    """Stands in for a mask: how far back a layer sees, if there is a limit."""

    size: int | None


@dataclass
class Pass:
    """One forward pass: its rows, and what it collects."""

    memory: Memory
    tiles: Sequence[Tile]
    last_layer: int | None = None
    """Stop once this layer's keys are stored and its attention is read."""
    scaling: Scaling | None = None
    state_rows: np.ndarray | None = None
    states: list[Tensor] = field(default_factory=list)
    readings: dict[Tile, list[tuple[Tensor, Tensor]]] = field(default_factory=dict)
    windows: list[int | None] = field(default_factory=list)
    side_pass: bool = False
    scaled: tuple[Tensor, Tensor] | None = None


current: ContextVar[Pass] = ContextVar("midsight_pass")


def attend(
    module: nn.Module,
    query: Tensor,  # [1, heads, rows, width]
    key: Tensor,  # [1, kv heads, rows, width]
    value: Tensor,
    attention_mask: Window,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    raise_if_cancelled()
    state = current.get()
    if state.side_pass:
        state.scaled = query[0], key[0]
        raise Stop
    layer, window = len(state.windows), attention_mask.size
    state.windows.append(window)
    scaled, state.scaled = state.scaled, None
    parts = [key[0], value[0]] + ([scaled[1]] if scaled else [])
    cells = state.memory.write(layer, int(state.tiles[0].own[0]), parts)
    last = layer == state.last_layer
    scale = query.shape[3] ** -0.5 if scaling is None else scaling
    dtype, widths = working_dtype(query), [part.shape[2] for part in parts]
    outputs, stop = [], 0
    for tile in state.tiles:
        start, stop = stop, stop + len(tile.own)
        if last and not tile.read:
            continue
        rows, seen = query[0, :, start:stop], tile.select(cells)
        if dtype != query.dtype:
            rows, seen = rows.to(dtype), seen.to(dtype)
        keys, values, *other = seen.split_with_sizes(widths, 2)
        steered, rescaled = layer in tile.steered, scaled is not None and tile.scaled
        if not (tile.read or steered or rescaled) and softcap is None and s_aux is None:
            outputs.append(tile.fused(rows, keys, values, scale, window).transpose(0, 1))
            continue
        logits = tile.logits(rows, keys, scale)
        if scaled and rescaled:
            logits = tile.rescaled(logits, tile.logits(scaled[0][:, start:stop], other[0], scale))
        weights = tile.softmax(logits, window, softcap, s_aux)
        if steered:
            weights = tile.steer(weights, layer)
        if tile.read:
            by_piece = torch.stack([own.sum(0) for own in weights.mean(0).split(tile.lengths)])
            state.readings.setdefault(tile, []).append((tile.mass(weights), by_piece))
        if not last:
            mixed = weights.to(dtype).reshape(len(values), -1, weights.shape[2]) @ values
            outputs.append(mixed.view(len(rows), stop - start, -1).transpose(0, 1))
    if last:
        raise Stop
    return torch.cat(outputs).to(query.dtype)[None].contiguous(), None


def keep_states(block: nn.Module, arguments: Any, output: Any) -> None:
    """Forward hook on each block. Indexing copies, so the other rows are freed."""
    state = current.get()
    if state.state_rows is not None:
        hidden = output[0] if isinstance(output, tuple) else output
        state.states.append(hidden[0, state.state_rows])


def scale_channel(module: nn.Module, arguments: Any, options: dict[str, Any]) -> None:
    """Pre-hook on each attention module: get a second query and key from a scaled input."""
    state = current.get()
    if state.scaling is None or len(state.windows) not in state.scaling.layers:
        return
    hidden = (arguments[0] if arguments else options["hidden_states"]).clone()
    hidden[..., state.scaling.channel] *= state.scaling.factor
    rest = {name: given for name, given in options.items() if name != "hidden_states"}
    state.side_pass = True
    with suppress(Stop):
        module.forward(hidden, *arguments[1:], **rest)
    state.side_pass = False


def register() -> None:
    AttentionInterface.register(NAME, attend)
    AttentionMaskInterface.register(NAME, lambda local_size=None, **_: Window(local_size))
