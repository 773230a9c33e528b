"""Choose a fix on one part of the questions, and test it on the other."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from midsight.fixes.base import PLAIN
from midsight.studies import stats
from midsight.studies.audit.bounds import Bounds, gain, share
from midsight.studies.audit.results import Choice
from midsight.studies.audit.verdict import MIN_QUESTIONS

KEEPS_EVIDENCE = 0.9
"""A fix that drops documents must be shown to keep all the gold on this share of questions."""

_CHOOSING = 0.4
_AS_GOOD = 0.02
_CHEAPER = 2 / 3


def choose_fix(
    scores: Mapping[str, Bounds | ArrayLike],
    seconds: Mapping[str, float] | None = None,
    seed: int = 0,
    given: str = PLAIN,
    barred: Collection[str] = (),
) -> Choice:
    """`scores[fix]` is [questions] or [questions, slots], from 0 to 1, and must include `none`.

    A question with a missing score is left out. `seconds` is the time of one answer: a fix that
    comes within two points of the best, in at most two thirds of its time, is preferred. The fix
    `given` stays until it is shown to harm, or another to beat it. None `barred` is chosen.
    """
    tables = {fix: Bounds.of(table) for fix, table in scores.items()}
    usable = np.flatnonzero(np.all([table.whole for table in tables.values()], 0))
    rivals = [fix for fix in tables if fix != PLAIN and fix not in barred]
    kept = "" if given == PLAIN else f" The audit could not tell, so it keeps {given}."
    if len(tables) == 1:
        kept = kept and f" The profile keeps {given}."
        return _untested(
            given, f"No fix was tried. Compare some with --fixes, such as reorder.{kept}"
        )
    if len(usable) < MIN_QUESTIONS:
        return _untested(given, f"Choosing a fix needs at least {MIN_QUESTIONS} questions.{kept}")
    if not rivals:
        return _untested(
            given, f"No fix that keeps every document was tried, such as reorder.{kept}"
        )
    if given in tables and (own := gain(tables[given][usable], tables[PLAIN][usable])).high < 0:
        kept = f" {given} is given up: it changes accuracy by {stats.points(own)} points."
        given = PLAIN
    shuffled = np.random.default_rng(abs(seed)).permutation(usable)
    choosing, testing = np.split(shuffled, [round(_CHOOSING * len(usable))])

    def lead(fix: str, other: str) -> stats.Interval:
        return gain(tables[fix][testing], tables[other][testing])

    accuracy = {fix: tables[fix][choosing].likely.mean() for fix in rivals}
    best = max(rivals, key=lambda fix: (accuracy[fix], fix == given))
    times = seconds or {}
    cheap = [
        fix
        for fix in rivals
        if accuracy[fix] >= accuracy[best] - _AS_GOOD
        and times.get(fix, np.inf) < _CHEAPER * times.get(best, 0)
        and best != given
    ]
    candidate = min(cheap, key=times.__getitem__, default=best)
    found, fix = lead(candidate, PLAIN), given
    effect = f"changes accuracy by {stats.points(found)} points on the other {len(testing):,}"
    summed = f"The best on {len(choosing):,} questions, {candidate}, {effect}"
    if found.low <= 0:
        reason = f"No fix is shown to help. {summed}.{kept}"
    elif given != candidate and given in tables and (over := lead(candidate, given)).low <= 0:
        reason = f"{summed}, and differs from {given} by {stats.points(over)}.{kept}"
    else:
        fix = candidate
        reason = f"Use {candidate}. Chosen on {len(choosing):,} questions, it {effect}."
        if candidate != best:
            reason += (
                f" It is the cheap choice: it did as well as {best} in "
                f"{times[candidate] / times[best]:.0%} of the time, and differs from it by "
                f"{stats.points(lead(candidate, best))} points held out."
            )
    held_out = {label: share(table[testing]).json() for label, table in tables.items()}
    return {
        "fix": fix,
        "reason": reason,
        "candidate": candidate,
        "chosen_on": len(choosing),
        "gain": found.json(),
        "held_out": held_out,
    }


def _untested(fix: str, reason: str) -> Choice:
    return Choice(fix=fix, reason=reason, candidate=None, chosen_on=0, gain=None, held_out={})
