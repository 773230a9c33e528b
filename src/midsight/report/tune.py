"""The page of a tuning run, and its part of a comparison."""

from collections.abc import Iterator
from typing import Literal

from midsight.report import tune_tables as tables
from midsight.report.account import account, apply_lines
from midsight.report.charts import Chart, Series, line_chart, stacked_bars
from midsight.report.page import Block, Code, Details, Page, Section, Table
from midsight.runs.store import Store
from midsight.studies.audit.verdict import INVALID
from midsight.studies.stats import Interval, percent, points
from midsight.studies.tune.advice import CONFIRMED
from midsight.studies.tune.effective import KEPT
from midsight.studies.tune.results import Summary

_TONES: dict[str, Literal["good", "bad"]] = {CONFIRMED: "good", INVALID: "bad"}
_TOKENS = "prompt tokens"
_Cost = Literal["tokens", "seconds"]


def page(store: Store, summary: Summary) -> Page:
    advice = summary["advice"]
    sections = list(_sections(summary)) if summary["questions"] else []
    if lines := account(summary):
        sections.append(Section("The data and the run", lines))
    title = f"Midsight tuning of {summary['model']} on {summary['data']}"
    lead = [advice["reason"], *summary["warnings"]]
    return Page(title, advice["headline"], sections, _TONES.get(advice["status"], "warn"), lead)


def compare(summaries: dict[str, Summary]) -> list[Section]:
    rows, series = [], []
    for label, summary in summaries.items():
        advice, length = summary["advice"], summary["effective_length"]
        tokens = length and f"{length['value']:,} tokens"
        rows.append([label, tables.name(advice), advice["status"], tokens])
        series.append(_curve(f"{label}: {advice['fix']}", summary, advice["fix"], "tokens"))
    caption = "Each run's advised fix, on its choosing questions. Bands are 95% intervals."
    blocks: list[Block] = [
        Table(["run", "advice", "status", "effective length"], rows),
        line_chart("accuracy-by-tokens", caption, series, _TOKENS, "accuracy"),
    ]
    return [Section("Tuning runs", blocks)]


def _sections(summary: Summary) -> Iterator[Section]:
    charts = [_cost_chart(summary, "tokens", _TOKENS)]
    if any(row["seconds"] for row in summary["tried"]):
        charts.append(_cost_chart(summary, "seconds", "seconds for one answer"))
    yield Section("Accuracy against tokens and time", [*charts, tables.tried(summary)])
    yield Section("Held-out questions", [tables.held_out(summary)])
    yield Section("Where answers are lost", _losses(summary))
    yield Section("Effective length", _effective_length(summary))
    text = f"The profile's fix is {summary['advice']['method']}. Pass the documents in your "
    text += "retriever's order."
    yield Section("Use it", [text, Code(apply_lines(summary, "profile.json"))])


def _curve(label: str, summary: Summary, fix: str, cost: _Cost) -> Series:
    rows = [r for r in summary["tried"] if r["fix"] == fix and r[cost] and r["accuracy"]["n"]]
    rows.sort(key=lambda row: row[cost] or 0)
    return Series.of(label, [row[cost] or 0 for row in rows], [row["accuracy"] for row in rows])


def _cost_chart(summary: Summary, cost: _Cost, x_label: str) -> Chart:
    series = [
        _curve("no fix" if fix == "none" else fix, summary, fix, cost)
        for fix in summary["settings"]["fixes"]
    ]
    row = tables.advised(summary)
    caption = (
        f"Each point is a number of documents, and the ring marks {tables.name(row)}. Bands are "
        "95% intervals, and wider for a setting that was dropped early."
    )
    ring = row[cost], row["accuracy"]["value"]
    return line_chart(f"accuracy-by-{cost}", caption, series, x_label, "accuracy", ring=ring)


def _losses(summary: Summary) -> list[Block]:
    rows = [row for row in summary["tried"] if any(row["outcomes"].values())]
    parts = {
        label: [row["outcomes"][key] for row in rows] for key, label in tables.OUTCOMES.items()
    }
    labels = [f"{row['documents']}, {row['fix']}" for row in rows]
    caption = "What became of each setting's questions, by documents and fix."
    blocks: list[Block] = [
        tables.wrong_answers(summary),
        stacked_bars("outcomes", caption, labels, parts),
        Details("The counts", [tables.outcomes(summary)]),
    ]
    retrieved = summary["retrieved"]
    if known := max(found["n"] for found in retrieved.values()):
        shares = [[count, percent(found)] for count, found in retrieved.items()]
        caption = f"The retriever alone, on the {known:,} questions whose evidence is known."
        blocks.append(Table(["first documents", "hold all the evidence"], shares, caption))
    return blocks


def _effective_length(summary: Summary) -> list[Block]:
    if not (found := summary["effective_length"]):
        return [tables.effective_length(summary)]
    lengths = found["lengths"]
    curve = Series.of("no fix", [r["tokens"] for r in lengths], [r["accuracy"] for r in lengths])
    caption = (
        "The gold is always sent, at depths spread evenly over the questions, among more and more "
        "of each question's own distractors. The first point is the gold alone."
    )
    level = {f"{KEPT:.0%} of the gold alone": KEPT * Interval.of(lengths[0]["accuracy"]).value}
    rows = [
        [
            row["documents"] or "gold alone",
            f"{row['tokens']:,}",
            percent(row["accuracy"]),
            points(row["surplus"]) if row["documents"] else None,
        ]
        for row in lengths
    ]
    return [
        tables.effective_length(summary),
        line_chart("effective-length", caption, [curve], _TOKENS, "accuracy", levels=level),
        Table(["documents", "tokens", "accuracy", f"points above {KEPT:.0%}, paired"], rows),
    ]
