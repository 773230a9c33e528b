"""A private view of a stock model, and the packed forward pass over it."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from threading import Lock
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import GenerationConfig, PreTrainedConfig

from midsight.core.errors import ModelError
from midsight.core.model import Reading, Scaling
from midsight.engine import attention, cpu
from midsight.engine.loading import enough_memory
from midsight.engine.memory import Memory, Segment
from midsight.engine.threads import on_free_cores
from midsight.engine.tiles import Piece, Tile, by_context, split

_WEIGHTS_PER_TILE = 1 << 24  # bounds heads x rows x cells where attention is written out
_LEAST_ROOM = 256 << 20  # bytes of keys and values that any piece of work may hold
_STRUCTURE = (nn.Module, PreTrainedConfig, GenerationConfig, dict, list, set, partial, MethodType)


def view_of(model: Any, implementation: str) -> Any:
    """New modules and config around the same weights, so that `model` itself never changes."""
    # Quantised weights are plain attributes, and offloaded ones hang on accelerate's hooks.
    held = (v for m in model.modules() for v in vars(m).values() if not isinstance(v, _STRUCTURE))
    shared = {id(value): value for value in (*model.parameters(), *model.buffers(), *held)}
    view = copy.deepcopy(model, shared).eval()
    view.config._attn_implementation = implementation
    return view


def blocks_of(model: Any) -> nn.ModuleList:
    count = model.config.get_text_config().num_hidden_layers
    for module in model.get_decoder().modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return module
    raise ModelError(f"{type(model).__name__} has no list of {count} decoder blocks.")


def to_array(tensor: Tensor) -> np.ndarray:
    """A finite float32 array on the host."""
    array = tensor.float().cpu().numpy()
    if not np.isfinite(array).all():
        raise ModelError(
            "The model gave a non-finite number. Load it with dtype float32 or bfloat16; "
            "if that changes nothing, its weights are damaged."
        )
    return array


@dataclass
class Output:
    """What a pass gave for the rows asked for, in order."""

    logits: list[Tensor] = field(default_factory=list)  # each [rows, vocabulary]
    states: list[Tensor] = field(default_factory=list)  # each [layers, rows, hidden]
    readings: list[Reading] = field(default_factory=list)  # one for each segment that is read


class Network:
    """Runs tokens through a model. Passes from several threads take turns."""

    def __init__(self, model: Any, private: bool) -> None:
        attention.register()
        self.model = view_of(model, attention.NAME)
        self.config = self.model.config.get_text_config()
        self.device: torch.device = self.model.device
        self.dtype: torch.dtype = self.model.dtype
        self.layers: int = self.config.num_hidden_layers
        self.heads: int = self.config.num_attention_heads
        self.windows: list[int | None] = []
        """How far back each layer that called the attention function can see."""
        # On a processor, a small chunk keeps the activations in cache.
        self.chunk, self.tile = (512, 256) if self.device.type == "cpu" else (8192, 1024)
        self._never_fused = bool(getattr(self.config, "attn_logit_softcapping", None)) or any(
            hasattr(module, "sinks") for module in self.model.modules()
        )
        self.room = self.chunk
        """The cells that a workspace may hold. The first whole pass shows what one costs."""
        self._room_bytes = max(_LEAST_ROOM, sum(p.nbytes for p in model.parameters()) // 4)
        self._lock = Lock()
        cpu.speed_up(self.model, private=private)
        for block in blocks_of(self.model):
            block.register_forward_hook(attention.keep_states)
            for module in block.children():
                if hasattr(module, "is_causal"):
                    module.register_forward_pre_hook(attention.scale_channel, with_kwargs=True)

    @torch.inference_mode()
    def forward(
        self,
        memory: Memory,
        segments: Sequence[Segment],
        *,
        depth: int | None = None,
        keep: Sequence[int] | None = None,
        logits: bool = True,
        states: bool = False,
        scaling: Scaling | None = None,
    ) -> Output:
        """Run the newest cells of `memory`, which `segments` own in order.

        `keep[i]` counts the final rows of segment i whose logits or states are wanted. A chunk with
        no such row stops at the attention of layer `depth`.
        """
        wanted = np.zeros(len(memory), bool)
        for segment, count in zip(segments, keep or [0] * len(segments), strict=True):
            wanted[segment.cells[len(segment.cells) - count :]] = True
        output = Output()
        readings: dict[Tile, list[tuple[Tensor, Tensor]]] = {}
        for pieces in split(
            [Piece(segment, 0, len(segment.ids)) for segment in segments], self.chunk
        ):
            own = np.concatenate([piece.own for piece in pieces])
            rows = np.flatnonzero(wanted[own])  # an array indexes a tensor on any device
            state = attention.Pass(
                memory,
                [Tile(group, memory.positions) for group in self._groups(pieces)],
                last_layer=None if len(rows) else (depth or self.layers) - 1,
                scaling=scaling,
                state_rows=rows if states and len(rows) else None,
                readings=readings,
            )
            ids = np.concatenate([piece.segment.ids[piece.start : piece.stop] for piece in pieces])
            result = self._call(state, ids, memory.positions[own], rows if logits else rows[:1])
            if result is not None:
                if not self.windows:
                    self.room = self._room_bytes // max(1, memory.cell_bytes)
                self.windows = state.windows
                if logits:
                    output.logits.append(result.logits[0])
                if states:
                    output.states.append(torch.stack([s.to(self.device) for s in state.states]))
        output.readings = self._gather(readings)
        return output

    def _groups(self, pieces: Sequence[Piece]) -> Iterator[list[Piece]]:
        """The pieces of each tile. On a GPU a long plain piece stands alone and needs no mask."""

        if self.device.type == "cpu":
            for group in split(pieces, self._rows(pieces)):
                yield from by_context(group)
            return

        def is_alone(piece: Piece) -> bool:
            plain = not (piece.segment.spans or piece.segment.scaled or self._never_fused)
            return plain and self.device.type == "cuda" and len(piece) >= self.tile // 4

        for alone, same in groupby(pieces, is_alone):
            group = list(same)
            if not alone:
                yield from split(group, self._rows(group))
            for piece in group if alone else ():
                yield from split([piece], self.tile if any(self.windows) else self.chunk)

    def _rows(self, pieces: Sequence[Piece]) -> int:
        if not self._never_fused and not any(piece.segment.spans for piece in pieces):
            return self.tile
        cells = max(len(piece.segment.cells) for piece in pieces)
        return max(8, min(self.tile, _WEIGHTS_PER_TILE // (self.heads * cells)))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).long().to(self.device)

    def _call(
        self, state: attention.Pass, ids: np.ndarray, positions: np.ndarray, rows: np.ndarray
    ) -> Any:
        tokens = self._tensor(ids)[None]
        reset = attention.current.set(state)
        try:
            with self._lock, on_free_cores(), enough_memory(), suppress(attention.Stop):
                return self.model(
                    input_ids=tokens,
                    position_ids=self._tensor(positions)[None],
                    # Without a mask, transformers searches the positions for packed sequences.
                    attention_mask=torch.ones_like(tokens),
                    use_cache=False,
                    logits_to_keep=rows,
                )
            return None
        finally:
            attention.current.reset(reset)

    def _gather(self, tiles: dict[Tile, list[tuple[Tensor, Tensor]]]) -> list[Reading]:
        """Join the pieces of each segment that was read."""
        found: dict[int, tuple[list[np.ndarray], np.ndarray]] = {}
        for tile, layers in tiles.items():
            mass, tokens = (
                to_array(torch.stack([part.to(self.device) for part in parts]))
                for parts in zip(*layers, strict=True)
            )
            by_piece = np.split(mass, np.cumsum(tile.lengths)[:-1], axis=2)
            for number, (piece, places) in enumerate(zip(tile.pieces, tile.places, strict=True)):
                segment = piece.segment
                empty = np.zeros((len(layers), len(segment.cells)), np.float32)
                masses, total = found.setdefault(id(segment), ([], empty))
                masses.append(by_piece[number][..., : len(segment.spans)])
                total[:, : len(places)] += tokens[:, number, places] / len(segment.ids)
        return [Reading(np.concatenate(masses, 2), total) for masses, total in found.values()]
