"""DPR's training files: positives, then hard negatives, then the other negatives."""

from midsight.data.tables.cells import as_list, as_passage
from midsight.data.tables.formats.base import TRAITS, Loading, flagged
from midsight.data.tables.records import Fields

MARKS = ("positivectxs",)


def read(fields: Fields, loading: Loading) -> Fields | None:
    if loading.columns.find("documents", fields):
        return None
    positive, hard, easy = (
        [as_passage(item)[0] for item in as_list(fields.get(f"{group}ctxs"))]
        for group in ("positive", "hardnegative", "negative")
    )
    found = loading.columns.put(fields, documents=flagged(positive, hard + easy))
    return {**found, TRAITS: {"any_gold": True}}
