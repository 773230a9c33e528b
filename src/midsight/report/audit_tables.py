"""An audit's summary as rows of text, for the page and the terminal alike."""

from typing import Any

from midsight.report.page import Table
from midsight.studies.stats import percent, points

Summary = dict[str, Any]


def accuracy(summary: Summary) -> Table:
    fixes = summary["fixes"]
    rows = [
        [f"slot {slot}", *(percent(fix["by_slot"][str(slot)]) for fix in fixes.values())]
        for slot in summary["slots"]
    ]
    blank = [""] * (len(fixes) - 1)
    rows.append(["gold alone", percent(summary["gold_alone"]), *blank])
    rows.append(["closed book", percent(summary["closed_book"]), *blank])
    count = fixes["none"]["accuracy"]["n"]
    caption = f"{count:,} questions, {summary['documents']} documents. 95% intervals in brackets."
    return Table([summary["score_name"], *fixes], rows, caption)


def fixes(summary: Summary) -> Table:
    key = "changed" if summary["measure"] == "changes" else "accuracy"
    rows = [
        [
            label,
            percent(fix[key]),
            points(fix["difference"]),
            "–" if fix["seconds"] is None else f"{fix['seconds']:.2f} s",
            "–" if fix["cut_share"] is None else f"{fix['cut_share']:.0%}",
        ]
        for label, fix in summary["fixes"].items()
    ]
    name = "answer changes" if key == "changed" else summary["score_name"]
    caption = (
        "The mean over slots, and its paired difference from none in points. Time is the median "
        f"of {summary['fixes']['none']['timed_questions']} answers, each alone and with nothing "
        "cached. Cut replies reached the token limit."
    )
    return Table(["fix", name, "difference", "time", "cut replies"], rows, caption)


def recall(summary: Summary) -> Table:
    chance = summary["recall_by_chance"]
    rows = [
        [scorer, *(percent(found[k]["mean"]) for k in chance)]
        for scorer, found in summary["recall"].items()
    ]
    rows.append(["chance", *(f"{value:.0%}" for value in chance.values())])
    caption = "The mean over slots. shortest reads no word: a scorer has to beat it, not chance."
    return Table(["scorer", *(f"Recall@{k}" for k in chance)], rows, caption)


def kinds(summary: Summary) -> Table:
    labels = list(summary["fixes"])
    rows = []
    for kind, row in summary["by_kind"].items():
        lead = [kind + " *" * (not row["in_verdict"]), row["questions"]]
        for label in labels:
            found = row["fixes"][label]
            rows.append([*lead, label, percent(found["accuracy"]), points(found["difference"])])
            lead = ["", ""]
    caption = "Kinds marked * are no part of the verdict. Differences are paired, from none."
    return Table(["kind", "questions", "fix", summary["score_name"], "difference"], rows, caption)


def lengths(summary: Summary) -> Table:
    key = "changed" if summary["measure"] == "changes" else "accuracy"
    rows = [
        [
            count,
            row["verdict"],
            points((row["bias"] or {}).get("size")),
            *(percent(fix[key]) for fix in row["fixes"].values()),
        ]
        for count, row in summary["by_length"].items()
    ]
    caption = "Each length is tested on its own. The run's verdict is that of the longest."
    return Table(["documents", "verdict", "gap", *summary["fixes"]], rows, caption)


def account(summary: Summary) -> list[str]:
    """What was done to the data, and what the run used."""
    notes, usage = summary["notes"], summary["usage"]
    lines = list(notes["data_notes"])
    if notes["left_out"]:
        reasons = "; ".join(f"{count:,} ({why})" for why, count in notes["left_out"].items())
        lines.append(f"Questions left out: {reasons}.")
    if usage["calls"]:
        text = (
            f"{usage['calls']:,} calls used {usage['prompt_tokens']:,} prompt tokens and "
            f"{usage['completion_tokens']:,} new tokens"
        )
        if usage["uncounted_calls"]:
            text += f", besides {usage['uncounted_calls']:,} that the server gave no count for"
        lines.append(
            text + ("." if usage["cost"] is None else f", at a cost of {usage['cost']:.4g}.")
        )
    return lines
