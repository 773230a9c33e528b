"""Matrix products at the processor's best rate."""

import os
from functools import cache

import torch
from torch import Tensor, nn

_PACKED_BYTES = 2 << 30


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
    """Torch's own products and fused attention run on MKL, which is slow on AMD processors."""
    return has_onednn() and bool(torch.cpu.get_capabilities().get("sse4a"))


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weight.T + bias` on oneDNN."""
    output: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return output


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Attention of [kv heads, rows, width], one head at a time so that its weights stay in cache.

    `mask` covers the last columns; every row sees those before it.
    """
    output = []
    for rows, keys, values in zip(query, key * scale, value.mT.contiguous(), strict=True):
        logits = product(rows, keys)
        logits[:, len(keys) - mask.shape[1] :] += mask
        output.append(product(torch.softmax(logits, -1, out=logits), values))
    return torch.stack(output)


class Linear(nn.Linear):
    """A linear layer on oneDNN, which beats the default BLAS on the few rows of a decode step."""

    packed: Tensor | None

    def forward(self, input: Tensor) -> Tensor:
        if self.packed is not None:
            return product(input, self.packed, self.bias)
        one_row = input.numel() == input.shape[-1] and not slow_blas()
        if one_row or not input.is_cpu or working_dtype(input) != torch.float32:
            return super().forward(input)
        bias = None if self.bias is None else self.bias.float()
        return product(input.float(), self.weight.float(), bias).to(input.dtype)


def speed_up(model: nn.Module, *, private: bool) -> None:
    """Switch the plain linear layers of the engine's own copy of a model.

    A small model whose weights nobody else can change also keeps them in oneDNN's layout.
    """
    if not has_onednn():
        return
    # oneDNN keeps a compiled kernel for each row count it has met: by default, 450 MiB of them.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "96")
    plain = [m for m in model.modules() if type(m) is nn.Linear and type(m.weight) is nn.Parameter]
    pack = private and sum(module.weight.nbytes for module in plain) <= _PACKED_BYTES
    for module in plain:
        weight, packed = module.weight.detach(), None
        native = weight.dtype != torch.float16 and working_dtype(weight) == weight.dtype
        if pack and weight.is_cpu and native:
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, None)
        module.__class__ = Linear
        module.register_buffer("packed", packed, persistent=False)
