"""TAT-QA: a report is one table and the paragraphs around it."""

from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import Document, Example, check_text
from midsight.data.tables.cells import (
    as_answers,
    as_fields,
    as_list,
    as_text,
    field_name,
    structured,
)
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields
from midsight.data.tables.rows import Row

MARKS = ("table", "paragraphs", "questions")

_ONE = "Each question stays within its own report. Pass --documents to add other reports."
_MANY = (
    "Each question stands among the tables and paragraphs of several reports. Questions and "
    "documents name their report, since one question could fit many."
)
_POWERS = {"thousand": 3, "million": 6, "billion": 9, "percent": -2}


def read(fields: Fields, loading: Loading) -> list[Row] | None:
    if not fields.keys() >= set(MARKS):
        return None
    loading.reports += 1
    loading.columns.note(_MANY if loading.many_reports else _ONE)
    return list(_rows(fields, f"R{loading.reports:03}" if loading.many_reports else ""))


def _rows(report: Fields, label: str) -> Iterator[Row]:
    """With a `label`, the questions and documents say which report they belong to."""
    title = f"Report {label}" if label else ""
    documents, places = [Document(_table(report["table"]), title)], {}
    for index, item in enumerate(as_list(report["paragraphs"]), 1):
        paragraph = as_fields(item, "A paragraph")
        places[as_text(paragraph.get("order", index), "A paragraph's order")] = index
        documents.append(Document(check_text(paragraph.get("text"), "A paragraph"), title))
    for item in as_list(report["questions"]):
        asked = as_fields(item, "A question")
        question = check_text(asked.get("question"), "A question").strip()
        orders = {as_text(order, "A paragraph") for order in as_list(asked.get("relparagraphs"))}
        if unknown := orders - places.keys():
            raise InputError(
                f"The question {question!r:.60} rests on paragraph {min(unknown):.20}, which its "
                "report lacks. Repair 'rel_paragraphs'."
            )
        gold = [0] * ("table" in _choice(asked, "answer_from", "table", "text", "table-text"))
        gold += sorted(places[order] for order in orders)
        kind = _choice(asked, "answer_type", "span", "multi-span", "arithmetic", "count")
        answers, match = as_answers(asked.get("answer")), "all" if kind == "multi-span" else ""
        if answers and kind in ("arithmetic", "count"):
            answers, match = _numbers(answers[0], _choice(asked, "scale", *_POWERS)), "number"
        question = f"In report {label}: {question}" if label else question
        yield Row(Example(question, tuple(documents), answers, tuple(gold), kind, match))


def _choice(fields: Fields, name: str, *choices: str) -> str:
    """Which of `choices` the field names, or nothing where it is empty, as in the test split."""
    given = as_text(fields.get(field_name(name)), f"The {name}")
    for choice in ("", *choices):
        if field_name(choice) == field_name(given):
            return choice
    raise InputError(f"The {name} {given!r:.40} must be one of {', '.join(choices)}.")


def _table(table: Any) -> str:
    """A line to a row, with a bar between cells, so that empty cells keep their columns."""
    table = structured(table)
    rows = as_fields(table, "The table").get("table") if isinstance(table, Mapping) else table
    lines = (
        " | ".join(" ".join(as_text(cell, "A cell").replace("|", "/").split()) for cell in row)
        for row in map(as_list, as_list(rows))
    )
    return "\n".join(f"| {line} |" for line in lines)


def _numbers(answer: str, scale: str) -> tuple[str, ...]:
    """The number in the report's unit, and written out: 12.6 million is 12.6 or 12600000."""
    try:
        number = Decimal(answer)
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or abs(number.adjusted()) > 100:
        raise InputError(f"The answer {answer!r:.60} should be a plain number, such as -12.6.")
    forms = (number, number.scaleb(_POWERS.get(scale, 0)))
    return tuple(dict.fromkeys(f"{form:f}" for form in forms))
