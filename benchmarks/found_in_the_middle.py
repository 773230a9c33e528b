"""The paper's ranking and its fix, under its template, on held-out questions.

python benchmarks/found_in_the_middle.py SETS MODEL QUESTIONS

Replies and scores are saved, and a stopped run goes on unless the code has changed. With 0
questions it only prints them.
"""

import json
import sys
from pathlib import Path

import numpy as np
from answers import CODE, DOCUMENTS, check_public, fill
from calibration_features import WORDS
from results import right, share
from sets import examples, shortened

import midsight
from midsight.core.files import write_text
from midsight.studies import stats

SCORERS = ("attention", "calibrated", "shortest", "bm25")
FIXES = ["none", "found-in-the-middle"]
FIXES += [f"found-in-the-middle:temperature={t}" for t in (1, 2)]


def ask(sets, model, count, folder):
    reader = midsight.load(model, template="question-both")
    for number, whole in enumerate(examples(sets, "test-nq", count, DOCUMENTS)):
        path = folder / f"{number:03}.json"
        if not path.exists() or json.loads(path.read_text())["code"] != CODE:
            row, example = {"code": CODE, "scores": {}, "replies": {}}, shortened(whole, WORDS)
            fill(row, reader, example, FIXES, SCORERS)
            if not number:
                check_public(row, reader, example, FIXES[1], SCORERS[0])
            write_text(path, json.dumps(row))


def among_best(rows, scorer, shift=0):
    """Whether the gold, or the document `shift` slots after it, is among the best three."""
    best = (np.argsort(-np.array(row["scores"][scorer]), kind="stable")[:3] for row in rows)
    return np.array([row["gold"][0] + shift in own for row, own in zip(rows, best, strict=True)])


def show(rows):
    print(f"n={len(rows)}")
    for scorer in SCORERS:
        own, beside = (among_best(rows, scorer, shift) for shift in (0, 1))
        lift = stats.points(stats.difference(own, among_best(rows, "attention")))
        print(f"{scorer}: Recall@3 {share(own)}, {lift}; the next slot's {share(beside)}")
    for fix in FIXES:
        gain = stats.points(stats.difference(right(rows, fix), right(rows, "none")))
        print(f"{fix}: {share(right(rows, fix))}, {gain}")


def main(sets, model, count):
    folder = Path(sets, "found-in-the-middle", Path(model).name)
    folder.mkdir(parents=True, exist_ok=True)
    if int(count):
        ask(sets, model, int(count), folder)
    show([json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))])


if __name__ == "__main__":
    main(*sys.argv[1:])
