"""Scoring, sweeping and answering, beside stock transformers and sentence-transformers."""

import subprocess
import sys
from random import Random

import numpy as np
import torch
from harness import MEDIUM, QUICK, SMALL, compare, measure, note
from transformers import AutoModelForCausalLM, AutoTokenizer

import midsight
from midsight.data.people import biography, cast
from midsight.fixes.base import Plan
from midsight.scorers.calibrated import neutral_document
from midsight.scorers.cross_encoder import CrossEncoder

torch.set_grad_enabled(False)


def open_pair(name, dtype="float32", attention="sdpa"):
    stock = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, attn_implementation=attention)
    return midsight.load(stock, AutoTokenizer.from_pretrained(name), max_new_tokens=32), stock


def invent(reader, count, tokens, seed):
    """A question and `count` documents whose prompt has about `tokens` tokens."""
    rng, each = Random(seed), (tokens // (4 if QUICK else 1) - 70) // count - 7
    people, documents = cast(rng), []
    for _ in range(count):
        person = next(people)
        text = " ".join(biography(rng, person, {}, []) for _ in range(6))
        documents.append(reader.engine.tokens.decode(reader.engine.tokens.plain(text)[:each]))
    return reader.case(
        f"Where did {person.name} study, and in which street do they live?", documents
    )


def ids(reader, case, order=None):
    return torch.tensor([reader.engine.tokens.encode(case.message(order or case.filled)).ids])


def generate(reader, stock, prompt):
    output = stock.generate(prompt, max_new_tokens=32, do_sample=False)
    return reader.engine.tokens.decode(output[0, prompt.shape[1] :].tolist()).strip()


def calibrated():
    reader, stock = open_pair(SMALL, "bfloat16", "eager")
    case = invent(reader, 10, 1600, 1)

    def attention(documents):
        prompt = reader.engine.tokens.encode(reader.template.write(case.question, documents))
        layers = stock(torch.tensor([prompt.ids]), output_attentions=True, logits_to_keep=1)
        last = torch.stack([layer[0, :, -1].float() for layer in layers.attentions]).mean((0, 1))
        return np.array([last[start:stop].mean() for start, stop in prompt.spans])

    def plain(_):
        given, neutral = case.documents, neutral_document(case, case.documents)
        bias = [attention([*given[:k], neutral, *given[k + 1 :]])[k] for k in range(10)]
        return attention(given) - bias

    compare(
        "`calibrated`, 135M, K=10, 1,600 tokens, bfloat16",
        lambda _: reader.rank(case.question, case.documents, "calibrated").scores,
        "K+1 passes with `output_attentions`",
        plain,
        repeats=1,
        target="6×",
        check=lambda a, b: note(
            f"`calibrated` in bfloat16 correlates {np.corrcoef(a, b)[0, 1]:.4f} "
            "with the plain passes."
        ),
    )


def sweep():
    reader, stock = open_pair(SMALL)
    orders = [(*range(slot), 9, *range(slot, 9)) for slot in (9, 7, 4, 2, 0)]

    def ours(seed):
        replies = reader.reply(invent(reader, 10, 1100, seed), [Plan(order) for order in orders])
        return [reply.text for reply in replies]

    def theirs(seed):
        case = invent(reader, 10, 1100, seed)
        return [generate(reader, stock, ids(reader, case, order)) for order in orders]

    def same(a, b):
        assert a == b, (a, b)

    what = "Sweep of 5 slots, 135M, 1,100 tokens, 32 new"
    compare(what, ours, "a loop of `generate`", theirs, target="2×", check=same)


def prefill():
    reader, stock = open_pair(SMALL)
    for tokens in (300, 3000):
        prompt = ids(reader, invent(reader, 4, tokens * (4 if QUICK else 1), 0))
        compare(
            f"Prefill, 135M, {tokens:,} tokens",
            lambda _, p=prompt: reader.engine.log_probabilities(p.tolist(), [[0]]),
            "a stock forward pass",
            lambda _, p=prompt: stock(p, logits_to_keep=1),
            target="1.5×",
        )
    a, b = torch.randn(2048, 1536), torch.randn(1536, 1536)
    rate = 2 * a.numel() * 1536 / min(measure(lambda: a @ b.T).seconds for _ in range(8))
    config, length = stock.config, prompt.shape[1]
    weights = sum(p.numel() for p in stock.model.layers.parameters())
    work = 2 * length * (weights + config.num_hidden_layers * config.hidden_size * length)
    seconds = measure(lambda: reader.engine.log_probabilities(prompt.tolist(), [[0]])).seconds
    note(
        f"The prefill of {length:,} tokens runs at {work / seconds / rate:.0%} of the "
        f"matrix rate of {rate / 1e9:.0f} GFLOP/s (target 75%)."
    )


def defaults():
    reader, stock = open_pair(MEDIUM)
    cases = [invent(reader, 20, 3000, seed) for seed in range(2)]
    reader.rank("Who?", ["The first of the two.", "The last of the two."])
    size = "360M, K=20, 3,000 tokens"
    forward = lambda n: stock(ids(reader, cases[n]), logits_to_keep=1)  # noqa: E731

    def ranking(scorer, cold):
        def work(n):
            if cold:
                reader.engine.isolated.clear()
            return reader.rank(cases[n].question, cases[n].documents, scorer)

        return work

    def answering(n):
        reader.engine.isolated.clear()
        return reader.answer(cases[n].question, cases[n].documents)

    one = "a stock forward pass"
    compare(f"Default `rank`, {size}", ranking(None, True), one, forward, repeats=1, target="1×")
    compare(f"`heads`, {size}", ranking("heads", True), one, forward, repeats=2, target="2.5×")
    ranking("heads", False)(0)
    compare(
        "The same, documents seen before",
        ranking("heads", False),
        one,
        forward,
        repeats=1,
        target="20×",
    )
    plain = lambda n: generate(reader, stock, ids(reader, cases[n]))  # noqa: E731
    compare(f"Default `answer`, {size}", answering, "`generate`", plain, repeats=2, target="0.67×")


def rival():
    from sentence_transformers import CrossEncoder as Stock

    reader, _ = open_pair(SMALL)
    stock = Stock(CrossEncoder.model)
    case = invent(reader, 20, 3000, 0)
    texts = [document.text[: 200 + 25 * n] for n, document in enumerate(case.documents)]
    reader.rank("Who?", texts[:2], "cross-encoder")
    stock.predict([("Who?", text) for text in texts[:2]])
    for scorer in ("cross-encoder", "heads"):
        compare(
            f"`{scorer}`, K=20 of mixed lengths" + ", 135M, seen before" * (scorer == "heads"),
            lambda _, s=scorer: reader.rank(case.question, texts, s),
            "sentence-transformers' `CrossEncoder`",
            lambda _: stock.predict([(case.question, text) for text in texts]),
        )


def growth():
    reader = midsight.load(SMALL, scoring_only=True)
    found = {}
    for count in (50, 500):
        case = invent(reader, count, 150 * count, count)
        found[count] = measure(lambda c=case: reader.rank(c.question, c.documents, "heads"))
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    note(
        f"`heads` on 135M takes {found[50].seconds:.1f} s for 50 documents of 150 tokens and "
        f"{found[500].seconds / found[50].seconds:.1f}× that for 500 (target 12×), and the whole "
        f"process peaks at {peak:.2f} GiB (target 3)."
    )


def startup():
    command = [sys.executable, "-m", "midsight", "--help"]
    seconds = measure(lambda: subprocess.run(command, capture_output=True, check=True)).seconds
    note(f"`midsight --help` takes {seconds:.2f} s.")


PARTS = [growth, calibrated, sweep, prefill, defaults, rival, startup]  # growth first, for its peak

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv or not {p.__name__ for p in PARTS} & set(sys.argv):
            part()
