"""FinanceBench: the gold is the evidence, and there are no distractors."""

from midsight.core.types import Document
from midsight.data.tables.cells import as_fields, as_list, as_text
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields

MARKS = ("evidence", "evidencetext")


def read(fields: Fields, loading: Loading) -> Fields | None:
    if "evidencetext" in fields:  # the first release has one text to a row
        items = [fields]
    elif "evidence_text" in str(fields["evidence"]):
        items = [as_fields(item, "An evidence") for item in as_list(fields["evidence"])]
    else:
        return None
    gold = [
        Document(
            as_text(item.get("evidencetext"), "The evidence"),
            as_text(item.get("docname") or fields.get("docname"), "The doc_name"),
        )
        for item in items
    ]
    return loading.columns.put(fields, gold=gold)
