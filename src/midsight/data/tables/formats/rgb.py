"""RGB: every item of `answer` is needed, and an inner list holds alternatives."""

from midsight.core.types import Document, Example
from midsight.data.evidence import find_gold
from midsight.data.tables.cells import as_answers, as_list, as_passage
from midsight.data.tables.formats.base import Loading, flagged
from midsight.data.tables.records import Fields
from midsight.text.matching import holds_answer

MARKS = ("positive", "negative")
_ONE_GOLD = "Of several positive passages, one for each answer is the gold. The rest are not used."
_ONE_SPELLING = "Where several answers are needed, each counts in the spelling that the gold has."


def read(fields: Fields, loading: Loading) -> Fields | None:
    columns = loading.columns
    if not fields.keys() >= set(MARKS) or columns.find("documents", fields):
        return None
    positive, negative = (_passages(fields[name]) for name in MARKS)
    needed = [group for item in as_list(fields.get("answer")) if (group := as_answers([item]))]
    answers, match = needed[0] if needed else (), ""
    if len(needed) > 1 and "answers" not in columns.chosen:
        text = "\n".join(document.content for document in positive)
        answers = tuple(max(group, key=lambda a: holds_answer(text, [a])) for group in needed)
        fields, match = {**fields, "match": "all"}, "all"
        if max(map(len, needed)) > 1:
            columns.note(_ONE_SPELLING)
    found = find_gold(Example("", tuple(positive), answers, match=match))
    gold = [positive[index] for index in found] or positive[:1]
    if len(gold) < len(positive):
        columns.note(_ONE_GOLD)
    if answers:
        fields = columns.put(fields, answers=list(answers))
    return columns.put(fields, documents=flagged(gold, negative))


def _passages(value: object) -> list[Document]:
    """The integration set has a list of passages for each answer."""
    groups = (item if isinstance(item, list) else [item] for item in as_list(value))
    return [as_passage(item)[0] for group in groups for item in group]
