"""The formats, which are told apart by their fields and never by the name of the file.

An adapter is a module with `MARKS`, the `field_name`s that make it look at a record, and
`read(fields, loading)`. That gives None for a record that is not its own after all, the record in
the plain format, or finished rows. A changed record goes on down the list, so formats can nest:
messages inside LangSmith's `inputs`, for one.
"""

from importlib import import_module
from typing import Any

from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields
from midsight.data.tables.rows import Row

_MODULES = (
    "envelopes",
    "messages",
    "key_value",
    "tatqa",
    "squad",
    "musique",
    "dpr",
    "rgb",
    "financebench",
    "multihop_rag",
    "longbench",
    "ragas",
    "deepeval",
    "promptfoo",
    "written",
)
FORMATS = tuple(import_module(f"{__package__}.{name}") for name in _MODULES)
MARKS = frozenset(mark for adapter in FORMATS for mark in adapter.MARKS)


def adapted(fields: Fields, loading: Loading) -> list[Any]:
    """The record in the plain format, alone in a list, or its finished rows."""
    if MARKS.isdisjoint(fields):
        return [fields]
    for adapter in FORMATS:
        if not fields.keys().isdisjoint(adapter.MARKS):
            result: Fields | list[Row] | None = adapter.read(fields, loading)
            if isinstance(result, list):
                return result
            fields = result or fields
    return [fields]
