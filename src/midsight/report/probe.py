"""The page of a probe run, and its charts for several runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from midsight.report.charts import Chart, Series, heat_map, line_chart, plain
from midsight.report.page import Block, Page, Section, Table
from midsight.report.probe_tables import (
    Accuracy,
    accuracy,
    cautions,
    controls,
    correlation,
    figure,
    headline,
)
from midsight.runs.store import Store
from midsight.studies.probe import export
from midsight.studies.probe.arrays import STATES
from midsight.studies.probe.fits import PROBES
from midsight.studies.probe.results import Gap, Lens, Slot, Summary, Unfitted
from midsight.studies.probe.summary import pooled_correlations
from midsight.studies.stats import number, points

_TITLE = "Midsight probe"
_LAYER = "layer, from 0"


def page(store: Store, summary: Summary | Unfitted) -> Page:
    if "by_slot" not in summary:
        return Page(_TITLE, "Too few questions are done to fit a probe.", [])
    sections = [
        Section("Knowing and telling", [gap_chart(summary), _slot_table(summary)]),
        Section("Controls", _controls(summary)),
        Section("Layer by layer", _layers(summary)),
    ]
    if summary["generation_accuracy"] is not None:
        sections.append(Section("Peak layer and answers", _peaks({"slots": summary})))
    if lens := summary["lens"]:
        sections.append(Section("Logit lens", _lens(summary, lens)))
    sections.append(Section("States by slot", [_pca(store, summary)]))
    lead = [
        f"{summary['prompts']:,} prompts on {summary['notes']['data']}, from "
        f"{summary['questions']:,} questions or groups of questions. Each prompt is tested by a "
        "probe that never saw its question, at a layer chosen on other questions. Intervals are "
        "95%. The probe only picks one of the slots, which is easier than writing the answer.",
        *cautions(summary),
    ]
    model = summary["settings"]["model"]
    assert model is not None
    title = f"{_TITLE} of {model['name']} on {summary['notes']['data']}"
    return Page(title, headline(summary), sections, lead=lead)


def compare(summaries: Mapping[str, Summary | Unfitted]) -> list[Section]:
    runs = {label: s for label, s in summaries.items() if "by_slot" in s}
    if not runs:
        return []
    names: list[Accuracy] = ["probe_accuracy", "shuffled_accuracy", "generation_accuracy"]
    table = Table(
        ["run", "probe", "shuffled labels", "answers", "chance", "layer"],
        [
            [label, *(accuracy(s, name) for name in names), f"{s['chance']:.0%}", s["layer"]]
            for label, s in runs.items()
        ],
    )
    depth = [
        Series.of(label, np.linspace(0, 1, len(s["by_layer"])), s["by_layer"])
        for label, s in runs.items()
    ]
    answered = {label: s for label, s in runs.items() if s["generation_accuracy"] is not None}
    blocks: list[Block] = [
        table,
        line_chart("probe-depth", "Probe accuracy by depth.", depth, "share of layers", "accuracy"),
    ]
    for name, noun, shown in (("probe", "Probe", runs), ("generation", "Answer", answered)):
        if series := [_by_slot(label, s["by_slot"], name) for label, s in shown.items()]:
            caption = f"{noun} accuracy by slot."
            blocks.append(line_chart(f"{name}-slots", caption, series, "gold slot", "accuracy"))
    return [Section("Probes", blocks + (_peaks(answered) if answered else []))]


def gap_chart(gap: Gap | Summary) -> Chart:
    series = [_by_slot("probe names the slot", gap["by_slot"], "probe")]
    if gap["generation_accuracy"] is not None:
        series.append(_by_slot("answer is right", gap["by_slot"], "generation"))
    caption = "What the last token's state holds, and what the model answers from the same prefill."
    levels = {"probe's chance": gap["chance"]}
    return line_chart("probe-gap", caption, series, "gold slot", "accuracy", levels=levels)


def _by_slot(label: str, slots: Sequence[Slot], name: str) -> Series:
    probe = [(row["probe"], *row["probe_interval"]) for row in slots]
    answers = [(row["generation"], *row["generation_interval"]) for row in slots]
    columns = zip(*(probe if name == "probe" else answers), strict=True)
    return Series(label, [row["slot"] for row in slots], *columns)


def _slot_table(summary: Summary) -> Table:
    cells = [
        [
            row["slot"],
            figure(row["probe"], row["probe_interval"]),
            figure(row["generation"], row["generation_interval"]),
            "–" if row["peak_layer"] is None else row["peak_layer"],
        ]
        for row in summary["by_slot"]
    ]
    return Table(["slot", "probe", "answers", "peak layer"], cells)


def _controls(summary: Summary) -> list[Block]:
    blocks: list[Block] = [controls(summary)]
    if summary["settings"]["gold"] != "moved":
        blocks.append(
            "One dictionary serves every slot here, and only the key marks a pair as gold. "
            "With an unrelated key the prompts are equal, so that control must be at chance."
        )
    if "unnumbered" not in summary["settings"]["controls"]:
        blocks.append("These prompts put no numbers on the documents, so none can betray the slot.")
    return blocks


def _layers(summary: Summary) -> list[Block]:
    layers, slots = range(len(summary["by_layer"])), summary["by_slot"]
    series = [
        Series.of("probe", layers, summary["by_layer"]),
        Series("shuffled labels", layers, summary["shuffled_by_layer"]),
    ]
    if control := summary["controls"]["unrelated"]:
        series.append(Series("unrelated question", layers, control["by_layer"]))
    caption = (
        f"Held-out accuracy. Validation data chose layer {summary['layer']} (the median over "
        f"folds), which leads the last layer by {points(summary['drop_at_last_layer'])} points."
    )
    levels = {"chance": summary["chance"]}
    return [
        line_chart("probe-layers", caption, series, _LAYER, "accuracy", levels=levels),
        heat_map(
            "probe-layers-by-slot",
            "Held-out accuracy by layer and gold slot.",
            [row["by_layer"] for row in slots],
            _LAYER,
            "gold slot",
            "accuracy",
            y_ticks=[row["slot"] for row in slots],
            percent=True,
        ),
    ]


def _peaks(runs: Mapping[str, Summary]) -> list[Block]:
    shown = {
        label: [row for row in s["by_slot"] if row["peak_layer"] is not None]
        for label, s in runs.items()
    }
    pooled = pooled_correlations(list(runs.values()))
    blocks: list[Block] = [f"{model}: {correlation(found)}" for model, found in pooled.items()]

    def draw(axes: Axes) -> None:
        handles = []
        for own in shown.values():
            spots: list[Any] = [(row["peak_layer"], row["generation"]) for row in own]
            handles.append(axes.scatter(*np.array(spots).reshape(-1, 2).T))
            for spot in set(spots):
                slots = (str(row["slot"]) for at, row in zip(spots, own, strict=True) if at == spot)
                axes.annotate(", ".join(slots), spot, (6, -3), textcoords="offset points", size=9)
        if len(shown) > 1:
            axes.figure.legend(handles, [*map(plain, shown)], loc="outside upper center", ncols=3)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel="peak layer", ylabel="answer accuracy", ylim=(-0.04, 1.04))

    caption = (
        "A numbered point for each slot where the probe beats chance. Its peak is the earliest "
        "layer within one standard error of the best, on validation data."
    )
    return [Chart("probe-peaks", caption, draw)] * any(shown.values()) + blocks


def _lens(summary: Summary, lens: Lens) -> list[Block]:
    layers = range(len(summary["by_layer"]))
    series = [
        Series("the answer", layers, lens["log_probability"]),
        Series("another question's answer", layers, lens["foil_log_probability"]),
    ]
    caption = "The answer's first token, as the model's own final norm and head read each layer."
    return [
        line_chart("probe-lens", caption, series, _LAYER, "mean log-probability", percent=False),
        heat_map(
            "probe-lens-by-slot",
            "How far the answer leads another question's answer, in log-probability.",
            lens["lead_by_slot"],
            _LAYER,
            "gold slot",
            "lead",
            y_ticks=[row["slot"] for row in summary["by_slot"]],
            diverging=True,
        ),
        f"At the last layer the lead is {number(lens['lead'][-1], '+.2f')}, and the token's "
        f"median rank is {lens['median_rank'][-1]:,.0f}. "
        "A model that opens its reply with other words ranks the answer low even when it is right.",
    ]


def _pca(store: Store, summary: Summary) -> Chart:
    spots = export.read(store.folder / PROBES, "pca")
    slots = export.read(store.folder / STATES, "slot")[: len(spots)]

    def draw(axes: Axes) -> None:
        area = float(np.clip(4000 / len(spots), 9, 40))
        dots = axes.scatter(
            spots[:, 0], spots[:, 1], c=slots, s=area, alpha=0.6, lw=0, rasterized=True
        )
        means = np.array([spots[slots == slot].mean(0) for slot in np.unique(slots)])
        axes.plot(*means.T, color="black", marker="o", markersize=4, linewidth=1)
        for slot, spot in zip(np.unique(slots), means, strict=True):
            axes.annotate(str(slot), spot, (4, 4), textcoords="offset points", fontsize=9)
        axes.figure.colorbar(dots, ax=axes, label="gold slot", ticks=MaxNLocator(integer=True))
        first, second = (f"{share:.0%} of variance" for share in summary["pca_variance"])
        axes.set(xlabel=f"component 1 ({first})", ylabel=f"component 2 ({second})")
        axes.grid(False)

    caption = (
        f"PCA of {len(spots):,} states at layer {summary['layer']}, each less its question's "
        "mean. The line joins the slots' means."
    )
    return Chart("probe-pca", caption, draw, (6.8, 4.8))
