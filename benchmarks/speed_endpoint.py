"""An audit's request rate against a loopback server with 200 ms of latency, 32 requests at once."""

import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
from harness import QUICK, compare, note

import midsight

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fake_server import FakeServer

LATENCY, CONCURRENCY = 0.2, 32
QUESTIONS = 30 if QUICK else 180
IDEAL = CONCURRENCY / LATENCY


def serve(pipe):
    """In its own process. On each message, sends the requests since the last and when they came."""
    times = []

    def answer(prompt):
        times.append(time.perf_counter())
        return "Nobody knows."

    with FakeServer(answer, latency=LATENCY) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send((server.bodies, max(times) - min(times) + LATENCY))
            server.bodies.clear()
            times.clear()


def main():
    pipe, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url, sent, shares = pipe.recv(), [], []
    reader = midsight.load("fake", base_url=url, concurrency=CONCURRENCY, api_key="")
    client = openai.OpenAI(base_url=url, api_key="none")

    def heard():
        pipe.send(True)
        return pipe.recv()

    def audit(repeat):
        with tempfile.TemporaryDirectory() as folder:
            midsight.audit(reader, questions=QUESTIONS, seed=repeat, out=folder)
        sent[:], seconds = heard()
        shares.append(len(sent) / seconds / IDEAL)

    def bare(repeat):
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            list(pool.map(lambda body: client.chat.completions.create(**body), sent))
        heard()

    compare(
        f"endpoint audit of {QUESTIONS} questions, with its data, store and report",
        audit,
        f"the same requests alone, from {CONCURRENCY} threads on the official client",
        bare,
    )
    note(
        f"From its first request to its last reply, an audit of {len(sent):,} requests ran at "
        f"{statistics.median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%}, "
        f"n={len(shares)}) of the ideal {IDEAL:.0f} a second. The target is 85%."
    )


if __name__ == "__main__":
    main()
