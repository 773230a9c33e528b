"""Fixes and scorers on held-out questions. It computes what it lacks, and prints what it has.

python benchmarks/answers.py SETS SIZE SET QUESTIONS --fixes a,b --scorers c,d --slots 1,5,10

Scorers, and the gold alone, are measured with the gold in the middle slot. Several sets, written
`a,b`, are pooled.
"""

import argparse
import json
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from profiles import model_name
from sets import examples

import midsight
from midsight.core.files import write_text
from midsight.fixes.base import Plan
from midsight.grading.metrics import as_metric, grade
from midsight.studies import stats
from midsight.studies.audit.task import recall
from midsight.studies.sweep import sweeps

ALONE = "gold alone"


@cache
def open_reader(size, no_profile):
    reader = midsight.load(model_name(size), cache_bytes=4 << 30)
    return replace(reader, profile=midsight.Profile(reader.engine.name)) if no_profile else reader


def fill(row, example, given):
    """Add to `row` each answer and recall that it lacks."""
    count = len(example.documents)
    (sweep,) = sweeps(example, {count: (count // 2,)}, "answers", 0)
    gold = sweep.example.gold
    others = [index for index in sweep.middle if index not in gold]
    orders = {s: (*others[: s - 1], *gold, *others[s - 1 :]) for s in given.slots}
    wanted = [(fix, slot) for slot in given.slots for fix in ["none", *given.fixes]]
    fixes = [pair for pair in [*wanted, (ALONE, 1)] if key(*pair) not in row]
    scorers = [scorer for scorer in given.scorers if scorer not in row]
    if not fixes and not scorers:
        return
    reader = open_reader(given.size, given.no_profile)
    case, middle = reader.case(example.question, sweep.example.documents), orders[count // 2]
    for scorer in scorers:
        values = case.scores(reader.scorer(scorer), middle).values
        row[scorer] = recall(values, np.isin(middle, gold))[1]
    plans = [Plan(gold) if f == ALONE else reader.fix(f).plan(case, orders[s]) for f, s in fixes]
    replies = reader.reply(case, plans, max_new_tokens=given.max_new_tokens) if plans else []
    for pair, plan, reply in zip(fixes, plans, replies, strict=True):
        kept = set(gold) <= set(plan.order)
        row[key(*pair)] = {"kept": kept, "size": len(plan.order), "text": reply.text}


def key(fix, slot):
    return f"{fix} at {slot}"


def show(rows, given):
    def column(fix, slot, name="right"):
        return np.array([float(row[key(fix, slot)][name]) for row in rows])

    def share(values):
        return stats.percent(stats.proportion(values).json())

    alone = column(ALONE, 1)
    print(f"\n{given.size} {given.set}, n={len(rows)}, the gold alone {share(alone)}")
    print("| fix | slot | accuracy | against none | loss won back | all gold kept | documents |")
    draws = np.random.default_rng(0).integers(len(rows), size=(4000, len(rows)))
    for fix in ["none", *given.fixes]:
        for slot in given.slots:
            right, plain = column(fix, slot), column("none", slot)
            gain, loss = right - plain, alone - plain
            back = "no loss shown"
            if (lost := loss[draws].mean(1)).min() > 0:
                low, high = np.quantile(gain[draws].mean(1) / lost, [0.025, 0.975])
                back = f"{gain.mean() / loss.mean():.0%} ({100 * low:.0f} to {100 * high:.0f})"
            print(
                f"| `{fix}` | {slot} | {share(right)} "
                f"| {stats.points(stats.difference(right, plain).json())} | {back} "
                f"| {share(column(fix, slot, 'kept'))} | {column(fix, slot, 'size').mean():.1f} |"
            )
    for scorer in given.scorers:
        print(f"Recall@3 of `{scorer}`: {share([row[scorer] for row in rows])}")


def measure(name, given, end):
    words = [given.size, name, given.documents, given.max_new_tokens, given.no_profile]
    folder = given.folder / "answers" / "-".join(map(str, words))
    folder.mkdir(parents=True, exist_ok=True)
    found = examples(given.folder, name, given.questions, given.documents)
    for number, example in enumerate(found):
        if time.monotonic() > end:
            return
        path = folder / f"{number}.json"
        row = json.loads(path.read_text()) if path.exists() else {}
        fill(row, example, given)
        write_text(path, json.dumps(row))
        for reply in (value for value in row.values() if isinstance(value, dict)):
            (reply["right"],) = grade(as_metric("match", [example]), example, [reply["text"]])
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("size")
    parser.add_argument("set")
    parser.add_argument("questions", type=int)
    parser.add_argument("--documents", type=int, default=10)
    parser.add_argument("--slots", type=lambda text: [int(slot) for slot in text.split(",")])
    parser.add_argument("--max-new-tokens", type=int, default=48)
    parser.add_argument("--fixes", type=lambda text: text.split(","), default=[])
    parser.add_argument("--scorers", type=lambda text: text.split(","), default=[])
    parser.add_argument("--no-profile", action="store_true", help="as if none were shipped")
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after about this long")
    given = parser.parse_args()
    given.slots = sorted({given.documents // 2, *(given.slots or ())})
    end = time.monotonic() + given.seconds
    show([row for name in given.set.split(",") for row in measure(name, given, end)], given)


if __name__ == "__main__":
    main()
