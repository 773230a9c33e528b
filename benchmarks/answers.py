"""Answers and scores on held-out questions, saved for `results.py`.

python benchmarks/answers.py SETS MODEL --fixes a,b --scorers c,d

The gold stands in the middle of ten documents. Every plan is made afresh, and a saved reply is
used again only for the same prompt, edits and code. The sets take turns, so a stopped run is
balanced.
"""

import argparse
import hashlib
import json
from pathlib import Path

import numpy as np
from sets import examples

import midsight
from midsight.core.files import write_text
from midsight.fixes.base import Plan
from midsight.studies.sweep import sweeps

ALONE = "gold alone"
ONE_STEP = {"test-nq": 70, "test-xquad": 40, "test-synthwiki": 30}
SEVERAL = {"test-hotpot": 40, "test-lists": 20}
RIVALS = [f"focus:scorer=cross-encoder:keep={k}" for k in (1, 3, 5)]
DOCUMENTS, NEW_TOKENS = 10, 48
PACKAGES = (Path(midsight.__path__[0], name) for name in ("engine", "scorers", "fixes"))
SOURCES = sorted(path for package in PACKAGES for path in package.glob("*.py"))
CODE = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()


def in_the_middle(example):
    count = len(example.documents)
    (sweep,) = sweeps(example, {count: (count // 2,)}, "answers", 0)
    return [sweep.example.documents[i] for i in sweep.middle], [
        sweep.middle.index(i) for i in sweep.example.gold
    ]


def fill(row, reader, example, fixes, scorers):
    documents, gold = in_the_middle(example)
    row |= {"question": example.question, "answers": example.answers, "match": example.match}
    row |= {"documents": [document.content for document in documents], "gold": gold}
    case, given = reader.case(example.question, documents), tuple(range(len(documents)))
    for scorer in scorers:
        row["scores"][scorer] = case.scores(reader.scorer(scorer), given).values.tolist()
    waiting = {}
    for fix in fixes:
        plan = Plan(tuple(gold)) if fix == ALONE else reader.fix(fix).plan(case, given)
        asked = [CODE, case.message(plan.order).text, *filter(None, vars(plan).values())]
        digest = hashlib.sha256(repr(asked).encode()).hexdigest()
        if row["replies"].get(fix, {}).get("digest") != digest:
            row["replies"][fix] = {"digest": digest, "order": plan.order}
            waiting[fix] = plan
    replies = reader.reply(case, list(waiting.values()), max_new_tokens=NEW_TOKENS)
    for fix, reply in zip(waiting, replies, strict=True):
        row["replies"][fix]["text"] = reply.text


def check_public(row, reader, example, fix, scorer):
    """`fill` shares one case among the methods, to save their common work. What it gives must be
    what a user gets from `rank` and `answer`."""
    documents, _ = in_the_middle(example)
    reader.engine.isolated.clear()
    scores = reader.rank(example.question, documents, scorer).scores
    assert np.corrcoef(scores, row["scores"][scorer])[0, 1] > 0.999, scorer
    answer = reader.answer(example.question, documents, fix, max_new_tokens=NEW_TOKENS)
    assert answer.text == row["replies"][fix]["text"], fix


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("model")
    listed = {"type": lambda text: text.split(",")}
    parser.add_argument("--fixes", default=["none", ALONE, *RIVALS, "weigh"], **listed)
    parser.add_argument("--scorers", default=["fusion", "heads", "cross-encoder", "bm25"], **listed)
    parser.add_argument("--skip", type=int, default=0, help="start after this many questions")
    given = parser.parse_args()
    reader = midsight.load(given.model, cache_bytes=2 << 30)
    folder = given.folder / "answers" / Path(given.model).name
    folder.mkdir(parents=True, exist_ok=True)
    turns = {
        (number / count, name, number): example
        for name, count in (ONE_STEP | SEVERAL).items()
        for number, example in enumerate(examples(given.folder, name, count, DOCUMENTS))
    }
    for turn, ((_, name, number), example) in enumerate(sorted(turns.items())[given.skip :]):
        path = folder / f"{name}.{number}.json"
        row = json.loads(path.read_text()) if path.exists() else {"scores": {}, "replies": {}}
        fill(row, reader, example, given.fixes, given.scorers)
        if not turn:
            check_public(row, reader, example, given.fixes[-1], given.scorers[0])
        write_text(path, json.dumps(row))


if __name__ == "__main__":
    main()
