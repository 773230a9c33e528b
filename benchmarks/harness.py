"""What every `speed_*.py` shares: time Midsight beside its plain alternative, in one run.

A script calls `compare` once for each row. `--quick` shrinks the inputs, to check that it runs.
"""

import os
import statistics
import sys
import threading
import time
from dataclasses import dataclass

import psutil

QUICK = "--quick" in sys.argv
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MEDIUM = "HuggingFaceTB/SmolLM2-360M-Instruct"
GRANITE = "ibm-granite/granite-4.0-350m"
HEADER = (
    "| what | Midsight, s | alternative | its time, s | ratio (range) | n | added memory, MiB "
    "| target |\n|---|---|---|---|---|---|---|---|"
)


@dataclass
class Sample:
    seconds: float
    added_bytes: int
    result: object


def measure(work):
    """One call's time, the most that it added to this process's resident memory, and its result."""
    process, done = psutil.Process(os.getpid()), threading.Event()
    before = peak = process.memory_info().rss

    def watch():
        nonlocal peak
        while not done.wait(0.05):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        result = work()
    finally:
        seconds = time.perf_counter() - start
        done.set()
        watcher.join()
    return Sample(seconds, peak - before, result)


def compare(what, ours, alternative, theirs, *, repeats=3, target="", check=None):
    """Print one table row. `ours` and `theirs` take the repeat's number, and take turns.

    The ratio is their time over ours. `check(ours, theirs)` sees each pair of results.
    """
    pairs = []
    for repeat in range(1 if QUICK else repeats):
        pairs.append([measure(lambda w=work, r=repeat: w(r)) for work in (ours, theirs)])
        if check:
            check(*(sample.result for sample in pairs[-1]))
    ratios = [b.seconds / a.seconds for a, b in pairs]
    sides = list(zip(*pairs, strict=True))
    times = [statistics.median(sample.seconds for sample in side) for side in sides]
    memory = [max(sample.added_bytes for sample in side) >> 20 for side in sides]
    print(
        f"| {what} | {times[0]:.3g} | {alternative} | {times[1]:.3g} "
        f"| {statistics.median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f}) "
        f"| {len(pairs)} | {memory[0]} against {memory[1]} | {target} |",
        flush=True,
    )
    return statistics.median(ratios)


def open_pair(name, dtype=None, attention="sdpa", **options):
    """A reader as `load` gives it, and the stock model in the same dtype. Both are warm."""
    import torch
    from transformers import AutoModelForCausalLM

    import midsight

    torch.set_grad_enabled(False)
    reader = midsight.load(name, dtype=dtype, max_new_tokens=32, **options)
    stock = AutoModelForCausalLM.from_pretrained(
        name, dtype=dtype_of(reader), attn_implementation=attention
    )
    stock(torch.arange(64)[None])
    return reader, stock


def dtype_of(reader):
    return reader.engine.describe()["dtype"]


def note(text):
    """Print a measured fact that is no comparison of two times."""
    print(f"- {text}", flush=True)
