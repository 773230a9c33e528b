"""Ways to answer when the scorer is unsure, on the tuning questions of NQ with SmolLM2-360M.

python benchmarks/variants.py SETS [SECONDS]
"""

import re
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from profiles import reader, samples
from ranking import scores

from midsight.core.model import Request, Steering
from midsight.studies import stats
from midsight.text.lexical import Index
from midsight.text.matching import holds_answer


def by_sentence(message, question, weights):
    """Each sentence gets its document's weight, times up to 4 for its overlap with the question."""
    spans, owners = [], []
    for weight, (start, stop) in zip(weights, message.spans, strict=True):
        ends = [
            start + m.end() for m in re.finditer(r"[a-z)]\.(?= +[A-Z])", message.text[start:stop])
        ]
        spans += zip([start, *ends], [*ends, stop], strict=True)
        owners += [weight] * (len(ends) + 1)
    overlap = Index([message.text[start:stop] for start, stop in spans]).scores(question)
    steering = Steering(tuple(owners * 4 ** (overlap / (overlap.max() or 1))))
    return Request(replace(message, spans=tuple(spans)), steering)


def attempt(model, example, logits):
    case = model.case(example.question, example.documents)
    best = np.argsort(-logits)[:3]
    behind = logits.max() - logits[best]
    three, alpha = case.message(tuple(best)), tuple(np.exp(-2 * behind))
    requests = {
        "the best alone": Request(case.message((best[0],))),
        "second": Request(case.message((best[1],))),
        "those within 1": Request(case.message(tuple(best[behind <= 1]))),
        "the best three": Request(three),
        "the best three, steered": Request(three, Steering(alpha)),
        "the same from the question's rows": Request(three, Steering(alpha, rows="question")),
        "the same by sentence": by_sentence(three, example.question, alpha),
    }
    replies = dict(zip(requests, model.engine.complete(list(requests.values()), 40), strict=True))
    apart = [replies["the best alone"], replies.pop("second")]
    likelihood = [reply.log_probability for reply in apart] - behind[:2]
    replies["the likelier of the best two apart"] = apart[likelihood.argmax()]
    return {name: holds_answer(reply.text, example.answers) for name, reply in replies.items()}


def main(folder, seconds=np.inf):
    model, rows, start = reader("360M"), [], time.monotonic()
    for sample in samples(Path(folder), "360M", "tune-nq", 110, 20):
        logits = scores(sample, model.profile)["`fusion`"]
        if np.diff(np.sort(logits))[-1] < 1.5 and time.monotonic() - start < float(seconds):
            rows.append(attempt(model, sample.example, logits))
    print(f"n={len(rows)}")
    for name in rows[0]:
        own, first = ([float(row[key]) for row in rows] for key in (name, "the best alone"))
        accuracy, gain = stats.proportion(own).json(), stats.difference(own, first).json()
        print(f"| {name} | {stats.percent(accuracy)} | {stats.points(gain)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
