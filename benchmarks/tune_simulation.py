"""How often `tune` advises the right number of documents, on simulated models where it is known.

python benchmarks/tune_simulation.py [--quick]
"""

import sys
from collections import Counter
from itertools import product

import numpy as np
from scipy.special import ndtri

from midsight.studies import stats
from midsight.studies.audit.bounds import Bounds
from midsight.studies.tune.race import DEFAULT_MARGIN, Trials, decide, finalists
from midsight.studies.tune.tables import CHOOSING, HELD_OUT
from midsight.studies.tune.task import settings_of

COUNTS = (1, 2, 3, 5, 10, 20)
SETTINGS = settings_of(COUNTS, ("none", "reorder"))
GIVEN = SETTINGS.index((20, "none"))
CORRELATIONS = (0.8, 0)
"""The part of an answer's luck that is the question's own, and so shared by its prompts."""

# At each count: how often the evidence is among the documents, and how often it is then read.
MODELS = {
    "a peak at 1": ((0.85, 0.88, 0.9, 0.92, 0.94, 0.95), (0.95, 0.78, 0.7, 0.6, 0.5, 0.4)),
    "a peak at 3": ((0.45, 0.68, 0.88, 0.92, 0.94, 0.95), (0.92, 0.9, 0.9, 0.72, 0.6, 0.5)),
    "a peak at 10": ((0.25, 0.4, 0.5, 0.7, 0.92, 0.95), (0.9, 0.9, 0.9, 0.9, 0.88, 0.7)),
    "level from 5 on": ((0.4, 0.58, 0.72, 0.92, 0.92, 0.92), (0.9,) * 6),
    "rising to 20": ((0.25, 0.38, 0.48, 0.62, 0.78, 0.95), (0.9,) * 6),
}
CLOSE = ((0.5, 0.7, 0.865, 0.92, 0.92, 0.92), (0.9,) * 6)
"""A loss within the margin, which the advice does not promise to find."""


def trial(rng, questions, correlation, retrieved, read):
    """The count advised, and whether it was confirmed. The fix does nothing but redraw the luck."""
    place = [COUNTS.index(setting.documents) for setting in SETTINGS]
    sent = rng.random((questions, 1)) < np.take(retrieved, place)
    luck = np.sqrt(correlation) * rng.normal(size=(questions, 1))
    luck = luck + np.sqrt(1 - correlation) * rng.normal(size=sent.shape)
    right = sent & (luck < ndtri(np.take(read, place)))
    sizes = np.broadcast_to(np.take(COUNTS, place), sent.shape).astype(float)
    trials = Trials(Bounds.of(right), np.zeros(sent.shape), sizes)
    final = finalists(trials[CHOOSING], GIVEN, DEFAULT_MARGIN)
    decision = decide(trials[HELD_OUT], final, DEFAULT_MARGIN)
    return SETTINGS[decision.column].documents, decision.confirmed


def outcomes(rng, questions, correlation, model, runs):
    """Right is the smallest count with the highest accuracy."""
    accuracy = np.multiply(*model)
    best, found = COUNTS[int(np.argmax(accuracy))], Counter()
    for _ in range(runs):
        count, confirmed = trial(rng, questions, correlation, *model)
        side = "right" if count == best else "too few" if count < best else "too many"
        found[side if confirmed else "cannot tell"] += 1
    return found


def main(runs):
    names = ("right", "too few", "too many", "cannot tell")
    print(f"| model | questions | correlation | {' | '.join(names)} |\n|{'---|' * 7}")
    for questions, correlation in product((60, 200, 400), CORRELATIONS):
        rng = np.random.default_rng(0)
        rows = {n: outcomes(rng, questions, correlation, m, runs) for n, m in MODELS.items()}
        rows["all of those"] = sum(rows.values(), Counter())
        rows["3 is 5 points behind 5"] = outcomes(rng, questions, correlation, CLOSE, runs)
        for name, found in rows.items():
            right = stats.percent(
                stats.proportion(np.arange(found.total()) < found["right"]).json()
            )
            others = " | ".join(f"{found[key] / found.total():.1%}" for key in names[1:])
            print(f"| {name} | {questions} | {correlation} | {right} | {others} |")
    print(f"\n{runs} runs of each model.")


if __name__ == "__main__":
    main(20 if "--quick" in sys.argv else 200)
