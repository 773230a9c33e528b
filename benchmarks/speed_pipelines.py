"""What the adapters and the server add to a library call, alone and under load.

The server is the real command in a process of its own. Needs the `all` extra.
"""

import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

os.environ.update(HAYSTACK_TELEMETRY_ENABLED="false", LANGSMITH_TRACING="false")
os.environ.pop("MIDSIGHT_API_KEY", None)
sys.path.append(str(Path(__file__).parent.parent / "tests"))

import haystack
import httpx
import psutil
from harness import QUICK, SMALL, compare, note
from langchain_core.documents import Document
from llama_index.core.schema import NodeWithScore, TextNode
from tiny import tiny_model, tiny_tokenizer

import midsight
from midsight.data.load import load_examples
from midsight.integrations.haystack import MidsightRanker
from midsight.integrations.langchain import MidsightCompressor
from midsight.integrations.llamaindex import MidsightPostprocessor

OVERHEAD = "at least 0.95×"
COUNT = 4 if QUICK else 10


@contextmanager
def server(model, *flags):
    command = [sys.executable, "-m", "midsight", "serve", "--port", "0", "--model", model, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr if line.startswith("Serving"))
            with httpx.Client(base_url=re.search(r"http://\S+", ready)[0], timeout=300) as client:
                yield client, psutil.Process(process.pid)
        finally:
            process.terminate()


def rerank(client, question, texts):
    reply = client.post("/v2/rerank", json={"query": question, "documents": texts})
    return {r["index"]: r["relevance_score"] for r in reply.raise_for_status().json()["results"]}


def same(ours, theirs):
    assert list(ours) == list(theirs), (ours, theirs)


def server_overhead(client, reader, cases):
    """The first round meets new documents, and the second finds the last of them in the cache."""
    for state, pick, repeats in (("new", lambda r: r, len(cases)), ("cached", lambda r: -1, 21)):
        compare(
            f"`/v2/rerank`, {COUNT} {state} documents",
            lambda repeat, pick=pick: rerank(client, *cases[pick(repeat)]),
            "`reader.rank`",
            lambda repeat, pick=pick: reader.rank(*cases[pick(repeat)]).order,
            repeats=repeats,
            target=OVERHEAD,
            check=same,
        )


def adapter_overhead(reader, question, texts):
    """Cached documents make the library call its cheapest, and so the overhead its largest."""
    documents = [Document(text) for text in texts]
    nodes = [NodeWithScore(node=TextNode(text=text)) for text in texts]
    stack = [haystack.Document(content=text) for text in texts]
    compressor, ranker = MidsightCompressor(reader), MidsightRanker(reader)
    postprocessor = MidsightPostprocessor(reader)
    calls = {
        "LangChain": lambda _: compressor.compress_documents(documents, question),
        "LlamaIndex": lambda _: postprocessor.postprocess_nodes(nodes, query_str=question),
        "Haystack": lambda _: ranker.run(question, stack)["documents"],
    }
    for name, call in calls.items():
        compare(
            f"{name} adapter, {COUNT} cached documents",
            call,
            "`reader.arrange`",
            lambda _: reader.arrange(question, texts).sources,
            repeats=11,
            target=OVERHEAD,
            check=lambda ours, theirs: same([len(ours)], [len(theirs)]),
        )


def answers(client, reader, count):
    """A budget keeps the prompt short, and the documents are cached, so the overhead shows most."""
    (example,) = load_examples("bios", questions=1, documents=count, seed=count).examples
    question, texts = example.question, [document.content for document in example.documents]
    compressor, documents = MidsightCompressor(reader, budget=200), list(map(Document, texts))
    for fix in ("weigh", "blind"):
        body = {"query": question, "documents": texts, "fix": fix, "budget": 200}
        calls = {
            "`/v1/answer`": lambda _, b=body: client.post("/v1/answer", json=b).json()["text"],
            "LangChain": lambda _, f=fix: compressor.answer(question, documents, fix=f).text,
        }
        for name, call in calls.items():
            call(0)
            compare(
                f"{name}, `{fix}` within a budget, {count} documents",
                call,
                "`reader.answer`",
                lambda _, f=fix: reader.answer(question, texts, f, budget=200).text,
                repeats=5,
                target=OVERHEAD,
            )


def sixteen_clients(client, questions, texts):
    gaps = []

    def ask(question):
        return rerank(client, question, texts)

    def check(together, in_turn):
        gaps.extend(abs(a[i] - b[i]) for a, b in zip(together, in_turn, strict=True) for i in a)

    with ThreadPoolExecutor(16) as clients:
        compare(
            "16 clients at once, cached documents",
            lambda _: list(clients.map(ask, questions)),
            "the same requests in turn",
            lambda _: list(map(ask, questions)),
            target="at least 1×",
            check=check,
        )
    note(f"Sixteen clients: scores differ from one at a time by at most {max(gaps):.1g}.")


def flat_memory(words):
    """Every document is new, so each request evicts from the full cache."""
    bound, chance, blocks = 8 << 20, random.Random(0), 2 if QUICK else 10

    def ask(count):
        for _ in range(count):
            texts = [" ".join(chance.choices(words, k=chance.randint(5, 20))) for _ in range(5)]
            rerank(client, " ".join(chance.choices(words, k=6)), texts)

    with tempfile.TemporaryDirectory() as folder:
        tiny_model("llama").save_pretrained(folder)
        tiny_tokenizer().save_pretrained(folder)
        with server(folder, "--max-cache-bytes", str(bound)) as (client, process):
            while client.get("/health").json()["cached_bytes"] < 0.99 * bound:
                ask(20)
            sizes = [process.memory_info().rss / 2**20]
            for _ in range(blocks):
                ask(100)
                sizes.append(process.memory_info().rss / 2**20)
    late = sizes[blocks // 2 :]
    slope = statistics.linear_regression(range(len(late)), late).slope
    note(
        f"Server memory over {100 * blocks:,} requests with a full {bound >> 20} MiB cache (a tiny "
        f"random model): {sizes[0]:.1f} MiB at the start and {sizes[-1]:.1f} at the end; "
        f"{slope:+.2f} MiB per 100 requests in the second half. Target: flat."
    )


def main():
    examples = load_examples("bios", questions=16, documents=COUNT).examples
    cases = [(e.question, [d.content for d in e.documents]) for e in examples]
    if "--memory" not in sys.argv:
        reader, measured = midsight.load(SMALL), cases[: 1 if QUICK else 5]
        reader.rank(*cases[-1])
        with server(SMALL) as (client, _):
            rerank(client, *cases[-1])
            server_overhead(client, reader, measured)
            for count in (4, COUNT * 6):
                answers(client, reader, count)
            sixteen_clients(client, [question for question, _ in cases], measured[-1][1])
        adapter_overhead(reader, *measured[-1])
    flat_memory(" ".join(text for _, texts in cases for text in texts).split())


if __name__ == "__main__":
    main()
