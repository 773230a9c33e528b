"""Attention on a GPU, on kernels that hold no weights and seldom plan for a new shape."""

import torch
from torch import Tensor
from torch.backends import cuda
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

# On Hopper, cuDNN is 1.7 times as fast as flash, but takes 40 ms or more to plan each new shape.
# So it gets only large tiles, and in multiples of these rows and keys.
_LARGE, _ROWS, _KEYS = 1 << 25, 512, 2048
_FEW_ROWS = 256  # too few for the masked kernel, which divides only the rows among the cores
_LOWER_RIGHT = 2

aten = torch.ops.aten
type Part = tuple[Tensor, Tensor]
"""Attention over some of the keys, and the logarithm of each row's total weight on them."""


def causal(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor | None:
    """[heads, rows, width] for rows that are the last of the keys, if a kernel needs no mask."""
    heads, rows, width = query.shape
    if width % 8:
        return None
    given = cuda.SDPAParams(query[None], key[None], value[None], None, 0.0, False, True)
    if cuda.can_use_flash_attention(given):
        large = rows >= _ROWS and rows * key.shape[1] >= _LARGE
        hopper = torch.cuda.get_device_capability(query.device) >= (9, 0)
        if large and hopper and cuda.can_use_cudnn_attention(given):
            return _in_parts(query, key, value, scale)
        return _flash(query, key, value, scale, is_causal=True)[0]
    # This kernel cannot share keys among heads, so each key head is a batch of its own.
    grouped = query.view(len(key), -1, rows, width)
    parts = [
        grouped,
        *(part[:, None].expand(-1, heads // len(key), -1, -1) for part in (key, value)),
    ]
    if rows == 1 or not cuda.can_use_efficient_attention(
        cuda.SDPAParams(parts[0], parts[1], parts[2], None, 0.0, False, False)
    ):
        return None
    output: Tensor = aten._efficient_attention_forward(
        *(part.transpose(1, 2) for part in parts), *[None] * 5, 0.0, _LOWER_RIGHT, scale=scale
    )[0]
    return output.transpose(1, 2).reshape(heads, rows, -1)


def masked(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    if query.shape[2] <= _FEW_ROWS:
        logits = torch.bmm(query[0], key[0].mT, out_dtype=torch.float32).mul_(scale)
        return (logits if mask is None else logits.add_(mask)).softmax(-1).to(value.dtype) @ value
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        return scaled_dot_product_attention(query, key, value, mask, scale=scale)


def _in_parts(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """The rows' own keys, the round number of first keys and those between, each on its kernel."""
    rows = query.shape[1]
    own = key.shape[1] - rows
    first = own - own % _KEYS

    def padded(part: Tensor) -> Tensor:
        return pad(part, (0, 0, 0, -rows % _ROWS))

    def cudnn(keys: Tensor, values: Tensor, is_causal: bool) -> Part:
        tensors = (part.contiguous()[None] for part in (whole, keys, values))  # strides are planned
        output, total = aten._scaled_dot_product_cudnn_attention(
            *tensors, None, True, is_causal=is_causal, scale=scale
        )[:2]
        return output[0, :, :rows], total.view(len(query), -1)[:, :rows]

    whole = padded(query).contiguous()
    output, total = cudnn(padded(key[:, own:]), padded(value[:, own:]), is_causal=True)
    others = [cudnn(key[:, :first], value[:, :first], is_causal=False)] if first else []
    if own > first:
        others.append(_flash(query, key[:, first:own], value[:, first:own], scale, is_causal=False))
    for other, other_total in others:
        output.lerp_(other, (other_total - total).sigmoid().to(output.dtype)[..., None])
        total = total.logaddexp(other_total)
    return output


def _flash(query: Tensor, key: Tensor, value: Tensor, scale: float, is_causal: bool) -> Part:
    output, total = aten._scaled_dot_product_flash_attention(
        query[None], key[None], value[None], is_causal=is_causal, scale=scale
    )[:2]
    return output[0], total[0]
