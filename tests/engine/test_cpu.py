"""The processor's attention and linear layers, against plain ones in float64."""

import math

import pytest
import torch

from midsight.engine import cpu

pytestmark = pytest.mark.skipif(not cpu.has_onednn(), reason="no oneDNN")


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.04)])
@pytest.mark.parametrize("sharpness", [0.01, 0.3, 1, 3, 10, 100])
@pytest.mark.parametrize("block", [7, 80, 512])
def test_attention_is_a_softmax_or_declines(dtype, error, sharpness, block, monkeypatch):
    monkeypatch.setattr(cpu, "_KEYS", block)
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


@pytest.mark.parametrize("scale", [1e-7, 0.02, 1e6])
@pytest.mark.parametrize("stored", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("rows", [1, 7, 130])
def test_a_packed_layer_is_as_exact_as_float32(scale, stored, rows):
    """Weights that 16 bits do not hold, being finer, tiny or huge, must not be rounded to them."""
    torch.manual_seed(0)
    layer, given = torch.nn.Linear(72, 50), torch.randn(1, rows, 72)
    layer.weight.data = torch.randn(50, 72).to(stored).float() * 2 ** round(math.log2(scale))
    layer.bias.data *= scale
    expected = given.double() @ layer.weight.double().T + layer.bias.double()
    cpu.speed_up(layer, private=True)
    with torch.inference_mode():
        assert (layer(given) - expected).norm() < 1e-6 * expected.norm()


@pytest.mark.parametrize("sharpness", [0.1, 1, 100])
def test_attention_in_two_parts_is_a_softmax(sharpness):
    torch.manual_seed(0)
    query, key, value = (torch.randn(2, size, 16) for size in (30, 100, 100))
    mask = torch.ones(30, 40).tril(10).log()
    logits = query.double() @ key.double().mT * sharpness
    logits[..., -40:] += mask
    found = cpu.behind_open_keys(query, key, value, mask, sharpness)
    assert (found - logits.softmax(-1) @ value.double()).abs().max() < 1e-3
