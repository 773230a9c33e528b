"""The page of an attention run, and its findings in words."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from midsight.report.charts import Chart, Series, heat_map, line_chart
from midsight.report.page import Block, Details, Page, Section, Shaded, Table
from midsight.runs.store import Store
from midsight.studies import stats
from midsight.studies.attention.results import Empty, Shown, Summary, WrongAnswers
from midsight.studies.attention.summary import relative_layers
from midsight.studies.results import model_name
from midsight.studies.stats import number

_UNIT = "attention (1 = the mean)"
_STAGES = {"attention": "before calibration", "calibrated": "after calibration"}
# Each check's name, its value without any structure, and what Hsieh et al. report.
_CHECKS = {
    "slots_agree": ("Two documents order two slots alike", "0.50", "0.83"),
    "documents_agree": ("Two slots order two documents alike", "0.50", "0.72"),
    "linear": ("Spearman of the documents' gaps, linear", "0", "0.76"),
    "log_linear": ("Spearman of the documents' gaps, log-linear", "0", "0.75"),
    "explained": ("Variance explained by relevance + bias", "0", None),
    "log_explained": ("Variance of the log explained by relevance + bias", "0", None),
}


def findings(summary: Summary | Empty) -> list[str]:
    if "by_slot" not in summary:
        return []
    before, after = (
        [number(ends["first"], "+.2f"), number(ends["last"], "+.2f")]
        for ends in summary["ends_over_middle"].values()
    )
    checks = summary["additivity"]
    texts = [
        f"Against the middle slots, and in units of the mean attention, the first slot gets "
        f"{before[0]} and the last {before[1]}. After calibration: {after[0]} and {after[1]}. "
        f"n = {summary['questions']} questions.",
        f"Additivity: documents agree on the order of two slots at {number(checks['slots_agree'])}"
        f", and slots on the order of two documents at {number(checks['documents_agree'])}. "
        "Chance is 0.50.",
    ]
    if top := summary["gold_first"]:
        texts.append(
            f"The gold has the top score in {stats.percent(top['attention'])} of the questions "
            f"before calibration and {stats.percent(top['calibrated'])} after. "
            f"Chance is {top['chance']:.0%}."
        )
    if wrong := summary["wrong_answers"]:
        texts.append(_wrong_text(wrong))
    notes = summary["notes"]
    left_out = [f"Left out: {count:,} ({reason})." for reason, count in notes["left_out"].items()]
    return [*texts, *notes["data_notes"], *left_out]


def page(store: Store, summary: Summary | Empty) -> Page:
    title = f"Attention: {model_name(summary['settings'])} on {summary['notes']['data']}"
    parts = (_slots, _layers, _additivity, _wrong, _shown)
    drawn = [part(summary) for part in parts] if "by_slot" in summary else []
    sections = [section for section in drawn if section.blocks]
    return Page(title, "Where the last token attends", sections, lead=findings(summary))


def compare(summaries: Mapping[str, Summary | Empty]) -> list[Section]:
    runs = {label: summary for label, summary in summaries.items() if "by_slot" in summary}
    charts = [
        _slot_chart(stage, f"Attention by slot, {words}.", [(k, s, stage) for k, s in runs.items()])
        for stage, words in _STAGES.items()
    ]
    rows = [[label, " ".join(findings(summary))] for label, summary in runs.items()]
    blocks: list[Block] = [*charts, _checks_table(runs), Table(["run", "findings"], rows)]
    return [Section("Attention", blocks)] if runs else []


def _wrong_text(wrong: WrongAnswers) -> str:
    text = f"Of {wrong['replies']:,} replies, {wrong['wrong']:,} were wrong"
    if wrong["cut_short"]:
        text += f" and {wrong['cut_short']:,} were unsure or cut short"
    if not wrong["traced"]:
        return f"{text}. No wrong one could be traced to a document."
    return (
        f"{text}. Of the {wrong['traced']:,} wrong ones that trace to one document, "
        f"{stats.percent(wrong['most_attended'])} came from the most attended (chance "
        f"{wrong['most_attended_chance']:.0%}), and {stats.percent(wrong['upper_half'])} from the "
        f"more attended half (chance {wrong['upper_half_chance']:.0%})."
    )


def _slot_chart(name: str, caption: str, lines: list[tuple[str, Summary, str]]) -> Chart:
    series = [
        Series.of(label, range(1, len(estimates) + 1), estimates)
        for label, summary, key in lines
        for estimates in [summary["by_slot"][key]]
    ]
    return line_chart(f"slots-{name}", caption, series, "slot", _UNIT, percent=False)


def _slots(summary: Summary) -> Section:
    labels = _STAGES | {"neutral": "the dummy document"}
    blocks: list[Block] = [
        "The last prompt token's attention on a token of each document, over all heads and the "
        "layers that see the whole prompt. Every document takes every slot once. Calibration "
        "subtracts the attention on a dummy document in the same slot.",
        _slot_chart(
            "profile",
            "Attention by slot, with 95% intervals over questions.",
            [(label, summary, key) for key, label in labels.items()],
        ),
    ]
    if gap := summary["gold_over_others"]:
        caption = f"In the same slot, the gold gets {number(gap, '+.2f')} against the others."
        lines = [("gold", summary, "gold"), ("other documents", summary, "others")]
        blocks.append(_slot_chart("gold", caption, lines))
    return Section("By slot", blocks)


def _layers(summary: Summary) -> Section:
    layers = relative_layers(summary)
    heads = np.array([summary["by_head"][stage] for stage in _STAGES], float)
    slots, blocks = range(1, layers.shape[2] + 1), []
    for name, grids, x, value, what in (
        ("layers", layers, "slot", "slot − mean, over the layer's mean", "layer's profile"),
        ("heads", heads, "head", "ends − middle, over the head's mean", "head's bias"),
    ):
        # Before and after calibration share their colours, so that the two can be compared.
        limit = float(np.percentile(np.abs(grids[0]), 99)) or 1.0
        for (stage, words), grid in zip(_STAGES.items(), grids, strict=True):
            chart = heat_map(
                f"{name}-{stage}",
                f"Each {what}, {words}. Values past the scale take its end colours.",
                grid,
                x,
                "layer",
                value,
                x_ticks=slots if x == "slot" else None,
                diverging=True,
                limit=limit,
            )
            blocks.append(chart)
    if len(summary["layers"]) < layers.shape[1]:
        note = (
            "Some layers have no attention, or cannot see the early slots. Other figures omit them."
        )
        return Section("By layer and head", [note, *blocks])
    return Section("By layer and head", blocks)


def _checks_table(runs: Mapping[str, Summary]) -> Table:
    rows = [
        [name, *(number(run["additivity"][key]) for run in runs.values()), chance, paper]
        for key, (name, chance, paper) in _CHECKS.items()
    ]
    caption = "The paper is Hsieh et al. (arXiv 2406.16008): a 7B model, NQ, 20 documents."
    return Table(["check", *runs, "chance", "the paper"], rows, caption)


def _additivity(summary: Summary) -> Section:
    text = "Calibration assumes that attention is a document's relevance plus its slot's bias."
    return Section("Is the bias additive?", [text, _checks_table({"this run": summary})])


def _wrong(summary: Summary) -> Section:
    wrong, blocks = summary["wrong_answers"], []
    if wrong and wrong["traced"]:
        shares = wrong["by_rank"]
        chart = line_chart(
            "wrong-answers",
            "A wrong answer is traced to the document whose rare words it repeats.",
            [Series.of("wrong answers", range(1, len(shares) + 1), shares)],
            "the source's rank by attention (1 = most attended)",
            "share of wrong answers",
            levels={"chance": wrong["most_attended_chance"]},
        )
        blocks.append(chart)
    return Section("Where wrong answers come from", blocks)


def _shown(summary: Summary) -> Section:
    blocks: list[Block] = []
    for place, shown in enumerate(summary["shown"]):
        expected = "; ".join(shown["answers"]) or None
        own: list[Block] = [
            Table(
                ["question", "answer", "reply"], [[shown["question"], expected, shown["output"]]]
            ),
            f"Shaded by attention, {_STAGES['attention']}:",
            _shaded(shown, "attention"),
            Details(_STAGES["calibrated"].capitalize(), [_shaded(shown, "calibrated")]),
        ]
        blocks += [Details(shown["question"], own)] if place else own
    return Section("One question", blocks)


def _shaded(shown: Shown, stage: Literal["attention", "calibrated"]) -> Shaded:
    values = np.array(shown[stage])
    weights = (values - values.min()) / (np.ptp(values) or 1)
    rows = enumerate(zip(shown["documents"], shown["gold"], values, weights, strict=True), 1)
    return Shaded(
        [
            (f"Slot {slot}{', gold' * gold}: {value:z.2f}", text, float(weight))
            for slot, (text, gold, value, weight) in rows
        ]
    )
