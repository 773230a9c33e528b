"""Choose a fix on one part of the questions, and test it on the other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from midsight.fixes.base import PLAIN
from midsight.studies import stats
from midsight.studies.audit.verdict import MIN_QUESTIONS

_CHOOSING = 0.4
_AS_GOOD = 0.02
_CHEAPER = 2 / 3


@dataclass(frozen=True)
class Choice:
    """`fix` is the one to use: `candidate` if its held-out `gain` is above zero, else `none`."""

    fix: str
    reason: str
    candidate: str | None = None
    chosen_on: int = 0
    gain: dict[str, Any] | None = None
    held_out: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each fix's accuracy on the questions that had no part in the choice."""


def choose_fix(
    scores: Mapping[str, ArrayLike], seconds: Mapping[str, float] | None = None, seed: int = 0
) -> Choice:
    """`scores[fix]` is [questions] or [questions, slots], from 0 to 1, and must include `none`.

    A question with a missing score is left out. `seconds` is the time of one answer: a fix that
    comes within two points of the best, in at most two thirds of its time, is preferred.
    """
    tables = {fix: np.asarray(table, float) for fix, table in scores.items()}
    means = {fix: table.mean(1) if table.ndim > 1 else table for fix, table in tables.items()}
    usable = np.flatnonzero(~np.isnan(np.stack(list(means.values()))).any(0))
    rivals = [fix for fix in means if fix != PLAIN]
    if not rivals:
        return Choice(PLAIN, "No fix was tried. Compare some with --fixes, such as reorder,focus.")
    if len(usable) < MIN_QUESTIONS:
        return Choice(PLAIN, f"Choosing a fix needs at least {MIN_QUESTIONS} questions.")
    shuffled = np.random.default_rng(abs(seed)).permutation(usable)
    choosing, testing = np.split(shuffled, [round(_CHOOSING * len(usable))])
    accuracy = {fix: means[fix][choosing].mean() for fix in rivals}
    best = max(rivals, key=accuracy.__getitem__)
    times = seconds or {}
    cheap = [
        fix
        for fix in rivals
        if accuracy[fix] >= accuracy[best] - _AS_GOOD
        and times.get(fix, np.inf) < _CHEAPER * times.get(best, 0)
    ]
    candidate = min(cheap, key=times.__getitem__, default=best)
    gain = stats.difference(means[candidate][testing], means[PLAIN][testing])
    effect = f"changes accuracy by {stats.points(gain.json())} points on the other {len(testing):,}"
    if gain.low > 0:
        reason = f"Use {candidate}. Chosen on {len(choosing):,} questions, it {effect}."
        if candidate != best:
            lead = stats.difference(means[candidate][testing], means[best][testing])
            reason += (
                f" It is the cheap choice: it did as well as {best} in "
                f"{times[candidate] / times[best]:.0%} of the time, and differs from it by "
                f"{stats.points(lead.json())} points held out."
            )
    else:
        reason = (
            f"No fix is shown to help. The best on {len(choosing):,} questions, {candidate}, "
            f"{effect}."
        )
    held_out = {fix: stats.proportion(found[testing]).json() for fix, found in means.items()}
    fix = candidate if gain.low > 0 else PLAIN
    return Choice(fix, reason, candidate, len(choosing), gain.json(), held_out)
