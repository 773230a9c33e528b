"""The audit's page, and its part of a comparison."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from midsight.report import audit_tables as tables
from midsight.report.account import account, apply_lines
from midsight.report.audit_explorer import explorer, unsure_replies
from midsight.report.charts import Chart, Series, heat_map, line_chart
from midsight.report.page import Block, Code, Details, Page, Section, Table
from midsight.report.probe import gap_chart
from midsight.runs.store import Store
from midsight.studies.audit import verdict
from midsight.studies.audit.grades import Grades
from midsight.studies.audit.results import Summary
from midsight.studies.probe.results import Gap
from midsight.studies.results import Estimate
from midsight.studies.stats import percent, points

_TONES: dict[str, Literal["good", "bad", "warn"]] = {verdict.BIASED: "bad", verdict.FAIR: "good"}
_SLOT = "slot of the gold document"


def page(store: Store, summary: Summary) -> Page:
    sections = list(_sections(summary)) if summary["questions"] else []
    grades = Grades(store)
    if summary["unsure"]["shown"]:
        sections.append(unsure_replies(grades, summary))
    if summary["explored"]["shown"]:
        sections.append(explorer(grades, summary))
    if lines := account(summary):
        sections.append(Section("The data and the run", lines))
    lead = [summary["explanation"], *summary["warnings"]]
    if summary["choice"]:
        lead.insert(1, summary["choice"]["reason"])
    title = f"Midsight audit of {summary['model']} on {summary['data']}"
    return Page(title, summary["headline"], sections, _TONES.get(summary["verdict"], "warn"), lead)


def compare(summaries: dict[str, Summary]) -> list[Section]:
    rows, plain, fixed = [], [], []
    for label, summary in summaries.items():
        fix, size = summary["choice"]["fix"] if summary["choice"] else None, tables.gap(summary)
        rows.append([label, summary["verdict"], size, percent(summary["gold_alone"]), fix])
        if summary["accuracy_by_slot"]:
            plain.append(_series(label, summary["fixes"]["none"]["by_slot"]))
            shown = fix if fix and fix in summary["fixes"] else "none"
            fixed.append(_series(f"{label}: {shown}", summary["fixes"][shown]["by_slot"]))
    blocks: list[Block] = [Table(["run", "verdict", "gap", "gold alone", "fix chosen"], rows)]
    for name, series, caption in (
        ("accuracy-by-slot", plain, "With no fix. Bands are 95% intervals."),
        ("fixed-accuracy-by-slot", fixed, "With each run's chosen fix, on all its questions."),
    ):
        if series:
            blocks.append(line_chart(name, caption, series, _SLOT, "accuracy"))
    attention = [
        _series(label, summary["attention_by_slot"]["others"])
        for label, summary in summaries.items()
        if summary["attention_by_slot"]
    ]
    if attention:
        blocks.append(_attention_chart(attention, "Attention on distractors."))
    return [Section("Audits", blocks)]


def _sections(summary: Summary) -> Iterator[Section]:
    if summary["accuracy_by_slot"]:
        yield Section("Accuracy by slot", [_accuracy_chart(summary), tables.accuracy(summary)])
    if summary["fixes"]:
        yield Section("Fixes", _fixes(summary))
    if summary["by_kind"]:
        yield Section("Kinds of question", _kinds(summary))
    if summary["by_length"]:
        charts = [_length_chart(summary)] if summary["accuracy_by_slot"] else []
        yield Section("Length", [*charts, tables.lengths(summary)])
    if summary["recall"]:
        yield Section("Ranking", [_recall_chart(summary), tables.recall(summary)])
    if found := summary["attention_by_slot"]:
        series = [_series("the gold", found["gold"]), _series("a distractor", found["others"])]
        whose = own["name"] if (own := summary["settings"]["scorer_model"]) else "the model"
        caption = f"What the last token of {whose} pays to a document in each slot."
        yield Section("Attention", [_attention_chart(series, caption)])
    if summary["gap"]:
        yield Section("Knowing and telling", _gap(summary["gap"]))


def _series(label: str, by_slot: Mapping[str, Estimate]) -> Series:
    return Series.of(label, [int(slot) for slot in by_slot], list(by_slot.values()))


def _accuracy_chart(summary: Summary) -> Chart:
    series = [
        _series("no fix" if label == "none" else label, fix["by_slot"])
        for label, fix in summary["fixes"].items()
    ]
    levels = {
        "gold alone": summary["gold_alone"]["value"],
        "closed book": summary["closed_book"]["value"],
    }
    caption = "The same questions and documents at every point. Bands are 95% intervals."
    if len({estimate["n"] for estimate in summary["fixes"]["none"]["by_slot"].values()}) > 1:
        caption = "Later questions were asked only in the deciding slots. Bands are 95% intervals."
    x_label = f"{_SLOT}, among {summary['documents']}"
    name = summary["score_name"]
    return line_chart("accuracy-by-slot", caption, series, x_label, name, levels=levels)


def _fixes(summary: Summary) -> list[Block]:
    blocks: list[Block] = [tables.fixes(summary), *tables.searched(summary)]
    choice, fixes = summary["choice"], summary["fixes"]
    if summary["accuracy_by_slot"] and len(fixes) > 1:
        blocks.append(tables.fixes_by_slot(summary))
    if choice:
        blocks += [choice["reason"], Code(apply_lines(summary, "profile.json"))]
    if choice and choice["held_out"]:
        rows = [
            [
                label,
                fix["method"],
                percent(choice["held_out"][label]),
                *(points(fix["difference_by_slot"].get(str(slot))) for slot in summary["slots"]),
            ]
            for label, fix in fixes.items()
        ]
        columns = ["fix", "in full", "held out", *(f"slot {slot}" for slot in summary["slots"])]
        caption = "Held out: the questions with no part in the choice. Slots: points over none."
        blocks.append(Details("Each fix, held out and by slot", [Table(columns, rows, caption)]))
    return blocks


def _kinds(summary: Summary) -> list[Block]:
    by_kind = summary["by_kind"]
    blocks: list[Block] = [tables.kinds(summary)] if summary["fixes"] else []
    series = [
        _series(kind, row["fixes"]["none"]["by_slot"])
        for kind, row in by_kind.items()
        if row["fixes"] and row["fixes"]["none"]["by_slot"]
    ]
    if 1 < len(series) <= 7:
        name = summary["score_name"]
        blocks.append(line_chart("accuracy-by-kind", "With no fix.", series, _SLOT, name))
    rows = [
        [kind, *(percent(found["1"]["mean"]) for found in row["recall"].values())]
        for kind, row in by_kind.items()
    ]
    return [*blocks, Table(["Recall@1", *summary["recall"]], rows)]


def _length_chart(summary: Summary) -> Chart:
    curves = {n: row["fixes"]["none"]["by_slot"] for n, row in summary["by_length"].items()}
    width = max(map(len, curves.values()))
    grid = np.full((len(curves), width), np.nan)
    for row, curve in enumerate(curves.values()):
        columns = np.linspace(0, width - 1, len(curve)).round().astype(int)
        grid[row, columns] = np.array([estimate["value"] for estimate in curve.values()], float)
    tested = "; ".join(f"{', '.join(curve)} of {count}" for count, curve in curves.items())
    return heat_map(
        "length-by-slot",
        f"With no fix. The slots, from left to right: {tested}.",
        grid,
        _SLOT,
        "documents",
        summary["score_name"],
        x_ticks=["earliest", *[""] * (width - 2), "latest"],
        y_ticks=list(curves),
        percent=True,
    )


def _recall_chart(summary: Summary) -> Chart:
    k = "3" if summary["documents"] > 3 else "1"
    series = [_series(name, found[k]["by_slot"]) for name, found in summary["recall"].items()]
    caption = f"How often the gold is among a scorer's best {k}. Ties are shared evenly."
    levels = {"chance": summary["recall_by_chance"][k]}
    return line_chart("recall-by-slot", caption, series, _SLOT, f"Recall@{k}", levels=levels)


def _attention_chart(series: list[Series], caption: str) -> Chart:
    caption += " The mean over its tokens and all heads and layers; 1 is the average document."
    return line_chart("attention-by-slot", caption, series, "slot", "attention", percent=False)


def _gap(gap: Gap) -> list[Block]:
    text = (
        f"A linear probe on layer {gap['layer']} names the gold's slot "
        f"{gap['probe_accuracy']:.0%} of the time on held-out questions (chance "
        f"{gap['chance']:.0%}, shuffled labels {gap['shuffled_accuracy']:.0%})."
    )
    if gap["generation_accuracy"] is not None:
        text += (
            f" Of the replies with a grade, {gap['generation_accuracy']:.0%} are right: a gap of "
            f"{points(gap['gap'])} points on {gap['questions']} questions."
        )
    text += " The probe command adds the layers and more controls."
    return [text, gap_chart(gap)]
