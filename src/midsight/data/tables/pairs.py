"""A table with a row for each question and document, as retrieval logs and rerankers keep it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from midsight.data.tables.cells import as_number, structured
from midsight.data.tables.columns import Columns, role_key
from midsight.data.tables.records import Record, located

_LABELS = (role_key("gold"), "isgold", "gold", "isrelevant", "relevant", "relevance", "label")
_FLAGS = {"true": 1, "yes": 1, "false": 0, "no": 0, "": 0}
_NOTE = "Rows with the same question were read as one question with several documents."

_Pair = tuple[str, dict[str, Any]]


def gathered(records: list[Record], columns: Columns) -> list[Record]:
    """One record for each question, if questions have two passages on average; else `records`.

    Read row by row, each retrieved passage would pass for the gold of its question.
    """
    groups: dict[tuple[str, ...], dict[str, _Pair]] = defaultdict(dict)
    for place, value in records:
        fields = value if isinstance(value, dict) else {}
        question, text = columns.get("question", fields), columns.get("documents", fields)
        with located(place):
            if not (isinstance(question, str) and question and isinstance(structured(text), str)):
                return records
        rest = (str(columns.get(role, fields)) for role in ("answers", "history"))
        group = groups[question.strip(), *rest]
        group.setdefault(text, (place, fields))
    if sum(map(len, groups.values())) < 2 * len(groups):
        return records
    columns.note(_NOTE)
    return [_joined(group, columns) for group in groups.values()]


def _joined(group: dict[str, _Pair], columns: Columns) -> Record:
    documents = [
        {"text": text, "title": columns.get("title", fields), "gold": _is_gold(fields)}
        for text, (_, fields) in group.items()
    ]
    place, first = next(iter(group.values()))
    shared = {k: v for k, v in first.items() if k not in _LABELS or _grade(v) is None}
    return place, {**shared, columns.find("documents", first): documents}


def _grade(label: object) -> float | None:
    return _FLAGS.get(str(label).strip().casefold(), as_number(label))


def _is_gold(fields: Mapping[str, Any]) -> bool:
    """A flag, or a whole grade above 0. A fraction is a retriever's score, and no label."""
    grade = next((_grade(fields[name]) for name in _LABELS if name in fields), None) or 0
    return grade > 0 and grade % 1 == 0
