"""The engine on a GPU at Llama-3-8B's shape, with random weights and no download.

PYTHONPATH=src python benchmarks/gpu_engine.py
"""

import sys
from pathlib import Path

import numpy as np
import torch
from harness import HEADER, QUICK, compare, note
from transformers import AutoConfig, AutoModelForCausalLM

from midsight.core.model import Query
from midsight.engine.engine import Engine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from tiny import FAMILIES, tiny_tokenizer

SHAPE = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131_072,
}


def finished(work):
    def timed(repeat):
        work(repeat)
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    timed(99)  # the first call picks the kernels
    return timed


@torch.no_grad()
def rows(model, engine, count, tokens):
    def invent(seed):
        drawn = np.random.default_rng(seed).integers(3, 400, (count, tokens // count))
        return [tuple(document) for document in drawn.tolist()]

    def joined(seed):
        return [token for document in invent(seed) for token in document]

    def heads(seed):
        suffixes = [tuple(range(5, 25)), (5, 6, 7)]
        engine.isolated.read((1, 2, 3), invent(seed), suffixes, engine.layers * 9 // 16)

    def attention(seed):
        ids, size = joined(seed), tokens // count
        spans = [(start, start + size) for start in range(0, len(ids) - size, size)]
        engine.workspace().read([Query(ids, (len(ids) - 1, len(ids)), spans)])

    stock = finished(
        lambda s: model(torch.tensor([joined(s)], device=model.device), logits_to_keep=1)
    )
    for what, work in (
        ("`attention`", attention),
        ("`heads`", heads),
        ("`heads`, seen before", lambda _: heads(0)),
    ):
        compare(
            f"{what}, K={count}, {tokens:,} tokens", finished(work), "a stock forward pass", stock
        )


if __name__ == "__main__":
    # With --quick, a tiny model on the processor checks that the script runs.
    device, shape = (
        ("cpu", FAMILIES["llama"]) if QUICK else ("cuda", {**SHAPE, "vocab_size": 128_256})
    )
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(
            AutoConfig.for_model("llama", **shape), dtype=torch.bfloat16
        ).eval()
    engine = Engine(model, tiny_tokenizer(), cache_bytes=8 << 30)
    print(HEADER)
    for count, tokens in [(4, 200)] if QUICK else [(20, 3000), (200, 32_000)]:
        rows(model, engine, count, tokens)
    if not QUICK:
        peak = torch.cuda.max_memory_allocated() / 2**30
        note(f"{torch.cuda.get_device_name()}: peak {peak:.1f} GiB.")
