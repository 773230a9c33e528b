"""How often the audit's verdict is wrong, on simulated models whose bias is known.

python benchmarks/verdict_simulation.py [--quick] [PART ...], where the parts are those of `PARTS`
"""

import sys
from collections import Counter

import numpy as np
from scipy.special import ndtri

from midsight.studies import stats
from midsight.studies.audit import sequential
from midsight.studies.audit.bias import LEVEL, Pairs
from midsight.studies.audit.bounds import Bounds
from midsight.studies.audit.choice import choose_fix
from midsight.studies.audit.rounds import Looks, spans, wants_controls
from midsight.studies.audit.verdict import BIASED, DEFAULT_MARGIN, FAIR, judge

MARGIN = DEFAULT_MARGIN / 100
GRADED = {
    "near 0.9, and 4% are 0": lambda rng, n: (rng.random(n) > 0.04) * rng.uniform(0.9, 0.95, n),
    "0.2, and 5% are 1": lambda rng, n: np.where(rng.random(n) < 0.05, 1, 0.2),
    "0, 0.5, 0.67 or 1": lambda rng, n: rng.choice([0, 0.5, 0.67, 1], n, p=[0.3, 0.1, 0.1, 0.5]),
    "skewed, beta(0.3, 3)": lambda rng, n: rng.beta(0.3, 3, n),
    "the mean of five slots": lambda rng, n: answers(rng, n, np.full(5, 0.6)).mean(1),
}


def answers(rng, questions, accuracy, correlation=0.5, style="alike"):
    """[questions, slots] of right and wrong. `correlation` is the part owed to the question.

    In the style "neighbours" nearby slots agree more than distant ones; "graded" gives scores.
    """
    slots = len(accuracy)
    noise = rng.normal(size=(questions, slots))
    if style == "neighbours":
        noise = noise.cumsum(1) / np.sqrt(np.arange(1, slots + 1))
    own = rng.normal(size=(questions, 1))
    ease = ndtri(accuracy) - np.sqrt(correlation) * own - np.sqrt(1 - correlation) * noise
    return np.clip(0.5 + ease / 2, 0, 1) if style == "graded" else (ease > 0).astype(float)


def dip(slots, level, gap):
    """Accuracy that is `level` at the ends and `gap` lower in the middle."""
    return level - gap * (1 - np.linspace(-1, 1, slots) ** 2)


def until_sure(rng, table):
    """The verdict and its calls. The model is right 85% of the time alone, and 5% closed book."""
    slots, asked = range(1, table.shape[1] + 1), np.full(table.shape, np.nan)
    given, controls = (
        rng.random((2, len(table))) < [[0.85], [0.05]],
        np.full((2, len(table)), np.nan),
    )
    looks, columns, controlled = Looks(), slice(None), True
    for span in spans(len(table)):
        rows = slice(span.start, span.stop)
        asked[rows, columns] = table[rows, columns]
        controls[:, rows] = given[:, rows] if controlled else np.nan
        alone, closed = map(Bounds.of, controls[:, : span.stop])
        controlled = controlled and wants_controls(alone, closed, span.stop)
        seen = asked[: span.stop]
        if controlled or span.stop == len(table) or may_be_settled(seen):
            verdict = judge(
                seen, slots, DEFAULT_MARGIN, alone=alone, closed=closed, until_sure=True
            )
            if looks.settle(verdict):
                break
        columns = sequential.deciding(seen, MARGIN)
    return verdict, (~np.isnan(asked)).sum() + (~np.isnan(controls)).sum()


def may_be_settled(seen):
    """Spares the search for an interval at the looks that settle nothing."""
    leads = Pairs(Bounds.of(seen)).least
    return sequential.p_value(leads) <= LEVEL or sequential.ruled_out(leads, MARGIN, MARGIN).all()


def simulate(trials, questions, accuracy, seed=0, sure=False, **model):
    """The share of each verdict and of intervals that hold the true gap; the mean gap seen."""
    rng, counts, calls = np.random.default_rng(seed), Counter(), []
    truth = np.ptp(accuracy)
    if truth and model.get("style") == "graded":
        truth = np.ptp(answers(rng, 10**6, accuracy, **model).mean(0))
    for _ in range(trials):
        table = answers(rng, questions, accuracy, **model)
        if sure:
            verdict, spent = until_sure(rng, table)
            calls.append((verdict["verdict"], spent))
        else:
            verdict = judge(table, range(1, len(accuracy) + 1), DEFAULT_MARGIN)
        size = verdict["bias"] and verdict["bias"]["size"]
        counts[verdict["verdict"]] += 1
        counts["covered"] += not size or size["low"] <= truth <= size["high"]
        counts["gap"] += np.ptp(table.mean(0))
    return Counter({name: count / trials for name, count in counts.items()} | {"calls": calls})


def rate(share, trials):
    found = stats.proportion(np.arange(trials) < round(share * trials))
    return f"{found.value:.1%} ({100 * found.low:.1f} to {100 * found.high:.1f})"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def false_alarms(trials):
    columns = (
        "questions",
        "slots",
        "accuracy",
        "answers",
        "called biased",
        "mean gap seen, points",
    )
    heading(f"A fair model, {trials} audits a row", *columns)
    rows = [(20, 5, 0.6, "alike"), (50, 5, 0.6, "alike"), (100, 5, 0.6, "alike")]
    rows += [(400, 5, 0.6, "alike"), (100, 2, 0.6, "alike"), (100, 11, 0.6, "alike")]
    rows += [(100, 5, 0.95, "alike"), (100, 5, 0.6, "neighbours"), (100, 5, 0.6, "graded")]
    for seed, (questions, slots, level, style) in enumerate(rows):
        found = simulate(trials, questions, np.full(slots, level), seed, style=style)
        gap = f"{100 * found['gap']:.1f}"
        row(questions, slots, f"{level:.0%}", style, rate(found[BIASED], trials), gap)


def power(trials):
    trials, sizes, covered = trials // 4, (20, 50, 100, 200, 400), []
    title = f"A dip in the middle of 5 slots, from 70%: biased / not, {trials} audits a cell"
    heading(title, "true gap, points", *(f"{n} questions" for n in sizes))
    for gap in (0, 10, 15, 20, 30, 50):
        cells = [simulate(trials, n, dip(5, 0.7, gap / 100), 100 * gap + n) for n in sizes]
        covered += [found["covered"] for found in cells]
        row(gap, *(f"{found[BIASED]:.0%} / {found[FAIR]:.0%}" for found in cells))
    print(
        f"\nThe interval held the true gap in {np.mean(covered):.1%}; {min(covered):.1%} at worst."
    )


def stopping(trials):
    columns = ("true gap, points", "answers", "audits", "biased", "cleared", "interval holds")
    heading("--until-sure, 5 slots from 70%, at most 500 questions", *columns, "calls: mean, 90th")
    rows = [(0, "alike", 2), (0, "neighbours", 4), (0, "graded", 4), (10, "alike", 4)]
    rows += [(15, "alike", 4), (30, "alike", 2), (30, "graded", 4), (50, "alike", 4)]
    within = []
    for seed, (gap, style, fewer) in enumerate(rows):
        count = trials // fewer
        found = simulate(count, 500, dip(5, 0.7, gap / 100), seed, sure=True, style=style)
        names, calls = map(np.array, zip(*found["calls"], strict=True))
        half = 1.96 * calls.std() / np.sqrt(count)
        spent = f"{calls.mean():,.0f} ± {half:.0f}, {np.quantile(calls, 0.9):,.0f}"
        row(gap, style, count, *(rate(found[k], count) for k in (BIASED, FAIR, "covered")), spent)
        for name, most in {0: [(FAIR, 1000), (FAIR, 1400)], 30: [(BIASED, 350)]}.get(gap, ()):
            share = rate(np.mean((names == name) & (calls <= most)), count)
            within += [f"Gap {gap}: {name} within {most} calls in {share}."] * (style == "alike")
    print("", *within, sep="\n")


def coverage(trials, scores, questions):
    """The share of intervals of a mean of graded scores that hold the true mean."""
    rng = np.random.default_rng(questions)
    truth = GRADED[scores](rng, 10**6).mean()
    found = map(stats.proportion, GRADED[scores](rng, trials * questions).reshape(trials, -1))
    return np.mean([estimate.low <= truth <= estimate.high for estimate in found])


def graded(trials):
    sizes = (20, 50, 100, 400)
    title = f"Intervals that hold the true mean, of {trials} a cell"
    heading(title, "scores", *(f"{n} questions" for n in sizes))
    for scores in GRADED:
        row(scores, *(f"{coverage(trials, scores, n):.1%}" for n in sizes))


def kept(trials, questions):
    """The share of audits that keep the fix they were given, when it truly gains 17 points."""
    rng, count = np.random.default_rng(questions), 0
    for _ in range(trials):
        both = answers(rng, questions, np.repeat([0.58, 0.75], [5, 1]))
        scores = {"none": both[:, :5], "given": both[:, [5] * 5]}
        count += choose_fix(scores, given="given")["fix"] == "given"
    return count / trials


def choice(trials):
    print(f"\nA fix that gains 17 points is kept by {rate(kept(trials, 35), trials)} of {trials}")
    print("audits of 35 questions.")


PARTS = {"false-alarms": false_alarms, "power": power, "until-sure": stopping}
PARTS |= {"graded": graded, "choice": choice}

if __name__ == "__main__":
    for part in [name for name in PARTS if name in sys.argv] or PARTS:
        PARTS[part](40 if "--quick" in sys.argv else 2000)
