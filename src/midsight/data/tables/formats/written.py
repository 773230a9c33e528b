"""The file of `midsight questions`: the plain format, with a mark that every report passes on."""

from midsight.data.tables.formats.base import Reading
from midsight.data.tables.records import Fields

MARKS = ("labels",)
MODEL_LABELLED = "model-labelled"
_NOTE = (
    "The questions, answers and gold are model-labelled. Each question was written from one "
    "document, so they do not show what happens to a question that needs several."
)


def read(fields: Fields, reading: Reading) -> None:
    if isinstance(fields["labels"], str) and fields["labels"] == MODEL_LABELLED:
        reading.columns.note(_NOTE)
        reading.labelled = False
