"""Records that hold many rows: `{"data": [...]}`, or a mapping of whole columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from midsight.data.tables.cells import as_fields, as_list, field_name
from midsight.data.tables.records import Record, located

_WRAPPERS = ("data", "examples", "rows", "records", "items", "samples", "questions", "results")


def unwrapped(record: Record, asking: Collection[str], marks: Collection[str]) -> Iterator[Record]:
    """The rows inside the record, or else the record.

    `asking` are the names of a question, and `marks` those that show a record to be one row.
    """
    place, value = record
    inner = None
    if isinstance(value, Mapping):
        fields = as_fields(value, "A row")
        asked = next((fields[name] for name in sorted(asking) if name in fields), None)
        wrapper = next((name for name in _WRAPPERS if name in fields), None)
        marked = any(name in marks for name in fields.keys() - set(_WRAPPERS))
        with located(place):
            if isinstance(asked, list | dict) and _are_columns(value.values(), asked, asking):
                keys = asked if isinstance(asked, dict) else range(len(asked))
                inner = [{name: column[key] for name, column in value.items()} for key in keys]
            elif wrapper and not isinstance(asked, str) and not marked:
                inner = as_list(fields[wrapper])
    if inner is None:
        yield record
    else:
        yield from ((f"{place}, item {number}", item) for number, item in enumerate(inner, 1))


def _are_columns(values: Iterable[Any], asked: Any, asking: Collection[str]) -> bool:
    questions = asked
    if isinstance(asked, dict):
        if any(field_name(key) in asking for key in asked):
            return False
        questions = asked.values()
    return not any(isinstance(question, Mapping | list) for question in questions) and all(
        type(column) is type(asked)
        and (column.keys() == asked.keys() if type(asked) is dict else len(column) == len(asked))
        for column in values
    )
