"""Attention on a GPU, on kernels that hold no weights and plan nothing for a new shape."""

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention


def causal(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """[heads, rows, width] for rows that are the last of the keys. No mask is made."""
    grouped = query.unflatten(0, (len(key), -1))
    key, value = (part[:, None].expand(-1, grouped.shape[1], -1, -1) for part in (key, value))
    behind = causal_lower_right(query.shape[1], key.shape[2])
    return scaled_dot_product_attention(grouped, key, value, behind, scale=scale).flatten(0, 1)


def masked(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        return scaled_dot_product_attention(query, key, value, mask, scale=scale)
