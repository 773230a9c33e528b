"""A tuning run's `summary.json`, `records.jsonl` and `profile.json`, from its store alone."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from midsight.runs.store import Store
from midsight.studies import stats
from midsight.studies.audit import records
from midsight.studies.audit.advice import PROFILE, failure_note, stale_profile
from midsight.studies.audit.bounds import present_mean, share
from midsight.studies.audit.grades import Grades
from midsight.studies.audit.summary import usage_of
from midsight.studies.audit.verdict import MIN_QUESTIONS
from midsight.studies.stats import Estimate
from midsight.studies.tune.advice import CONFIRMED, Advice, advise, doubt_of, write_profile
from midsight.studies.tune.effective import EffectiveLength, effective_length
from midsight.studies.tune.race import DEFAULT_MARGIN, Finalists, Race, finalists, race
from midsight.studies.tune.tables import CHOOSING, HELD_OUT, OUTCOMES, Tables


@dataclass(frozen=True)
class HeldOut:
    """The leads are paired, over the best on the choosing questions and over today's setting."""

    accuracy: Estimate
    over_best: Estimate | None
    over_given: Estimate | None


@dataclass(frozen=True)
class Tried:
    """One setting. `accuracy` is on the choosing questions; `outcomes` count all its replies."""

    documents: int
    fix: str
    accuracy: Estimate
    tokens: float
    seconds: float | None
    dropped_after: int | None
    failing: bool
    held_out: HeldOut | None
    outcomes: dict[str, int]


@dataclass(frozen=True)
class Tuning:
    advice: Advice
    margin: float
    model: str
    data: str
    questions: int
    tried: list[Tried]
    retrieved: dict[int, Estimate]
    """By count: the share of questions with all their evidence among so many documents."""
    effective_length: EffectiveLength | None
    failures: dict[str, int]
    truncation: dict[str, Any] | None
    usage: dict[str, Any]
    warnings: list[str]
    settings: dict[str, Any]
    notes: dict[str, Any]


def summarize(store: Store, renew_profile: bool = False) -> dict[str, Any]:
    """A profile that is there may have been edited or deployed, so only `tune` renews it."""
    grades, notes = Grades(store), store.header["notes"]
    tables = Tables(grades.settings, notes["given"])
    records.write(store.folder, grades, tables.add)
    timing, check = store.kept("timing") or {}, store.kept("truncation")
    tables.usage.update(timing.get("usage", {}))
    margin, choosing = store.kept("margin") or DEFAULT_MARGIN, tables.trials[CHOOSING]
    final = finalists(choosing, tables.given, margin)
    advice = advise(store, tables, final, margin)
    if renew_profile or not (store.folder / PROFILE).exists():
        write_profile(store, advice)
    known = tables.needs[~np.isnan(tables.needs)]
    tuning = Tuning(
        advice,
        margin,
        grades.settings["model"]["name"],
        notes["data"],
        int(tables.seen.sum()),
        list(_tried(tables, race(choosing), final, timing.get("seconds"))),
        {count: stats.proportion(known <= count) for count in tables.counts},
        effective_length(tables.lengths, tables.length_tokens, tables.counts),
        dict(tables.failures),
        check,
        usage_of(tables.usage, check, store.kept("price")),
        list(_warnings(store, tables, advice)),
        grades.settings,
        {key: value for key, value in notes.items() if key != "profile"},
    )
    return asdict(tuning)


def _tried(
    tables: Tables, found: Race, final: Finalists, seconds: list[list[float]] | None
) -> Iterator[Tried]:
    held_out, tokens = tables.trials[HELD_OUT], present_mean(tables.tokens, 0)
    for column, setting in enumerate(tables.settings):
        over_best, over_given = (
            None if other == column else held_out.lead(column, other)
            for other in (found.best, final.fallback)
        )
        tested = HeldOut(share(held_out.scores[:, column]), over_best, over_given)
        yield Tried(
            *setting,
            share(tables.trials[CHOOSING].scores[:, column]),
            float(tokens[column]),
            float(np.median(seconds[column])) if seconds and seconds[column] else None,
            found.dropped.get(column),
            column in found.failing,
            tested if column in final.columns else None,
            {name: int((tables.outcomes[:, column] == name).sum()) for name in OUTCOMES},
        )


def _warnings(store: Store, tables: Tables, advice: Advice) -> Iterator[str]:
    if (doubt := doubt_of(store)) and advice.status == CONFIRMED:
        yield doubt
    if (tables.needs == 1).sum() >= MIN_QUESTIONS and np.nanmax(tables.needs) == 1:
        yield (
            "The gold is the first document of every question. If the file put it there, and not "
            "your retriever, this advice sends too few."
        )
    check = store.kept("truncation")
    if check and check["truncated"] is None:
        yield check["message"]
    if tables.failures:
        yield failure_note(tables.failures, tables.first_failure)
    if unsure := int(tables.trials.scores.unsure.sum()):
        yield (
            f"{unsure:,} replies were cut or could not be graded. The intervals allow for any "
            "grade; --judge-model settles those that were not cut."
        )
    if earlier := store.kept("extended from"):
        yield (
            f"This run was extended from {earlier:,} questions. Each further look adds to the "
            "chance that a worse setting passes."
        )
    yield from stale_profile(store, advice.method)
