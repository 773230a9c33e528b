"""The processor's attention by sigmoid, against a softmax in float64."""

import pytest
import torch

from midsight.engine import cpu

pytestmark = pytest.mark.skipif(not cpu.has_onednn(), reason="no oneDNN")


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.04)])
@pytest.mark.parametrize("sharpness", [0.01, 0.3, 1, 3, 10, 100])
def test_attention_is_a_softmax_or_declines(dtype, error, sharpness):
    if dtype == torch.bfloat16 and not cpu.fast_bfloat16():
        pytest.skip("bfloat16 is widened on this processor")
    torch.manual_seed(0)
    query, key, value = (torch.randn(2, size, 16).to(dtype) for size in (30, 100, 100))
    query, seen = query * sharpness, torch.ones(30, 30).tril()
    logits = query.double() @ key.double().mT
    logits[..., -30:] += seen.log()
    found = cpu.attention(query, key, value, seen.to(dtype))
    assert found is not None or sharpness > 1
    assert found is None or sharpness < 100
    if found is not None:
        assert (found - logits.softmax(-1) @ value.double()).abs().max() < error
