"""Matrix products at the processor's best rate."""

import os
from collections.abc import Callable
from functools import cache
from typing import cast

import torch
from torch import Tensor, nn

_PACKED_BYTES = 3 << 30
_KEYS = 1024
# Below the first key's logit. Weights under exp(-87) vanish, which beside this total is nothing.
_FAR_BELOW, _LEAST_TOTAL = 55.0, 1e-27


@cache
def fast_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 natively. Emulated, it is slower than float32."""
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def working_dtype(tensor: Tensor) -> torch.dtype:
    """The dtype to multiply `tensor` in. Emulation widens to float32 too, only more slowly."""
    if tensor.is_cpu and tensor.dtype == torch.bfloat16 and not fast_bfloat16():
        return torch.float32
    return tensor.dtype


@cache
def has_onednn() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2"))


@cache
def slow_blas() -> bool:
    """Torch's own products run on MKL, which is slow on AMD processors."""
    return has_onednn() and bool(torch.cpu.get_capabilities().get("sse4a"))


@cache
def slow_attention() -> bool:
    """MKL leaves AMD's AVX-512 unused. Without that, its fused kernel is as fast as any."""
    return slow_blas() and bool(torch.cpu.get_capabilities().get("avx512_f"))


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none") -> Tensor:
    """`rows @ weight.T + bias` on oneDNN, with the activation `then` in the same pass."""
    output: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, then, [], "")
    return output


def attention(query: Tensor, key: Tensor, value: Tensor, seen: Tensor) -> Tensor | None:
    """Attention of [kv heads, rows, width], a head and a block of keys at a time, to stay in cache.

    `query` is scaled. `seen` is 1 or 0 for the last columns; every row sees those before them.

    A softmax costs as much as both products. But far below zero the sigmoid, which oneDNN applies
    for little, equals exp to the last bit. So each row's logits are lowered to there, by a further
    column of the query. If a row's total shows that they missed, the result is None.
    """
    lowering = -(query * key[:, :1]).sum(-1, keepdim=True) - _FAR_BELOW
    query = torch.cat([query, lowering, torch.zeros_like(lowering)], -1)  # of an even width
    mixed = query.new_zeros(*query.shape[:2], value.shape[2], dtype=torch.float32)
    total, open_keys = torch.zeros_like(mixed[..., :1]), key.shape[1] - seen.shape[1]
    for start in range(0, key.shape[1], _KEYS):
        block = slice(start, start + _KEYS)
        keys = nn.functional.pad(key[:, block], (0, 2), value=1.0)
        values = value[:, block].mT.contiguous()
        mask = seen[:, max(0, start - open_keys) : max(0, block.stop - open_keys)]
        for head, rows in enumerate(query):
            weights = product(rows, keys[head], then="sigmoid")
            weights[:, weights.shape[1] - mask.shape[1] :].mul_(mask)
            total[head].add_(weights.sum(-1, keepdim=True))
            mixed[head].add_(product(weights, values[head]))
    least, most = total.aminmax()
    exact = least > _LEAST_TOTAL and most < torch.finfo(query.dtype).eps / 4
    return mixed.div_(total).to(query.dtype) if exact else None


def behind_open_keys(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float
) -> Tensor:
    """Fused attention of [kv heads, rows, width], with a `mask` for the last columns alone."""
    sizes = [key.shape[1] - mask.shape[1], mask.shape[1]]
    (first, first_total), (last, last_total) = (
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
            query[None], keys[None], values[None], attn_mask=hiding, scale=scale
        )
        for keys, values, hiding in zip(
            key.split(sizes, 1), value.split(sizes, 1), (None, mask), strict=True
        )
    )
    return torch.lerp(first, last, (last_total - first_total).sigmoid().to(last.dtype)[..., None])


class Linear(nn.Linear):
    """A linear layer that beats the default BLAS, most of all on the few rows of a decode step."""

    def forward(self, input: Tensor) -> Tensor:
        one_row = input.numel() == input.shape[-1] and not slow_blas()
        if one_row or not input.is_cpu or working_dtype(input) != torch.float32:
            return super().forward(input)
        bias = None if self.bias is None else self.bias.float()
        return product(input.float(), self.weight.float(), bias).to(input.dtype)


class Packed(nn.Linear):
    """A private layer, which has no hooks. Looking for them takes a twelfth of a decode step."""

    multiply: Callable[[Tensor], Tensor]  # a closure, so that a copy of the module shares it

    def forward(self, input: Tensor) -> Tensor:
        return self.multiply(input)

    __call__ = forward


def speed_up(model: nn.Module, *, private: bool) -> None:
    """Switch the plain linear layers of the engine's own copy of a model.

    A small model whose weights nobody else can change also keeps them in a kernel's own layout.
    """
    if not has_onednn():
        return
    # oneDNN keeps a compiled kernel for each row count it has met: by default, 450 MiB of them.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "96")
    plain = [m for m in model.modules() if type(m) is nn.Linear and type(m.weight) is nn.Parameter]
    weights = max(1, sum(module.weight.numel() for module in plain))
    spare = _PACKED_BYTES / weights if private else 0
    for module in plain:
        module.__class__ = Linear
        if multiply := _packed(module.weight.detach(), module.bias, spare):
            module.__class__ = Packed
            cast(Packed, module).multiply = multiply


def _packed(weight: Tensor, bias: Tensor | None, spare: float) -> Callable[[Tensor], Tensor] | None:
    """The layer on a copy of its weights, if one fits in `spare` bytes for each.

    A decode step is bound by reading the weights. Most checkpoints have 16 bits of each, and
    FBGEMM reads just those while it multiplies in float32.
    """
    if spare < 2 or not weight.is_cpu or weight.dtype == torch.float16:
        return None
    if working_dtype(weight) == torch.float32 and _fits_float16(weight):
        wide = None if bias is None else bias.detach().float()
        halves = torch.ops.quantized.linear_prepack_fp16(weight.float(), wide)
        multiply = torch.ops.quantized.linear_dynamic_fp16
        if weight.dtype == torch.float32:
            return lambda rows: multiply(rows, halves)
        return lambda rows: multiply(rows.float(), halves).to(rows.dtype)
    if working_dtype(weight) != weight.dtype or spare < weight.itemsize:
        return None
    blocked = torch.ops.mkldnn._reorder_linear_weight(weight, None)
    return lambda rows: product(rows, blocked, bias)


def _fits_float16(weight: Tensor) -> bool:
    """Whether rounding to float16 errs less than a product in float32 does."""
    if torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return False
    blocks = weight.flatten().split(1 << 16)  # that stay in cache
    lost = torch.stack([torch.dist(block.half().float(), block.float()) for block in blocks])
    return bool(lost.norm() <= 1e-6 * weight.norm())
