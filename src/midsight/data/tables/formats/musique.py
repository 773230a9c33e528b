"""MuSiQue. Its `is_supporting` is one of the flags that the plain format reads."""

from midsight.data.tables.cells import as_answers, as_flag, as_list
from midsight.data.tables.formats.base import TRAITS, Loading
from midsight.data.tables.records import Fields

MARKS = ("paragraphs", "answeraliases")


def read(fields: Fields, loading: Loading) -> Fields:
    columns = loading.columns
    if "paragraphs" in fields and not columns.find("documents", fields):
        fields = columns.put(fields, documents=fields["paragraphs"])
    if aliases := as_list(fields.get("answeraliases")):
        fields = columns.put(
            fields, answers=[*as_answers(columns.get("answers", fields)), *aliases]
        )
    if as_flag(fields.get("answerable", True)):
        return fields
    return {**fields, TRAITS: {"unusable": "marked as having no answer in its documents"}}
