"""How often the audit's verdict is wrong, on simulated models whose bias is known.

python benchmarks/verdict_simulation.py [--quick]
"""

import sys
from collections import Counter

import numpy as np
from scipy.special import ndtri

from midsight.studies import stats
from midsight.studies.audit.verdict import BIASED, DEFAULT_MARGIN, FAIR, judge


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


def simulate(trials, questions, accuracy, seed=0, **model):
    """The share of each verdict, of intervals that hold the true gap, and the mean gap seen."""
    rng, counts = np.random.default_rng(seed), Counter()
    for _ in range(trials):
        table = answers(rng, questions, accuracy, **model)
        verdict = judge(table, range(1, len(accuracy) + 1), DEFAULT_MARGIN)
        size = verdict.facts.get("bias", {}).get("size")
        counts[verdict.name] += 1
        counts["covered"] += not size or size["low"] <= np.ptp(accuracy) <= size["high"]
        counts["gap"] += np.ptp(table.mean(0))
    return Counter({name: count / trials for name, count in counts.items()})


def rate(share, trials):
    found = stats.proportion(np.arange(trials) < round(share * trials))
    return f"{found.value:.1%} ({100 * found.low:.1f} to {100 * found.high:.1f})"


def main(trials):
    print(f"A fair model, {trials} audits a row\n")
    print("| questions | slots | accuracy | answers | called biased | mean gap seen, points |")
    print("|---|---|---|---|---|---|")
    rows = [(20, 5, 0.6, "alike"), (50, 5, 0.6, "alike"), (100, 5, 0.6, "alike")]
    rows += [(400, 5, 0.6, "alike"), (100, 2, 0.6, "alike"), (100, 11, 0.6, "alike")]
    rows += [(100, 5, 0.95, "alike"), (100, 5, 0.6, "neighbours"), (100, 5, 0.6, "graded")]
    for seed, (questions, slots, level, style) in enumerate(rows):
        found = simulate(trials, questions, np.full(slots, level), seed, style=style)
        cells = (questions, slots, f"{level:.0%}", style, rate(found[BIASED], trials))
        print("|", " | ".join(map(str, cells)), f"| {100 * found['gap']:.1f} |", flush=True)

    trials //= 4
    print(f"\nA dip in the middle of 5 slots, from 70%: biased / not, {trials} audits a cell\n")
    sizes, covered = (20, 50, 100, 200, 400), []
    print("| true gap, points |", " | ".join(f"{n} questions" for n in sizes), "|")
    print("|---" * (1 + len(sizes)) + "|")
    for gap in (0, 10, 15, 20, 30, 50):
        row = [simulate(trials, n, dip(5, 0.7, gap / 100), 100 * gap + n) for n in sizes]
        covered += [found["covered"] for found in row]
        cells = (f"{found[BIASED]:.0%} / {found[FAIR]:.0%}" for found in row)
        print(f"| {gap} |", " | ".join(cells), "|", flush=True)
    print(
        f"\nThe interval held the true gap in {np.mean(covered):.1%}; {min(covered):.1%} at worst."
    )


if __name__ == "__main__":
    main(40 if "--quick" in sys.argv else 2000)
