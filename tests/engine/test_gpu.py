"""The engine on CUDA against the same weights on the processor. Needs no download."""

import copy

import pytest
import torch
from tiny import DOCUMENTS, FAMILIES, QUESTION, tiny_model
from torch.utils._python_dispatch import TorchDispatchMode

import midsight
from midsight.engine import cuda

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")]


@pytest.mark.parametrize("family", FAMILIES)
def test_cuda_gives_the_processors_results(tokenizer, family):
    model = tiny_model(family)
    cpu, gpu = (
        midsight.load(m, tokenizer, max_new_tokens=8) for m in (model, copy.deepcopy(model).cuda())
    )
    gpu.engine.network.chunk, gpu.engine.network.tile = 70, 29
    for scorer in ("calibrated", "null-query", "heads", "query-likelihood"):
        expected = cpu.rank(QUESTION, DOCUMENTS, scorer).scores
        found = gpu.rank(QUESTION, DOCUMENTS, scorer).scores
        assert found == pytest.approx(expected, rel=2e-2, abs=1e-4)
    for fix in ("none", "steer:scorer=attention", "channel:channel=3:factor=0"):
        assert gpu.answer(QUESTION, DOCUMENTS, fix) == cpu.answer(QUESTION, DOCUMENTS, fix)


def test_the_flash_kernel_in_bfloat16_is_close_to_float32(tokenizer):
    model = tiny_model("llama", initializer_range=0.1, head_dim=64)
    documents = DOCUMENTS * 20
    expected = midsight.load(model, tokenizer).rank(QUESTION, documents, "attention").scores
    gpu = midsight.load(model.cuda().bfloat16(), tokenizer)
    assert gpu.rank(QUESTION, documents, "attention").scores == pytest.approx(expected, rel=0.1)


class Kernels(TorchDispatchMode):
    """The attention kernels that are called, and the largest tensor that is made."""

    def __init__(self):
        super().__init__()
        self.names, self.largest = set(), 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if "attention" in function.__name__:
            self.names.add(function.__name__)
        if isinstance(result, torch.Tensor):
            self.largest = max(self.largest, result.numel())
        return result


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("family", ["llama", "gemma3_text"])
def test_long_prompts_behind_a_shared_prefix_need_no_large_mask(tokenizer, family, dtype):
    model = tiny_model(family, initializer_range=0.1, head_dim=64, max_position_embeddings=1 << 15)
    first = torch.randint(3, 400, (30_000,), generator=torch.Generator().manual_seed(0)).tolist()
    prompts, targets = [first, first[:9000] + first[:9000:-1]], [[list(range(400))]] * 2
    model = model.cuda().to(dtype)
    engine = midsight.load(model, tokenizer).engine
    with Kernels() as kernels:
        found = engine.log_probabilities(prompts, targets)
    assert kernels.largest < 30_000 * 1024
    if dtype == torch.bfloat16:
        assert any("flash" in name or "cudnn" in name for name in kernels.names)
    model.set_attn_implementation("sdpa")
    for prompt, ours in zip(prompts, found, strict=True):
        with torch.no_grad():
            logits = model(torch.tensor([prompt]).cuda(), logits_to_keep=1).logits[0, 0]
        expected = logits.float().log_softmax(-1)[:400].tolist()
        assert ours[0].tolist() == pytest.approx(expected, abs=0.1 if dtype.itemsize == 2 else 1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    ("rows", "cells"), [(7, 900), (6000, 6000), (5000, 7048), (4096, 9000), (700, 50_000)]
)
def test_each_kernel_gives_written_out_attention(rows, cells, dtype):
    torch.manual_seed(0)
    query = 2 * torch.randn(rows, 4, 64, device="cuda", dtype=dtype).transpose(0, 1)
    key, value = torch.randn(2, cells + 9, 128, device="cuda", dtype=dtype)[:, :cells].split(64, 2)
    mask = torch.full((rows, cells), -torch.inf, device="cuda").triu(cells - rows + 1)
    keys, values = (part.float().repeat_interleave(2, 0) for part in (key, value))
    expected = (query.float() @ keys.mT / 8 + mask).softmax(-1) @ values
    stacked, hiding = query.reshape(1, 2, -1, 64), mask.repeat(2, 1).to(dtype)
    for found in (
        cuda.causal(query, key, value, 1 / 8),
        cuda.masked(stacked, key[None], value[None], hiding, 1 / 8).reshape(4, rows, 64),
    ):
        error = (found - expected).norm(dim=-1) / expected.norm(dim=-1)
        assert error.max() < (0.02 if dtype.itemsize == 2 else 1e-4)


def test_layers_on_two_devices_give_the_results_of_one(tokenizer):
    from accelerate import dispatch_model

    whole = midsight.load(tiny_model("llama"), tokenizer, max_new_tokens=6)
    first = ("model.embed_tokens", "model.rotary_emb", "model.layers.0", "model.layers.1")
    last = ("model.layers.2", "model.layers.3", "model.norm", "lm_head")
    places = dict.fromkeys(first, 0) | dict.fromkeys(last, "cpu")
    model = dispatch_model(tiny_model("llama"), places, main_device="cpu")
    spread = midsight.load(model, tokenizer, max_new_tokens=6)
    assert spread.engine.network is not None
    for fix in ("none", "weigh:scorer=heads", "blind:scorer=heads", "steer:scorer=attention"):
        assert spread.answer(QUESTION, DOCUMENTS, fix) == whole.answer(QUESTION, DOCUMENTS, fix)


@pytest.mark.parametrize("placing", [{}, {"device_map": "auto"}])
def test_a_model_is_loaded_by_name_onto_the_gpu(model_folder, reader, placing):
    loaded = midsight.load(model_folder, dtype="float32", max_new_tokens=6, **placing)
    assert loaded.describe()["model"]["device"] == "cuda"
    assert loaded.answer(QUESTION, DOCUMENTS, "none") == reader.answer(QUESTION, DOCUMENTS, "none")


def test_a_hybrid_runs_on_stock_generate(tokenizer):
    model = tiny_model("lfm2", layer_types=["conv", "full_attention"] * 2)
    cpu, gpu = (
        midsight.load(m, tokenizer, max_new_tokens=6) for m in (model, copy.deepcopy(model).cuda())
    )
    assert gpu.answer(QUESTION, DOCUMENTS, "none") == cpu.answer(QUESTION, DOCUMENTS, "none")
