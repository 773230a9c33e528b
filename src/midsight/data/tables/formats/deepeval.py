"""DeepEval: `retrieval_context` is what was retrieved, and `context` is the gold."""

import re
from typing import Any

from midsight.core.errors import InputError
from midsight.data.tables.cells import as_list, structured
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields

MARKS = ("retrievalcontext",)
_JOINT = re.compile(r"(?<! )\||\|(?! )")
_TABLE = re.compile(r"\| ?:?-{3,}")
_NOTE = "DeepEval's contexts were split at the bars that join them."


def read(fields: Fields, loading: Loading) -> Fields:
    columns, found = loading.columns, dict(fields)
    free = columns.chosen.get("documents", "").casefold() != "context"
    if free and "context" in fields and not columns.find("gold", fields):
        found = columns.put(found, gold=_texts(found.pop("context"), "context", loading))
    if (holder := columns.find("documents", found)) and not (columns.whole or columns.by_line):
        found[holder] = _texts(found[holder], columns.spelled("documents", holder), loading)
        if not found[holder] and holder in MARKS and columns.get("gold", found):
            del found[holder]  # a golden from the synthesizer, for which nothing was retrieved
    return found


def _texts(value: object, name: str, loading: Loading) -> list[Any]:
    """Its CSV joins texts by a bare bar, so a bar between spaces belongs to a text."""
    value = structured(value)
    if not isinstance(value, str) or "|" not in value:
        return as_list(value)
    if _TABLE.search(value):
        raise InputError(
            f"The column {name!r} holds a table, whose bars cannot be told from those between "
            "documents. Save the data set as JSON."
        )
    loading.columns.note(_NOTE)
    texts = _JOINT.split(value) if _JOINT.search(value) else value.split("|")
    return [text.strip() for text in texts if text.strip()]
