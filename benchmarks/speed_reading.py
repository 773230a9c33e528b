"""Reading a file takes time linear in its questions, and only the chosen questions are mined."""

import json
import random
import tempfile
from pathlib import Path

from harness import QUICK, compare, measure, note

from midsight.data.load import load_examples

LARGE = 2_000 if QUICK else 100_000
SMALL = LARGE // 10


def write(path, questions, documents):
    """Rows with no gold labels, whose documents are 30 words from a vocabulary of 20,000."""
    rng, vocabulary = random.Random(0), [f"w{n}" for n in range(20_000)]
    with path.open("w", encoding="utf-8") as file:
        for n in range(questions):
            texts = [" ".join(rng.choices(vocabulary, k=30)) for _ in range(documents)]
            question = " ".join(texts[0].split()[:6])
            texts[0] += f" code{n}"
            row = {"question": question, "answers": [f"code{n}"], "documents": texts}
            print(json.dumps(row), file=file)
    return path


def same_count(ours, theirs):
    assert len(ours) == sum(map(len, theirs)) == LARGE


with tempfile.TemporaryDirectory() as folder:
    large, small, bare = (
        write(Path(folder, f"{questions}-{documents}.jsonl"), questions, documents)
        for questions, documents in ((LARGE, 4), (SMALL, 4), (LARGE, 1))
    )
    compare(
        f"read {LARGE:,} questions of 4 documents",
        lambda _: load_examples(large, as_given=True).examples,
        f"{SMALL:,} questions, ten times",
        lambda _: [load_examples(small, as_given=True).examples for _ in range(10)],
        target="linear: about 1×",
        check=same_count,
    )
    sample = measure(lambda: load_examples(bare, questions=100, documents=10))
    note(f"Choosing 100 of {LARGE:,} questions and mining for them: {sample.seconds:.2g} s.")
