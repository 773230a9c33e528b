"""The failed questions of an audit, each with its replies and documents. Its size is bounded."""

from collections.abc import Sequence

from midsight.grading.metrics import CORRECT
from midsight.report.page import Block, Details, Section, Shaded, Table
from midsight.studies.audit.grades import Grades
from midsight.studies.audit.results import Answer, Asked, StoredDocument, Summary

_MOST_ROWS, _MOST_DOCUMENTS, _LONGEST = 60, 20, 600


def unsure_replies(grades: Grades, summary: Summary) -> Section:
    unsure, what = summary["unsure"], "Whether these questions' replies mean the same is unsure."
    if unsure["by_slot"]:
        counts = ", ".join(f"{count:,} at slot {slot}" for slot, count in unsure["by_slot"].items())
        what = f"Plain replies that are neither right nor wrong: {counts}. Here are some, marked ?."
    units = map(grades.unit, unsure["shown"])
    return Section("Unsure replies", [what, *(_question(unit, summary) for unit in units)])


def explorer(grades: Grades, summary: Summary) -> Section:
    total, shown = summary["explored"]["failed_questions"], summary["explored"]["shown"]
    what = {"answers": "failed", "ranking": "missed their gold", "changes": "changed their answer"}
    opening = (
        f"{total:,} of {summary['questions']:,} questions {what[summary['measure']]} somewhere."
    )
    if total > len(shown):
        opening += f" Here are {len(shown)}; records.jsonl has them all."
    units = map(grades.unit, shown)
    return Section("Failed questions", [opening, *(_question(u, summary) for u in units)])


def _question(unit: Asked, summary: Summary) -> Details:
    replies = [
        r for r in unit["replies"] if not r["slot"] or r["documents"] == summary["documents"]
    ]
    mark = _mark if summary["measure"] == "answers" else lambda reply: ""
    marks = "".join(mark(reply) for reply in replies if reply["fix"] == "none")
    blocks: list[Block] = []
    if unit["answers"]:
        blocks.append(_short("Expected: " + " | ".join(unit["answers"])))
    if replies:
        rows = [[r["fix"], r["slot"], mark(r), _text(r)] for r in replies[:_MOST_ROWS]]
        blocks.append(Table(["fix", "slot", "right", "reply"], rows))
    else:
        rows = [
            [ranking["slot"], *(f"{found[-1]:.0%}" for found in ranking["recall"].values())]
            for ranking in unit["rankings"][::-1][:_MOST_ROWS]
        ]
        blocks.append(Table(["slot", *summary["recall"]], rows, "Recall@3."))
    blocks.append(Details("Documents", [_documents(unit["documents"], unit["gold"])]))
    return Details(f"{marks} {_short(unit['question'])}".strip(), blocks)


def _documents(documents: Sequence[StoredDocument], gold: Sequence[int]) -> Shaded:
    shown = sorted(range(len(documents)), key=lambda index: index not in gold)[:_MOST_DOCUMENTS]
    return Shaded(
        [
            (
                _short("gold " * (index in gold) + documents[index]["title"]),
                _short(documents[index]["text"]),
                0.4 * (index in gold),
            )
            for index in shown
        ]
    )


def _text(reply: Answer) -> str:
    return _short(reply["failure"] or reply["output"] or "", not reply["finished"])


def _mark(reply: Answer) -> str:
    if reply["score"] is None:
        return "!" if reply["failure"] else "?"
    return "✓" if reply["score"] >= CORRECT else "✗"


def _short(text: str, cut: bool = False) -> str:
    return text[:_LONGEST] + "…" * (cut or len(text) > _LONGEST)
