"""Scoring, sweeping and answering, beside stock transformers and sentence-transformers."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

import numpy as np
import torch
from harness import GRANITE, MEDIUM, QUICK, SMALL, compare, dtype_of, measure, note, open_pair

import midsight
from midsight.data.generated.people import biography, cast
from midsight.engine import cpu
from midsight.fixes.base import Plan
from midsight.fixes.registry import FIXES, PRESETS
from midsight.scorers.calibrated import Calibrated, dummy_document
from midsight.scorers.cross_encoder import CrossEncoder
from midsight.scorers.registry import SCORERS
from midsight.studies.audit.records import prompts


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
    return torch.tensor(
        [reader.engine.tokens.encode(case.message(order or range(len(case.documents)))).ids]
    )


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
        given, neutral = case.documents, dummy_document(case, case.documents, Calibrated.dummy)
        bias = [attention([*given[:k], neutral, *given[k + 1 :]])[k] for k in range(10)]
        return attention(given) - bias

    compare(
        "`calibrated`, 135M, K=10, 1,600 tokens, bfloat16",
        lambda _: reader.rank(case.question, case.documents, "calibrated").scores,
        "K+1 passes with `output_attentions`",
        plain,
        repeats=2,
        target="6×",
        check=lambda a, b: note(
            f"`calibrated` in bfloat16 correlates {np.corrcoef(a, b)[0, 1]:.4f} "
            "with the plain passes."
        ),
    )


def sweep():
    _sweep(*open_pair(SMALL, "float32"))
    _sweep(*open_pair(SMALL, "bfloat16"))


def _sweep(reader, stock):
    orders = [(*range(slot), 9, *range(slot, 9)) for slot in (9, 7, 4, 2, 0)]

    def ours(seed):
        replies = reader.reply(invent(reader, 10, 1100, seed), [Plan(order) for order in orders])
        return [reply.text for reply in replies]

    def theirs(seed):
        case = invent(reader, 10, 1100, seed)
        return [generate(reader, stock, ids(reader, case, order)) for order in orders]

    def same(a, b):
        assert a == b or dtype_of(reader) != "float32", (a, b)

    what = f"Sweep of 5 slots, 135M, 1,100 tokens, 32 new, {dtype_of(reader)}"
    compare(what, ours, "a loop of `generate`", theirs, target="2×", check=same)


def prefill(lengths=(300, 3000), models=(MEDIUM, GRANITE), repeats=5):
    for name in models:
        reader, stock = open_pair(name)
        reader.engine.log_probabilities([list(range(64))], [[0]])
        for tokens in lengths:
            _prefill(name, reader, stock, tokens, repeats)


def long_prefill():
    prefill([16000], [GRANITE], repeats=1)


def _prefill(name, reader, stock, tokens, repeats):
    prompt, seconds = ids(reader, invent(reader, tokens // 150, tokens, 0)), []

    def ours(_):
        seconds.append(measure(lambda: reader.engine.log_probabilities(prompt.tolist(), [[0]])))

    what = f"Prefill, {name}, {prompt.shape[1]:,} tokens"
    forward = lambda _: stock(prompt, logits_to_keep=1, use_cache=False)  # noqa: E731
    compare(what, ours, "a stock forward pass", forward, repeats=repeats, target="2×")
    a, b = (torch.randn(rows, 1536, dtype=stock.dtype) for rows in (2048, 1536))
    products = (lambda: a @ b.T, lambda: cpu.product(a, b))
    rate = 2 * a.numel() * 1536 / min(measure(p).seconds for p in products * 8)
    config, length = stock.config, prompt.shape[1]
    weights = sum(p.numel() for p in stock.model.layers.parameters())
    work = 2 * length * (weights + config.num_hidden_layers * config.hidden_size * length)
    work *= 1 - 1 / config.num_hidden_layers  # the last layer gives only its keys
    reached = work / np.median([sample.seconds for sample in seconds]) / rate
    note(f"{what}: {reached:.0%} of the matrix rate of {rate / 1e9:.0f} GFLOP/s (goal 75%).")


def busy():
    """A sweep alone, and beside a process that wants a whole core."""
    for name in (SMALL, GRANITE):
        _busy(name, midsight.load(name, max_new_tokens=16))


def _busy(name, reader):
    def alone(seed):
        plans = [Plan((*range(slot), 4, *range(slot, 4))) for slot in (0, 2, 4)]
        reader.reply(invent(reader, 5, 400, seed), plans)

    def beside(seed):
        with subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) as neighbour:
            try:
                alone(seed)
            finally:
                neighbour.kill()

    alone(9)
    what = f"A sweep on free cores, {name}"
    compare(what, alone, "beside a busy process", beside, repeats=5, target="at most 2.2×")


def memory():
    """What an audit adds to the process, activations included."""
    reader = midsight.load(SMALL)
    with tempfile.TemporaryDirectory() as folder:
        options = {"questions": 1, "fixes": "none", "gap": False}
        midsight.audit(reader, "bios", documents=5, out=Path(folder, "warm"), **options)
        count = 10 if QUICK else 100
        audit = measure(
            lambda: midsight.audit(
                reader, "bios", documents=count, out=Path(folder, "run"), **options
            )
        )
        _, message = next(prompts(Path(folder, "run")))
    tokens = len(reader.engine.tokens.encode(message).ids)
    config = reader.engine.network.config
    cell = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim
    own = tokens * cell * reader.engine.network.dtype.itemsize
    note(
        f"An audit of five slots at {tokens:,} tokens on 135M adds {audit.added_bytes >> 20} MiB: "
        f"{audit.added_bytes / own:.2f} times one prompt's keys and values (target 2)."
    )


def defaults():
    reader, stock = open_pair(MEDIUM)
    cases = [invent(reader, 20, 3000, seed) for seed in range(3)]
    reader.rank("Who?", ["The first of the two.", "The last of the two."])
    size = "360M, K=20, 3,000 tokens"
    forward = lambda n: stock(ids(reader, cases[n]), logits_to_keep=1)  # noqa: E731

    def ranking(scorer, cold):
        def work(n):
            if cold:
                reader.engine.isolated.clear()
            return reader.rank(cases[n].question, cases[n].documents, scorer)

        return work

    one = "a stock forward pass"
    compare(f"Default `rank`, {size}", ranking(None, True), one, forward, target="1×")
    compare(f"`heads`, {size}", ranking("heads", True), one, forward, target="2.5×")
    for n in range(len(cases)):
        ranking("heads", False)(n)
    compare(
        "The same, documents seen before",
        ranking("heads", False),
        one,
        forward,
        target="20×",
    )


def answering():
    reader, stock = open_pair(MEDIUM)
    cases = [invent(reader, 20, 3000, seed) for seed in range(3)]
    reader.answer("Who?", ["The first of the two.", "The last of the two."], "blind")
    ratios = {}
    for case in cases:
        plain = measure(lambda c=case: generate(reader, stock, ids(reader, c)))
        note(f"`generate` takes {plain.seconds:.1f} s for: {plain.result}")
        for name, fix, asked in (
            ("the default", None, case.question),
            ("`blind`, cold", "blind", case.question),
            ("`blind`, documents seen before", "blind", f"Tell me: {case.question}"),
            ("the cross-encoder's best 3", "focus:scorer=cross-encoder:keep=3", case.question),
        ):
            if "seen" not in name:
                reader.engine.isolated.clear()
            own = measure(lambda c=case, f=fix, q=asked: reader.answer(q, c.documents, f))
            ratios.setdefault(name, []).append(plain.seconds / own.seconds)
    for name, found in ratios.items():
        spread = f"{np.median(found):.2f}× ({min(found):.2f} to {max(found):.2f})"
        note(f"`answer` with {name}, 360M, K=20, 3,000 tokens, against `generate`: {spread}.")


def methods():
    reader = midsight.load(MEDIUM, max_new_tokens=32)
    case = invent(reader, 10, 1400, 0)
    reader.rank("Who?", ["The first of the two.", "The last of the two."])
    fixes = [fix for fix in (*FIXES, *PRESETS) if fix != "channel"]  # that needs a search first
    for call, names in ((reader.rank, SCORERS), (reader.answer, fixes)):
        times = []
        for name in names:
            reader.engine.isolated.clear()
            sample = measure(lambda c=call, n=name: c(case.question, case.documents, n))
            times.append(f"`{name}` {sample.seconds:.2g}")
        note(f"Seconds for one `{call.__name__}`, 360M, K=10, 1,400 tokens: {', '.join(times)}.")


def command():
    """Whole processes, imports and loading included."""
    reader = midsight.load(SMALL)
    _command(reader, [invent(reader, 3, 300, 0)], repeats=5)
    _command(reader, [invent(reader, 10, 1500, seed) for seed in range(5)], repeats=1)


def _command(reader, cases, repeats):
    with tempfile.TemporaryDirectory() as folder:
        data, asked = Path(folder, "data.json"), Path(folder, "prompts.json")
        rows = [{"question": c.question, "documents": [d.text for d in c.documents]} for c in cases]
        data.write_text(json.dumps(rows))
        asked.write_text(json.dumps([ids(reader, case).tolist() for case in cases]))
        ours = ["-m", "midsight", "answer", data, "--model", SMALL, "--max-new-tokens", "32"]
        compare(
            f"`midsight answer`, 135M, {len(cases)} of {ids(reader, cases[0]).numel():,} tokens",
            lambda _: python(*ours),
            "a script that calls `generate`",
            lambda _: python("-c", _SCRIPT, SMALL, dtype_of(reader), asked),
            repeats=repeats,
        )


_SCRIPT = """
import json, sys, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=sys.argv[2])
for prompt in json.load(open(sys.argv[3])):
    model.generate(torch.tensor(prompt), max_new_tokens=32, do_sample=False)
"""


def python(*arguments):
    subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


def rival():
    from sentence_transformers import CrossEncoder as Stock

    reader = midsight.load(SMALL)
    stock = Stock(CrossEncoder.model)
    case = invent(reader, 20, 3000, 0)
    texts = [document.text[: 200 + 25 * n] for n, document in enumerate(case.documents)]
    reader.rank("Who?", texts[:2], "cross-encoder")
    reader.rank("Who?", texts, "heads")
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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    note(
        f"`heads` on 135M takes {found[50].seconds:.1f} s for 50 documents of 150 tokens and "
        f"{found[500].seconds / found[50].seconds:.1f}× that for 500 (target 12×), and the whole "
        f"process peaks at {peak:.2f} GiB (target 3)."
    )


def startup():
    seconds = measure(lambda: python("-m", "midsight", "--help")).seconds
    note(f"`midsight --help` takes {seconds:.2f} s.")


# growth is first, since it reads the peak of the whole process.
PARTS = [growth, memory, calibrated, sweep, prefill, long_prefill, busy, defaults, answering]
PARTS += [methods, command, rival, startup]

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv or not {p.__name__ for p in PARTS} & set(sys.argv):
            part()
