"""Accuracy by the gold's depth in a long prompt.

python benchmarks/long_context.py OUT MODEL TOKENS...

An audit reads nearly the whole prompt again for each slot of each question. Here a length has one
list of biographies, which is read once, and each question asks about another person in it. OUT gets
the replies of each length, and a chart of all that it holds.
"""

import json
import sys
from pathlib import Path
from random import Random

import numpy as np
from harness import measure

import midsight
from midsight.core.model import Request
from midsight.core.types import Document, Example
from midsight.data.generated.people import FACTS, biography, cast, coin
from midsight.grading.metrics import as_metric, grade
from midsight.report.charts import Series, line_chart
from midsight.studies import stats

QUESTIONS, DEPTHS, NEW_TOKENS = 100, 5, 32


def examples(reader, tokens):
    """A question on each of some people spread evenly through a list of about `tokens` tokens."""
    rng, documents, asked, left = Random(tokens), [], [], tokens
    for person in cast(rng):
        fact, answer = rng.choice(FACTS), coin(rng, [answer for _, answer in asked])
        documents.append(Document(biography(rng, person, {fact: answer}, [answer])))
        asked.append((rng.choice(fact.questions).format(who=person.name), answer))
        left -= reader.count_tokens(reader.template.line(documents[-1], len(documents)))
        if left < 200:
            break
    chosen = np.unique(np.linspace(0, len(documents) - 1, QUESTIONS).round()).astype(int).tolist()
    return [Example(asked[n][0], tuple(documents), (asked[n][1],), (n,)) for n in chosen]


def ask(reader, tokens):
    found = examples(reader, tokens)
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


def main(out, model, *lengths):
    (folder := Path(out)).mkdir(parents=True, exist_ok=True)
    reader = midsight.load(model) if lengths else None
    for tokens in map(int, lengths):
        (folder / f"{tokens:07}.json").write_text(json.dumps(ask(reader, tokens)))
    curves = [curve(json.loads(path.read_text())) for path in sorted(folder.glob("*.json"))]
    depth = "the gold's depth in the prompt, %"
    line_chart("accuracy-by-depth", model, curves, depth, "accuracy").save(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
