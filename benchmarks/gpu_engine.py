"""A GPU at Llama-3-8B's shape, beside stock SDPA, with random weights and no download.

PYTHONPATH=src python benchmarks/gpu_engine.py [TOKENS ...]
"""

import os
import sys
from pathlib import Path
from random import Random
from tempfile import mkdtemp

import torch
from harness import HEADER, QUICK, compare, note
from transformers import AutoConfig, AutoModelForCausalLM

import midsight
from midsight.fixes.base import Plan

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from tiny import FAMILIES, QUESTION, VOCABULARY, tiny_tokenizer

SHAPE = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131_072,
    "vocab_size": 128_256,
}
NEW_TOKENS, PER_DOCUMENT, WARM_UP = 16, 500, 99
WORDS = "the river flows through old town who was born in and studied at works as".split()  # noqa: SIM905


def invent(reader, tokens, seed):
    """Documents whose prompt has a little under `tokens` tokens. No two seeds give one length."""
    rng, documents, size = Random(seed), [], 100 + seed
    while True:
        text = " ".join(rng.choices(WORDS, k=min(PER_DOCUMENT, tokens // 10) // 2))
        size += reader.count_tokens(f"Document [{len(documents) + 1}] {text}\n")
        if size > tokens:
            return documents
        documents.append(text)


def rows(model, reader, tokens):
    cases = {n: reader.case(QUESTION, invent(reader, tokens, n)) for n in (*range(5), WARM_UP)}

    def generate(case, order):
        ids = torch.tensor([reader.engine.tokens.encode(case.message(order)).ids])
        return model.generate(ids.to(model.device), max_new_tokens=NEW_TOKENS, do_sample=False)

    def slots(case):
        last = len(case.documents) - 1
        starts = (round(last * share / 4) for share in range(5))
        return [(*range(start), last, *range(start, last)) for start in starts]

    def stock(n):
        return generate(cases[n], slots(cases[n])[-1]).tolist()

    def answer(fix):
        return lambda n: reader.answer(QUESTION, cases[n].documents, fix)

    def heads(n):
        reader.engine.isolated.clear()
        return reader.rank(QUESTION, cases[n].documents, "heads")

    def sweep(n):
        case = reader.case(QUESTION, cases[n].documents)
        return reader.reply(case, [Plan(order) for order in slots(case)])

    def loop(n):
        return [generate(cases[n], order).tolist() for order in slots(cases[n])]

    size = f"{tokens:,} tokens"
    for work in (answer("none"), heads, stock):
        work(WARM_UP)
    compare(f"one reply, {size}", answer("none"), "`generate`", stock, repeats=5)
    if tokens < 100_000:  # five prompts in turn would take a minute for each repeat
        compare(f"`weigh`, {size}", answer("weigh:scorer=heads"), "`generate`", stock, repeats=5)
        compare(f"`heads`, {size}", heads, "`generate`", stock, repeats=5)
        compare(f"five slots, {size}", sweep, "a loop of `generate`", loop, repeats=5)
    if not QUICK:
        reader.engine.isolated.clear()
        one = tokens * 2 * 2 * 128 * SHAPE["num_key_value_heads"] * SHAPE["num_hidden_layers"]
        note(
            f"Five slots at {size} add {peak(sweep) / one:.2f} times one prompt's keys and values."
        )
        note(f"One `generate` adds {peak(stock) / one:.2f} times.")


def peak(work):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work(0)
    return torch.cuda.max_memory_allocated() - before


if __name__ == "__main__":
    os.environ["MIDSIGHT_CACHE"] = mkdtemp()  # the heads of random weights are not worth keeping
    # With --quick, a tiny model on the processor checks that the script runs.
    tiny = {**FAMILIES["llama"], "vocab_size": VOCABULARY}
    device, shape = ("cpu", tiny) if QUICK else ("cuda", SHAPE)
    with torch.device(device):
        config = AutoConfig.for_model("llama", pad_token_id=2, **shape)
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    reader = midsight.load(model, tiny_tokenizer(), max_new_tokens=NEW_TOKENS)
    print("" if QUICK else torch.cuda.get_device_name(), HEADER, sep="\n")
    for tokens in [500] if QUICK else map(int, sys.argv[1:] or (3000, 32_000, 128_000)):
        rows(model, reader, tokens)
