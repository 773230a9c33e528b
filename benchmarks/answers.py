"""Fixes and scorers with the gold in the middle slot. It resumes, and prints what it has.

python benchmarks/answers.py SETS SIZE SET QUESTIONS --fixes a,b --scorers c,d
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from profiles import model_name
from sets import examples

import midsight
from midsight import stats
from midsight.fixes.base import Plan
from midsight.metrics import as_metric, grade
from midsight.studies.audit.sweep import sweeps
from midsight.studies.audit.task import recall


def one_question(reader, example, fixes, scorers):
    count = len(example.documents)
    (sweep,) = sweeps(example, {count: (count // 2,)}, "answers", 0)
    case, order = reader.case(example.question, sweep.example.documents), sweep.middle
    row = {"recall": {}}
    for scorer in scorers:
        values = case.scores(reader.scorer(scorer), order).values
        row["recall"][scorer] = recall(values, np.isin(order, sweep.example.gold))[1]
    plans = {fix: reader.fix(fix).plan(case, order) for fix in ["none", *fixes]}
    plans["gold alone"] = Plan(sweep.example.gold)
    replies = [reply.text for reply in reader.reply(case, list(plans.values()))]
    right = grade(as_metric(None, [example]), example, replies)
    row["right"] = dict(zip(plans, right, strict=True))
    row["kept"] = {fix: set(sweep.example.gold) <= set(plan.order) for fix, plan in plans.items()}
    row["size"] = {fix: len(plan.order) for fix, plan in plans.items()}
    return row


def show(rows):
    def column(key, name):
        return [float(row[key][name]) for row in rows]

    print(f"n={len(rows)}\n| fix | accuracy | against none | all gold kept | documents |")
    for fix in rows[0]["right"]:
        accuracy, kept = (stats.proportion(column(key, fix)).json() for key in ("right", "kept"))
        gain = stats.difference(column("right", fix), column("right", "none")).json()
        print(
            f"| `{fix}` | {stats.percent(accuracy)} | {stats.points(gain)} "
            f"| {stats.percent(kept)} | {np.mean(column('size', fix)):.1f} |"
        )
    for scorer in rows[0]["recall"]:
        found = stats.percent(stats.proportion(column("recall", scorer)).json())
        print(f"Recall@3 of `{scorer}`: {found}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("size")
    parser.add_argument("set")
    parser.add_argument("questions", type=int)
    parser.add_argument("--documents", type=int, default=10)
    parser.add_argument("--max-new-tokens", type=int, default=48)
    parser.add_argument("--fixes", type=lambda text: text.split(","), default=["focus"])
    parser.add_argument("--scorers", type=lambda text: text.split(","), default=[])
    parser.add_argument("--no-profile", action="store_true", help="as if none were shipped")
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after about this long")
    given = parser.parse_args()
    words = [given.size, given.set, given.documents, given.max_new_tokens, given.no_profile]
    path = given.folder / "answers" / f"{'-'.join(map(str, words))}.jsonl"
    path.parent.mkdir(exist_ok=True)
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    methods = [given.fixes, given.scorers]
    rows = [row for row in rows if row["methods"] == methods]
    waiting = examples(given.folder, given.set, given.questions, given.documents)[len(rows) :]
    if waiting and given.seconds:
        reader = midsight.load(model_name(given.size), dtype="float32", cache_bytes=1 << 30)
        if given.no_profile:
            reader = replace(reader, profile=midsight.Profile(reader.engine.name))
        reader, start = reader.with_prompt(max_new_tokens=given.max_new_tokens), time.monotonic()
        for example in waiting:
            rows.append(one_question(reader, example, *methods) | {"methods": methods})
            with path.open("a") as file:
                print(json.dumps(rows[-1]), file=file)
            if time.monotonic() - start > given.seconds:
                break
    show(rows)


if __name__ == "__main__":
    main()
