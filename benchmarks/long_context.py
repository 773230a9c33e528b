"""Accuracy by the gold's depth in a long prompt.

python benchmarks/long_context.py OUT MODEL DATA TOKENS...

An audit reads nearly the whole prompt again for each slot of each question. Here a length has one
list of the questions' gold documents, which is read once, and each question has its gold at another
depth in it. OUT gets the replies of each length, and a chart of all that it holds.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import measure

import midsight
from midsight.core.model import Request
from midsight.data.load import load_examples
from midsight.grading.metrics import as_metric, grade
from midsight.report.charts import Series, line_chart
from midsight.studies import stats

QUESTIONS, DEPTHS, NEW_TOKENS = 100, 5, 64


def examples(reader, data, tokens):
    """Questions whose gold is spread evenly through one list of at most `tokens` tokens."""
    asked, left = {}, tokens - 200
    for example in load_examples(data, questions=tokens // 50, documents=2).examples:
        if (gold := example.documents[example.gold[0]]) not in asked:
            left -= 1 + reader.count_tokens(reader.template.line(gold, len(asked) + 1))
            if left < 0:
                break
            asked[gold] = example
    chosen = np.unique(np.linspace(0, len(asked) - 1, QUESTIONS).round()).astype(int).tolist()
    return [replace([*asked.values()][n], documents=(*asked,), gold=(n,)) for n in chosen]


def ask(reader, data, tokens):
    found = examples(reader, data, tokens)
    requests = [Request(reader.template.write(e.question, e.documents)) for e in found]
    sample = measure(lambda: reader.model.complete(requests, NEW_TOKENS))
    print(f"{tokens:,} tokens took {sample.seconds:.0f} s, and {sample.added_bytes >> 20} MiB.")
    return [
        {
            "depth": (example.gold[0] + 0.5) / len(example.documents),
            "tokens": reply.prompt_tokens,
            "answer": example.answers[0],
            "reply": reply.text,
            "finished": reply.finished,
            "score": grade(as_metric("answer", found), example, [reply.text])[0],
        }
        for example, reply in zip(found, sample.result, strict=True)
    ]


def curve(rows):
    """A reply that is unsure, or was cut before a right answer, is left out and counted."""
    label = f"{round(rows[0]['tokens'], -2):,} tokens"
    graded = [r for r in rows if r["score"] or (r["finished"] and r["score"] is not None)]
    parts = [[r["score"] for r in graded if int(r["depth"] * DEPTHS) == n] for n in range(DEPTHS)]
    found = [stats.proportion(part) for part in parts]
    whole = stats.percent(stats.proportion([row["score"] for row in graded]))
    print(f"{label}, n={len(graded)}, {len(rows) - len(graded)} ungraded: {whole}; by depth")
    print("   ", ", ".join(map(stats.percent, found)))
    return Series.of(label, (np.arange(DEPTHS) + 0.5) * 100 / DEPTHS, [f.json() for f in found])


def main(out, model, data, *lengths):
    (folder := Path(out)).mkdir(parents=True, exist_ok=True)
    reader = midsight.load(model) if lengths else None
    for tokens in map(int, lengths):
        (folder / f"{tokens:07}.json").write_text(json.dumps(ask(reader, data, tokens)))
    curves = [curve(json.loads(path.read_text())) for path in sorted(folder.glob("*.json"))]
    depth = "the gold's depth in the prompt, %"
    line_chart("accuracy-by-depth", model, curves, depth, "accuracy").save(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
