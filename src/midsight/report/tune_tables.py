"""A tuning run's summary as text, for the page and the terminal alike."""

from midsight.report.page import Table
from midsight.studies.stats import percent, points
from midsight.studies.tune.advice import in_words
from midsight.studies.tune.effective import KEPT
from midsight.studies.tune.results import Named, Summary, Tried

OUTCOMES = {
    "right": "right",
    "lost": "sent and lost",
    "not_sent": "retrieved, not sent",
    "never_retrieved": "never retrieved",
    "unknown": "wrong, gold unknown",
    "unsure": "unsure",
    "failed": "call failed",
}


def name(row: Named) -> str:
    return in_words(row["documents"], row["fix"])


def advised(summary: Summary) -> Tried:
    """The advised setting's row."""
    return next(row for row in summary["tried"] if name(row) == name(summary["advice"]))


def tried(summary: Summary) -> Table:
    rows = [
        [
            row["documents"],
            row["fix"],
            percent(row["accuracy"]),
            f"{row['accuracy']['n']:,}",
            None if row["tokens"] is None else f"{row['tokens']:,.0f}",
            None if row["seconds"] is None else f"{row['seconds']:.3g} s",
            _fate(row, summary),
        ]
        for row in summary["tried"]
    ]
    caption = (
        "Accuracy is on the choosing half of the questions, with its 95% interval. Tokens are a "
        "prompt's mean. Time is the median of three answers, each alone, scoring included."
    )
    return Table(["documents", "fix", "accuracy", "questions", "tokens", "time", ""], rows, caption)


def _fate(row: Tried, summary: Summary) -> str:
    if row is advised(summary):
        return "advised" if summary["advice"]["status"] == "confirmed" else "kept"
    if row["dropped_after"]:
        return "its calls fail" if row["failing"] else "dropped"
    return "finalist" if row["held_out"] else ""


def held_out(summary: Summary) -> Table:
    rows = [
        [
            name(row),
            percent(found["accuracy"]),
            *(points(found[key]) for key in ("over_best", "over_given")),
        ]
        for row in summary["tried"]
        if (found := row["held_out"])
    ]
    caption = (
        "These questions had no part in the choice. Differences are paired, in points, from the "
        "best on the other half and from what you send today. A setting is as good if neither "
        f"interval reaches down to -{summary['margin']:g}, and neither lies wholly below 0."
    )
    return Table(["setting", "accuracy", "against the best", "against today's"], rows, caption)


def outcomes(summary: Summary) -> Table:
    found = summary["tried"]
    keys = [k for n, k in enumerate(OUTCOMES) if n < 4 or any(r["outcomes"][k] for r in found)]
    rows = [[name(row), *(f"{row['outcomes'][key]:,}" for key in keys)] for row in found]
    caption = "All the replies of each setting. One that was dropped early has fewer."
    return Table(["setting", *map(OUTCOMES.get, keys)], rows, caption)


def wrong_answers(summary: Summary) -> str:
    row = advised(summary)
    counts = row["outcomes"]
    text = (
        f"Of {sum(counts.values()):,} replies from {name(row)}, {counts['lost']:,} were wrong "
        f"though the evidence was sent: the model lost it. For {counts['never_retrieved']:,} wrong "
        "ones the retriever never found it, which no setting can mend"
    )
    if counts["not_sent"]:
        text += f", and for {counts['not_sent']:,} it was retrieved but not sent"
    return f"{text}."


def effective_length(summary: Summary) -> str:
    if not (found := summary["effective_length"]):
        return (
            "The effective length is not known. It needs ten choosing questions with their gold "
            "and some distractors, and a model that can answer from the gold alone."
        )
    size = f"{found['documents']:,} documents" if found["documents"] else "the gold alone"
    longest = found["value"] == found["lengths"][-1]["tokens"]
    high = f"{found['high']:,}" if found["high"] else "beyond the longest tested"
    return (
        f"The effective length is {'at least ' * longest}{found['value']:,} tokens, or {size} (95% "
        f"interval {found['low']:,} to {high}; {found['n']:,} questions). That is the longest "
        f"prompt tested that keeps {KEPT:.0%} of the accuracy with the gold alone."
    )
