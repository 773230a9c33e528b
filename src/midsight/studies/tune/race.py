"""Drop poor settings as the questions come in, pick finalists, and test those on held-out ones.

A setting is known here by its column in `Trials`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from midsight.studies import stats
from midsight.studies.audit.bounds import Bounds, gain
from midsight.studies.stats import present_mean

DEFAULT_MARGIN = 10.0
"""A setting is as good as another if it is not shown worse, and this loss is ruled out."""

_FIRST_LOOK = 15
_EARLY_SLACK = 0.03
"""Every look is a chance to drop a good setting, so all but the last ask for this much more."""
_CHEAPER_FINALISTS = 3


@dataclass(frozen=True)
class Trials:
    """[questions, settings], NaN where not asked. A failed call has no score."""

    scores: Bounds
    failed: np.ndarray
    sent: np.ndarray
    """How many documents stood in the prompt."""

    def __len__(self) -> int:
        return len(self.failed)

    def __getitem__(self, rows: slice) -> "Trials":
        return Trials(self.scores[rows], self.failed[rows], self.sent[rows])

    def lead(self, column: int, other: int) -> stats.Interval:
        return gain(self.scores[:, column], self.scores[:, other])

    def cheapest_first(self) -> list[int]:
        """By the documents sent for the first questions, on which every setting was tried."""
        sent = present_mean(self.sent[:_FIRST_LOOK], 0)
        return [int(column) for column in np.argsort(sent, kind="stable")]


@dataclass(frozen=True)
class Race:
    alive: list[int]
    """The cheapest first."""
    best: int
    dropped: dict[int, int]
    """After how many questions."""
    failing: set[int]
    """Those dropped because their calls fail more often than others', as past a window."""


@dataclass(frozen=True)
class Finalists:
    """`candidates` come the cheapest first. Each must be as good as all the `references`."""

    candidates: list[int]
    references: list[int]
    fallback: int
    """What stays if none is: what the user has today, unless that fails."""
    dearer: set[int]
    """Candidates that cost more than the fallback, and so must beat it."""

    @property
    def columns(self) -> list[int]:
        return sorted({*self.candidates, *self.references})


@dataclass(frozen=True)
class Decision:
    """`undecided` are the candidates before `column` that were neither confirmed nor refuted."""

    column: int
    confirmed: bool
    undecided: list[int]


def looks(questions: int) -> Iterator[int]:
    """After how many of the choosing questions settings are dropped."""
    stop = _FIRST_LOOK
    while stop < questions:
        yield stop
        stop += stop // 2
    yield questions


def race(choosing: Trials, seen: int | None = None) -> Race:
    """The race after `seen` questions. It depends on no later one, so it can be run again."""
    alive, failing, dropped = choosing.cheapest_first(), set[int](), dict[int, int]()
    best = alive[0]
    for stop in looks(len(choosing)):
        if seen is not None and stop > seen:
            break
        so_far = choosing[:stop]
        failed = so_far.failed
        surest = min(alive, key=lambda column: np.nansum(failed[:, column]))
        failing |= {c for c in alive if stats.difference(failed[:, c], failed[:, surest]).low > 0}
        working = [column for column in alive if column not in failing]
        accuracy = np.nan_to_num(present_mean(so_far.scores.likely, 0), nan=-1)
        best = working[int(np.argmax(accuracy[working]))]
        slack = _EARLY_SLACK * (stop < len(choosing))
        kept = [column for column in working if not so_far.lead(column, best).high < -slack]
        dropped |= {column: stop for column in alive if column not in kept}
        alive = kept
    return Race(alive, best, dropped, failing)


def finalists(choosing: Trials, given: int, margin: float) -> Finalists:
    """The best, and the cheapest few that come near it. `given` is the user's setting today."""
    found, order = race(choosing), choosing.cheapest_first()
    cheaper = found.alive[: found.alive.index(found.best)]
    leads = {column: choosing.lead(column, found.best).value for column in cheaper}
    near = [column for column in cheaper if leads[column] > -margin / 100]
    if cheaper and not near:  # none of them is shown worse, so the held-out questions must say
        near = [max(cheaper, key=leads.__getitem__)]
    fallback = found.best if given in found.failing else given
    candidates = [*near[:_CHEAPER_FINALISTS], found.best]
    return Finalists(
        [column for column in candidates if column != fallback],
        list(dict.fromkeys([found.best, fallback])),
        fallback,
        set(order[order.index(fallback) + 1 :]),
    )


def decide(held_out: Trials, final: Finalists, margin: float) -> Decision:
    """The cheapest candidate that is confirmed, or else the fallback."""
    undecided: list[int] = []
    for column in final.candidates:
        leads = [held_out.lead(column, other) for other in final.references if other != column]
        shown = all(lead.low > -margin / 100 for lead in leads)
        if any(lead.high < 0 for lead in leads):
            continue
        if column in final.dearer:
            if shown and held_out.lead(column, final.fallback).low > 0:
                return Decision(column, True, undecided)
        elif shown:
            return Decision(column, True, undecided)
        else:
            undecided.append(column)
    return Decision(final.fallback, not undecided, undecided)
