"""What the reports of an audit and of a tuning run both say, on the page and the terminal."""

from midsight.studies.audit.results import Summary as AuditSummary
from midsight.studies.tune.results import Summary as TuneSummary


def apply_lines(summary: AuditSummary | TuneSummary, profile: str) -> str:
    """The three lines of Python that answer with the profile at the path `profile`."""
    model, scorer = summary["settings"]["model"], summary["settings"]["scorer_model"]
    assert model is not None
    options = {
        "base_url": model.get("base_url"),
        "scorer_model": scorer and scorer["name"],
        "profile": profile,
    }
    written = "".join(f", {name}={value!r}" for name, value in options.items() if value)
    written += ", extra_body=extra_body" * ("extra_body" in model)  # kept as a hash
    return (
        f"import midsight\nreader = midsight.load({model['name']!r}{written})\n"
        "answer = reader.answer(question, documents)"
    )


def outcome(summary: AuditSummary | TuneSummary) -> str:
    """The verdict or the advice, with its warnings, for the terminal."""
    if "advice" in summary:
        advice = summary["advice"]
        text = f"{advice['headline']}. [{advice['status']}]\n{advice['reason']}"
    else:
        text = f"{summary['headline']}. [{summary['verdict']}]\n{summary['explanation']}"
    notes = "".join(f"\nNote: {warning}" for warning in summary["warnings"])
    return f"{text}\n{notes}".rstrip()


def account(summary: AuditSummary | TuneSummary) -> list[str]:
    """What was done to the data, and what the run used."""
    notes, usage = summary["notes"], summary["usage"]
    lines = list(notes["data_notes"])
    if notes["left_out"]:
        reasons = "; ".join(f"{count:,} ({why})" for why, count in notes["left_out"].items())
        lines.append(f"Questions left out: {reasons}.")
    if summary.get("until_sure"):
        most = summary["settings"]["questions"]
        lines.append(f"Asked in rounds until sure: {summary['questions']:,} of {most:,} questions.")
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
