"""Hidden states under other RoPE settings, over the same weights. The engine is left as it was."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from midsight.engine import attention
from midsight.engine.engine import Engine
from midsight.engine.network import Network, blocks_of, view_of
from midsight.engine.workspace import Workspace

_KEPT = ("rope_theta", "partial_rotary_factor")


def rope_types(engine: Engine) -> list[str]:
    """The checkpoint's own kinds of RoPE, such as default or llama3. Empty if it has none."""
    if not _rotaries(engine.network.model):
        return []
    return sorted({group["rope_type"] for group in _groups(engine.network.config)})


def scaled_states(
    engine: Engine, ids: Sequence[int], kind: str, *, window: int, factor: float, layers: int
) -> np.ndarray:
    """[layers, tokens, hidden] from the first `layers` blocks, with no limit on the length.

    `kind` is linear, dynamic or yarn, set to stretch a training `window` by `factor`, or none for
    the checkpoint's own RoPE.
    """
    network = _cut(engine.network, layers)
    # Dynamic frequencies follow the whole length, so the pass cannot be split, and they outlive
    # the call, so each call gets new modules.
    network.chunk = len(ids)
    if kind != "none":
        _rescale(network.config, kind, window, factor)
    for parent, name in _rotaries(network.model):
        setattr(parent, name, type(getattr(parent, name))(network.config).to(network.device))
    return Workspace(network, None, None).states(ids)


def _cut(source: Network, layers: int) -> Network:
    network = copy.copy(source)
    network.model = view_of(source.model, attention.NAME)  # the engine's hooks are copied along
    network.config = network.model.config.get_text_config()
    del blocks_of(network.model)[layers:]
    network.layers = layers
    return network


def _rescale(config: Any, kind: str, window: int, factor: float) -> None:
    config.max_position_embeddings = window if kind == "dynamic" else round(window * factor)
    if hasattr(config, "original_max_position_embeddings"):  # it overrides the one below
        config.original_max_position_embeddings = window
    for group in _groups(config):
        kept = {key: group[key] for key in _KEPT if key in group}
        group.clear()
        group.update(kept, rope_type=kind, factor=factor, original_max_position_embeddings=window)


def _groups(config: Any) -> list[dict[str, Any]]:
    """One set of RoPE parameters, or one for each type of layer."""
    rope = getattr(config, "rope_parameters", None) or {}
    return [rope] if "rope_type" in rope else [g for g in rope.values() if isinstance(g, dict)]


def _rotaries(model: Any) -> list[tuple[nn.Module, str]]:
    return [
        (parent, name)
        for parent in model.get_decoder().modules()
        for name, child in parent.named_children()
        if type(child).__name__.endswith("RotaryEmbedding")
    ]
