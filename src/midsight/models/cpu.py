"""Matrix products at the processor's best rate."""

import os
from functools import cache

import torch
from torch import Tensor, nn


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


class Linear(nn.Linear):
    """A linear layer on oneDNN, which beats the default BLAS on the few rows of a decode step."""

    def forward(self, input: Tensor) -> Tensor:
        one_row = input.numel() == input.shape[-1]
        if one_row or not input.is_cpu or working_dtype(input) != torch.float32:
            return super().forward(input)
        bias = None if self.bias is None else self.bias.float()
        output: Tensor = torch.ops.mkldnn._linear_pointwise(
            input.float(), self.weight.float(), bias, "none", [], ""
        )
        return output.to(input.dtype)


def speed_up(model: nn.Module) -> None:
    """Switch the plain linear layers of the engine's own copy of a model. No weight is copied."""
    if torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2"):
        # oneDNN keeps a compiled kernel for each row count it has met: by default, 450 MiB of them.
        for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(name, "96")
        for module in model.modules():
            if type(module) is nn.Linear and type(module.weight) is nn.Parameter:
                module.__class__ = Linear
