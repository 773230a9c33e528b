"""The plain format, one question to a record, which adapters turn the others into."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import Document, Example, as_documents, as_history, check_text
from midsight.data.tables.cells import as_answers, as_flag, as_list, as_passage, as_text, blank
from midsight.data.tables.columns import LISTS, Columns
from midsight.data.tables.formats.base import TRAITS
from midsight.data.tables.gold import Gold, as_indices, read_gold
from midsight.data.tables.records import Fields
from midsight.data.tables.rows import Row
from midsight.data.tables.turns import are_messages, history_before

_ONE_TEXT = (
    "Where the documents are one text and not a list, that text is read as one document. Write "
    'several as ["first", "second"].'
)


def example_row(example: Example) -> Row:
    documents = as_documents(example.documents)
    answers = (example.answers,) if isinstance(example.answers, str) else example.answers
    return Row(
        replace(
            example,
            question=check_text(example.question, "The question"),
            documents=documents,
            answers=as_answers(list(answers)),
            gold=as_indices(as_list(example.gold), len(documents)),
            history=as_history(example.history),
        )
    )


def plain_row(fields: Fields, columns: Columns) -> Row:
    example = _asked(fields, columns)
    holder, labels = columns.find("documents", fields), columns.find("gold", fields)
    if holder:
        value = fields[holder]
    elif columns.numbered:
        value = [fields.get(name) for name in columns.numbered]
        while value and blank(value[-1]):
            value.pop()
    elif labels:
        value = []
    else:
        raise InputError(f"The row has no documents. {columns.hint('documents')}")

    passages = _passages(value, columns.get("title", fields))
    documents = tuple(document for document, _ in passages)
    gold = read_gold(fields[labels], columns.called("gold", labels), passages) if labels else Gold()
    # One text under a singular name is the passage that the question was written from.
    source = isinstance(value, str) and columns.called("documents", holder or "") not in LISTS
    if isinstance(value, str) and documents and not source:
        columns.note(_ONE_TEXT)
    if source and documents and not (example.answers or labels):
        gold = Gold((0,))
    indices = gold.indices or _marked(passages, "isgold", "gold", "issupporting")
    return Row(
        replace(example, documents=documents, gold=indices),
        listed=not source and bool(holder or columns.numbered),
        unlisted_gold=gold.unlisted,
        numbers=gold.numbers,
        flagged=_marked(passages, "hasanswer"),
        **fields.get(TRAITS, {}),
    )


def _asked(fields: Fields, columns: Columns) -> Example:
    """The example without its documents."""
    asked = columns.get("question", fields)
    if not columns.find("question", fields) or isinstance(asked, Mapping):
        raise InputError(f"The row has no question. {columns.hint('question')}")
    question, match = as_text(asked, "The question").strip(), fields.get("match")
    try:
        answers = as_answers(columns.get(role := "answers", fields))
        turns = columns.get(role := "history", fields)
        history = () if turns is None else history_before(question, turns)
    except InputError as error:
        name = columns.spelled(role, columns.find(role, fields) or "")
        raise InputError(
            f"{error} That is in {name!r:.60}; --columns {role}=NAME names another field, or none."
        ) from None
    if turns is None and "history" not in columns.chosen:
        _note_unread_messages(fields, columns)
    return Example(
        question,
        (),
        answers,
        kind=as_text(columns.get("kind", fields), "The kind").strip(),
        match=match if isinstance(match, str) and match in ("all", "number") else "",
        history=history,
    )


def _passages(value: Any, title: object) -> list[tuple[Document, Fields]]:
    if isinstance(value, Mapping) and "sentences" in value:  # HotpotQA on the Hugging Face hub
        value = list(zip(as_list(value.get("title")), as_list(value["sentences"]), strict=False))
    if isinstance(value, str) and value.strip():
        named = as_text(title, "The title").replace("_", " ")
        return [(Document(as_text(value, "A text"), named), {})]
    return [as_passage(item) for item in as_list(value)]


def _marked(passages: Sequence[tuple[Document, Fields]], *names: str) -> tuple[int, ...]:
    return tuple(
        index
        for index, (_, fields) in enumerate(passages)
        if fields and any(as_flag(fields[name]) for name in names if name in fields)
    )


def _note_unread_messages(fields: Fields, columns: Columns) -> None:
    for name in fields:
        if not name.startswith("=") and are_messages(fields[name]):
            columns.note(
                f"{columns.spelled('history', name)!r:.60} holds messages, which are not read. If "
                "they are earlier turns, name it with --columns history=NAME."
            )
