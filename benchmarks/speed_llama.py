"""An audit and decoding, beside llama.cpp's server on the same cores.

LLAMA_SERVER=PATH python benchmarks/speed_llama.py [audit] [decoding]

Build the server for this processor (cmake -DGGML_NATIVE=ON): a generic build is no fair rival. It
gets flash attention, its prompt cache, and the weights and slots that win a trial.
"""

import json
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import torch
from harness import GRANITE, MEDIUM, QUICK, compare, measure, note

import midsight
from midsight.core.model import Request
from midsight.core.prompt import Message
from midsight.studies.audit.records import prompts

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from llama_server import PROGRAM, serving
from to_gguf import convert

WEIGHTS, SLOTS = ("BF16", "F16", "Q8_0"), 4
QUESTIONS, NEW_TOKENS = (2, 8) if QUICK else (3, 64)
TOPICS = ("the sea", "a railway", "chess", "bread", "volcanoes", "glass")


def complete(address, ids, count):
    body = {"prompt": ids, "n_predict": count, "temperature": 0, "cache_prompt": True}
    with urllib.request.urlopen(f"{address}/completion", json.dumps(body).encode()) as response:
        return json.load(response)


def audit(name, reader, servers, folder):
    """Ours is a whole process. The server is warm, and gets the tokens of its prompts."""

    def ours(seed, questions=QUESTIONS):
        options = f"--questions {questions} --seed {seed} --fixes none --scorers bm25 --no-gap"
        command = ["-m", "midsight", "audit", "bios", "--model", name, "--documents", "10"]
        out = ["--out", folder / str(seed), *options.split()]
        subprocess.run([sys.executable, *command, *out], capture_output=True, check=True)

    def theirs(seed, weights, slots):
        """A question's prompts go in turn, to find their shared start in the cache."""

        def ask(messages):
            for message in messages:
                complete(servers[weights], reader.engine.tokens.encode(message).ids, NEW_TOKENS)

        by_question = groupby(prompts(folder / str(seed)), lambda pair: pair[0]["number"])
        asked = [list(dict.fromkeys(message for _, message in own)) for _, own in by_question]
        with ThreadPoolExecutor(slots) as pool:
            list(pool.map(ask, asked))

    ours(99, 1)
    trials = {(w, 1): measure(lambda w=w: theirs(99, w, 1)).seconds for w in servers}
    best = min(trials, key=trials.get)[0]
    ours(98, QUESTIONS)
    trials[best, SLOTS] = measure(lambda: theirs(98, best, SLOTS)).seconds / QUESTIONS
    note(f"{name}, seconds for a question by weights and slots: {trials}")
    best = min(trials, key=trials.get)
    compare(
        f"`midsight audit`, {name}, {QUESTIONS} questions",
        ours,
        f"a warm llama-server, {best[0]}, {best[1]} at once",
        lambda seed: theirs(seed, *best),
        repeats=5,
        target="2×",
    )


def decoding(name, reader, servers, _):
    """Free text from a short prompt, which gives drafting from the prompt nothing to copy."""
    messages = [Message(f"Write a long essay on the history of {topic}.") for topic in TOPICS]

    def ours(n):
        return reader.model.complete([Request(messages[n])], NEW_TOKENS)[0].completion_tokens

    def theirs(n, weights):
        ids = reader.engine.tokens.encode(messages[n]).ids
        return complete(servers[weights], ids, NEW_TOKENS)["tokens_predicted"]

    def same_length(a, b):
        assert a == b, (a, b)

    ours(-1)
    trials = {weights: measure(lambda w=weights: theirs(-1, w)).seconds for weights in servers}
    for weights in (min(WEIGHTS[:2], key=trials.get), WEIGHTS[2]):
        compare(
            f"A reply of {NEW_TOKENS} tokens, {name}",
            ours,
            f"llama-server, {weights}",
            lambda n, w=weights: theirs(n, w),
            repeats=5,
            target="0.8×" * (weights != "Q8_0"),
            check=same_length,
        )


def main():
    parts = [part for part in (decoding, audit) if part.__name__ in sys.argv] or (decoding, audit)
    options = f"-t {torch.get_num_threads()} -fa on -np {SLOTS} -c {SLOTS * 4096}"
    for name in (MEDIUM, GRANITE):
        with tempfile.TemporaryDirectory() as place, ExitStack() as running:
            servers = {}
            for weights in WEIGHTS:
                convert(name, path := Path(place, f"{weights}.gguf"), weights)
                servers[weights] = running.enter_context(serving(path, options))
                complete(servers[weights], list(range(100, 200)), 4)
            reader = midsight.load(name)
            for part in parts:
                part(name, reader, servers, Path(place))


if __name__ == "__main__":
    main() if PROGRAM else note("llama.cpp was not timed: set LLAMA_SERVER.")
