"""An audit's summary as rows of text, for the page and the terminal alike."""

from midsight.report.page import Table
from midsight.studies.audit.results import Effect, Summary, Verdict
from midsight.studies.stats import percent, points
from midsight.text.wording import counted


def accuracy(summary: Summary) -> Table:
    """With no fix. Counts that say nothing, being equal or zero, are left out."""
    by_slot, unsure = summary["fixes"]["none"]["by_slot"], summary["unsure"]
    found = {f"slot {slot}": estimate for slot, estimate in by_slot.items()}
    found |= {"gold alone": summary["gold_alone"], "closed book": summary["closed_book"]}
    columns = {"no fix": list(found), summary["score_name"]: list(map(percent, found.values()))}
    if len({estimate["n"] for estimate in found.values()}) > 1:
        columns["questions"] = [f"{estimate['n']:,}" for estimate in found.values()]
    if unsure["count"]:
        columns["unsure"] = [*(f"{count:,}" for count in unsure["by_slot"].values()), "", ""]
    count = max(estimate["n"] for estimate in by_slot.values())
    caption = f"{counted(count, 'question')}, {summary['documents']} documents."
    caption += " 95% intervals in brackets."
    if summary["until_sure"]:
        caption += " Only the verdict's interval allows for the early stop."
    return _table(columns, caption)


def fixes_by_slot(summary: Summary) -> Table:
    rows = [
        [label, *map(percent, fix["by_slot"].values())] for label, fix in summary["fixes"].items()
    ]
    return Table(["fix", *(f"slot {slot}" for slot in summary["slots"])], rows)


def fixes(summary: Summary) -> Table:
    found = list(summary["fixes"].values())
    name = "answer changes" if summary["measure"] == "changes" else summary["score_name"]
    columns = {
        "fix": list(summary["fixes"]),
        name: [_measured(fix) for fix in found],
        "difference": [points(fix["difference"]) for fix in found],
    }
    caption = "The mean over slots, and its paired difference from none in points."
    if any(fix["drops"] and fix["kept_gold"]["n"] for fix in found):
        columns["gold kept"] = [percent(f["kept_gold"]) if f["drops"] else "always" for f in found]
        caption += " Gold kept is the share of questions whose prompts all held all their gold."
    if timed := summary["fixes"]["none"]["timed_questions"]:
        columns["time"] = ["–" if f["seconds"] is None else f"{f['seconds']:.2f} s" for f in found]
        caption += f" Time is the median of {timed} answers, each alone and with nothing cached."
    if any(fix["cut_share"] for fix in found):
        columns["cut"] = ["–" if f["cut_share"] is None else f"{f['cut_share']:.0%}" for f in found]
        caption += " Cut replies reached the token limit."
    return _table(columns, caption)


def searched(summary: Summary) -> list[str]:
    """The settings that were found for each fix that needed some."""
    return [
        f"The search for {label} found {fix['method']}."
        for label, fix in summary["fixes"].items()
        if fix["method"] != summary["settings"]["fixes"][label]
    ]


def gap(verdict: Verdict) -> str:
    return points(verdict["bias"]["size"] if verdict["bias"] else None)


def _measured(fix: Effect) -> str:
    return percent(fix.get("changed") or fix["accuracy"])


def _table(columns: dict[str, list[str]], caption: str) -> Table:
    return Table(list(columns), list(zip(*columns.values(), strict=True)), caption)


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
    rows = [
        [
            count,
            row["verdict"],
            gap(row),
            *(_measured(fix) for fix in row["fixes"].values()),
        ]
        for count, row in summary["by_length"].items()
    ]
    caption = "Each length is tested on its own. The run's verdict is that of the longest."
    return Table(["documents", "verdict", "gap", *summary["fixes"]], rows, caption)
