"""The engine on CUDA against the same weights on the processor. Needs no download."""

import copy

import pytest
import torch
from tiny import DOCUMENTS, FAMILIES, QUESTION, tiny_model

import midsight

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
