"""MultiHop-RAG: every fact is gold, and there are no distractors."""

from midsight.core.types import Document
from midsight.data.tables.cells import as_fields, as_list, as_text, field_name
from midsight.data.tables.formats.base import TRAITS, Loading
from midsight.data.tables.records import Fields

MARKS = ("evidencelist",)
_PARTS = ("fact", "title", "publishedat")


def read(fields: Fields, loading: Loading) -> Fields | None:
    items = as_list(fields["evidencelist"])
    if not all(isinstance(item, dict) and "fact" in as_fields(item, "A fact") for item in items):
        return None
    gold = []
    for item in (as_fields(item, "A fact") for item in items):
        text, title, date = (as_text(item.get(name), f"The {name}") for name in _PARTS)
        gold.append(Document(text, title, date or None))
    kind = fields.get("questiontype")
    found = loading.columns.put(fields, gold=gold, kind=kind)
    if field_name(str(kind)) == "nullquery":
        found[TRAITS] = {"unusable": "a null_query, which no document answers"}
    return found
