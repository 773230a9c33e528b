"""Which GPU kernel a tile gets and how its parts are merged, with the kernels written out."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from midsight.engine import cuda

aten = torch.ops.aten


def written_out(query, key, value, scale, last_seen=None):
    """The output and the log of each row's total. The first row sees keys 0 to `last_seen`."""
    key, value = (p.repeat_interleave(query.shape[1] // key.shape[1], 1) for p in (key, value))
    logits = query @ key.mT * scale
    if last_seen is not None:
        logits += torch.full(logits.shape[-2:], -torch.inf).triu(last_seen + 1)
    return logits.softmax(-1) @ value, logits.logsumexp(-1)


class StandIns(TorchDispatchMode):
    """cuDNN aligns a causal mask with the first key, and the other two with the last."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if "attention" not in function.__name__:
            return function(*arguments, **(options or {}))
        names = (argument.name for argument in function._schema.arguments)
        given = dict(zip(names, arguments, strict=False)) | options
        kernel = next(k for k in ("cudnn", "flash", "efficient") if k in function.__name__)
        swap = (1, 2) if kernel == "efficient" else (1, 1)
        query, key, value = (part.transpose(*swap) for part in arguments[:3])
        self.calls.append((kernel, query.shape[2], key.shape[2]))
        causal = given.get("is_causal") or given.get("custom_mask_type") == 2
        behind = 0 if kernel == "cudnn" else key.shape[2] - query.shape[2]
        output, total = written_out(query, key, value, given["scale"], behind if causal else None)
        unused = (total if str(r.type) == "Tensor" else 0 for r in function._schema.returns[2:])
        return output.transpose(*swap), total, *unused


@pytest.mark.parametrize(
    ("usable", "rows", "cells", "calls"),
    [
        ("flash cudnn", 3, 90, [("flash", 3, 90)]),
        ("flash cudnn", 30, 30, [("cudnn", 32, 32)]),
        ("flash cudnn", 30, 62, [("cudnn", 32, 32), ("cudnn", 32, 32)]),
        ("flash cudnn", 12, 85, [("cudnn", 16, 16), ("cudnn", 16, 64), ("flash", 12, 9)]),
        ("flash", 12, 85, [("flash", 12, 85)]),
        ("efficient", 12, 85, [("efficient", 12, 85)]),
    ],
)
def test_a_causal_tile_needs_no_mask(monkeypatch, usable, rows, cells, calls):
    for name, size in (("_LARGE", 500), ("_ROWS", 8), ("_KEYS", 32)):
        monkeypatch.setattr(cuda, name, size)
    for kernel in ("flash", "cudnn", "efficient"):
        monkeypatch.setattr(
            cuda.cuda, f"can_use_{kernel}_attention", lambda _, k=kernel: k in usable
        )
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    torch.manual_seed(0)
    query = torch.randn(rows, 4, 8).transpose(0, 1)
    key, value = torch.randn(2, cells + 5, 16)[:, :cells].split(8, 2)
    with StandIns() as kernels:
        found = cuda.causal(query, key, value, 0.5)
    assert kernels.calls == calls
    expected, _ = written_out(query[None], key[None], value[None], 0.5, cells - rows)
    torch.testing.assert_close(found, expected[0])
