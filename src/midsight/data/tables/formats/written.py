"""The file of `midsight questions`: the plain format, with a mark that every report passes on."""

from midsight.data.tables.cells import as_flag
from midsight.data.tables.formats.base import TRAITS, Loading
from midsight.data.tables.records import Fields

MARKS = ("labels",)
MODEL_LABELLED, APPENDED = "model-labelled", "appended"
_NOTE = (
    "The questions, answers and gold are model-labelled. Each question was written from one "
    "document, so they do not show what happens to a question that needs several."
)


def read(fields: Fields, loading: Loading) -> Fields | None:
    if isinstance(fields["labels"], str) and fields["labels"] == MODEL_LABELLED:
        loading.columns.note(_NOTE)
        loading.labelled = False
        if as_flag(fields.get(APPENDED)):
            return {**fields, TRAITS: {"appended": True}}
    return None
