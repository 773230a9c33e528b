"""A tuning run's `summary.json`, `records.jsonl` and `profile.json`, from its store alone."""

from collections.abc import Iterator

import numpy as np

from midsight.core.evidence import Evidence
from midsight.studies import stats
from midsight.studies.audit import facts, records
from midsight.studies.audit.advice import keep_profile, stale_profile
from midsight.studies.audit.bounds import share
from midsight.studies.audit.grades import Grades
from midsight.studies.audit.verdict import MIN_QUESTIONS
from midsight.studies.results import frame
from midsight.studies.stats import present_mean
from midsight.studies.tune.advice import CONFIRMED, Adviser, doubt_of
from midsight.studies.tune.effective import effective_length
from midsight.studies.tune.race import DEFAULT_MARGIN, Finalists, Race, finalists, race
from midsight.studies.tune.results import TIMING, Advice, HeldOut, Summary, Timing, Tried, TuneStore
from midsight.studies.tune.tables import CHOOSING, HELD_OUT, OUTCOMES, Tables


def summarize(store: TuneStore, renew_profile: bool = False) -> Summary:
    grades, notes = Grades(store), store.header["notes"]
    tables, timing = (
        Tables(grades.settings, notes),
        store.kept(TIMING) or Timing(seconds=[], usage={}),
    )
    records.write(store.folder, grades, tables.add)
    tables.usage.update(timing["usage"])
    margin, choosing = store.kept(facts.MARGIN) or DEFAULT_MARGIN, tables.trials[CHOOSING]
    final = finalists(choosing, tables.given, margin)
    advice = Adviser(store, tables, final, margin).advice()
    about = {"data": notes["data"], "questions": store.header["units"]}
    evidence: Evidence = {"tune": about, "advice": advice}
    keep_profile(store, renew_profile, fix=advice["method"], evidence=evidence)
    known = tables.needs[~np.isnan(tables.needs)]
    return {
        "advice": advice,
        **tables.account(store, margin),
        "tried": list(_tried(tables, race(choosing), final, timing["seconds"])),
        "retrieved": {str(n): stats.proportion(known <= n).json() for n in tables.counts},
        "effective_length": effective_length(tables.lengths, tables.length_tokens, tables.counts),
        "warnings": list(_warnings(store, tables, advice)),
        **frame(store),
        "settings": grades.settings,
    }


def _tried(
    tables: Tables, found: Race, final: Finalists, seconds: list[list[float]]
) -> Iterator[Tried]:
    held_out, tokens = tables.trials[HELD_OUT], present_mean(tables.tokens, 0)
    for column, setting in enumerate(tables.settings):
        over_best, over_given = (
            None if other == column else held_out.lead(column, other).json()
            for other in (found.best, final.fallback)
        )
        accuracy = share(held_out.scores[:, column]).json()
        tested = HeldOut(accuracy=accuracy, over_best=over_best, over_given=over_given)
        yield {
            **setting.json(),
            "accuracy": share(tables.trials[CHOOSING].scores[:, column]).json(),
            "tokens": float(tokens[column]),
            "seconds": float(np.median(seconds[column])) if seconds and seconds[column] else None,
            "dropped_after": found.dropped.get(column),
            "failing": column in found.failing,
            "held_out": tested if column in final.columns else None,
            "outcomes": {
                name: int((tables.outcomes[:, column] == name).sum()) for name in OUTCOMES
            },
        }


def _warnings(store: TuneStore, tables: Tables, advice: Advice) -> Iterator[str]:
    if (doubt := doubt_of(store)) and advice["status"] == CONFIRMED:
        yield doubt
    if (tables.needs == 1).sum() >= MIN_QUESTIONS and np.nanmax(tables.needs) == 1:
        yield (
            "The gold is the first document of every question. If the file put it there, and not "
            "your retriever, this advice sends too few."
        )
    check = store.kept(facts.TRUNCATION)
    if check and check["truncated"] is None:
        yield check["message"]
    if tables.failures:
        yield tables.failure_note()
    if unsure := int(tables.trials.scores.unsure.sum()):
        yield (
            f"{unsure:,} of the replies could not be graded. The intervals allow for any "
            "grade; --judge-model settles those that were not cut."
        )
    if earlier := store.kept(facts.EXTENDED_FROM):
        yield (
            f"This run was extended from {earlier:,} questions. Each further look adds to the "
            "chance that a worse setting passes."
        )
    yield from stale_profile(store, advice["method"])
