"""What a model's config says of its design: its window, and the kinds of its layers."""

from typing import Any

_PLAIN = {"full_attention", "sliding_attention", "attention"}
_LENGTHS = ("max_position_embeddings", "max_seq_len", "max_target_positions")


def text_config(config: Any) -> Any:
    """The part of a config that describes the language model."""
    return config.get_text_config(decoder=True if config.sub_configs else None)


def other_layers(config: Any) -> list[str]:
    """The kinds of layer in which tokens meet by other means than full or sliding attention."""
    return sorted(set(getattr(config, "layer_types", None) or ()) - _PLAIN)


def can_cut(config: Any) -> bool:
    """Whether the first layers load, and compute the same, without the others.

    Gemma 3n and Gemma 4 size an embedding by their depth, and share keys from the last layer back.
    """
    tied = ("hidden_size_per_layer_input", "num_kv_shared_layers")
    if any(getattr(config, name, None) for name in tied) or other_layers(config):
        return False
    return hasattr(config, "num_hidden_layers") and not config.is_encoder_decoder


def local_window(config: Any, layer: int) -> int | None:
    """The longest prompt whose last row sees it all in this layer, if there is a limit."""
    kinds = getattr(config, "layer_types", None)
    name = {"sliding_attention": "sliding_window", "chunked_attention": "attention_chunk_size"}
    return getattr(config, name[kinds[layer]], None) if kinds and kinds[layer] in name else None


def window(config: Any, shares_prefixes: bool) -> int | None:
    """How many positions may be used."""
    rope = getattr(config, "rope_parameters", None) or {}
    rope = rope.get("full_attention") or rope  # some families have one set for each kind of layer
    if rope.get("rope_type") == "longrope" and shares_prefixes:
        # Past this length every key is rotated differently, so no prefix could be shared.
        return int(rope["original_max_position_embeddings"])
    stated = next((n for name in _LENGTHS if (n := getattr(config, name, None) or 0) > 0), None)
    if rope.get("rope_type") == "yarn" and rope.get("factor"):
        # Transformers stretches by the factor, whatever max_position_embeddings says.
        return max(stated or 0, int(rope["factor"] * rope["original_max_position_embeddings"]))
    return stated
