"""Where a file's documents come as one text. The whole file decides how each text is cut."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import Document
from midsight.data.tables.cells import as_list, as_passage, structured
from midsight.data.tables.columns import LISTS, Columns
from midsight.data.tables.joined import BLANK_LINE, cut
from midsight.data.tables.prompts import Stuffed
from midsight.data.tables.records import Record, located

_Cuts = dict[int, list[Any]]
"""The documents of some records, by the record's index."""


def split_texts(records: Sequence[Record], columns: Columns) -> None:
    """Puts lists of documents in the place of joined cells and of logged prompts."""
    holders: dict[int, str] = {}
    cells: dict[int, str] = {}
    prompts: dict[int, Stuffed] = {}
    for at, (place, fields) in enumerate(records):
        if isinstance(fields, dict) and (holder := columns.find("documents", fields)):
            holders[at] = holder
            with located(place):
                fields[holder] = value = structured(fields[holder])
            if isinstance(value, Stuffed):
                prompts[at] = value
            elif isinstance(value, str) and columns.by_line:
                fields[holder] = [Document(s.strip()) for s in value.split("\n") if s.strip()]
            elif isinstance(value, str) and value.strip() and _may_be_joined(fields, columns):
                cells[at] = value
    name = columns.spelled("documents", holders[min(cells)]) if cells else ""
    cuts = _cut_cells(records, cells, name, columns) | _cut_prompts(records, prompts, columns)
    for at, documents in cuts.items():
        records[at][1][holders[at]] = documents


def _may_be_joined(fields: dict[str, Any], columns: Columns) -> bool:
    """A text that has a title, or that is called a passage or a document, is one."""
    name = columns.called("documents", columns.find("documents", fields) or "")
    if columns.whole or name in ("passage", "document"):
        return False
    return name in LISTS or not columns.find("title", fields)


def _cut_cells(
    records: Sequence[Record], texts: dict[int, str], name: str, columns: Columns
) -> _Cuts:
    cuts, joints = {}, Counter[str]()
    for at, text in texts.items():
        try:
            cuts[at], joint = cut(text)
        except InputError as error:
            raise InputError(f"{records[at][0]}, {name!r:.60}: {error} {_whole(name)}") from None
        joints[joint] += len(cuts[at]) > 1
    if 2 * joints.total() <= len(texts):
        if 2 * sum("\n" in text.strip() for text in texts.values()) > len(texts):
            columns.note(
                f"Most texts in {name!r:.60} have several lines, and each text was read as one "
                f"document. If each line is one, pass --columns lines={name:.60}. {_whole(name)}"
            )
        return {}
    columns.note(
        f"The text in {name!r:.60} was cut into documents at {joints.most_common(1)[0][0]}. "
        + _whole(name)
    )
    return cuts


def _whole(name: str) -> str:
    return f"If each text is one document, pass --columns passage={name:.60}."


def _cut_prompts(records: Sequence[Record], prompts: dict[int, Stuffed], columns: Columns) -> _Cuts:
    if not prompts:
        return {}
    unheaded = {p.parts[0] for p in prompts.values() if p.filled and not p.headed}
    lead = _shared([BLANK_LINE.split(text) for text in unheaded])  # the instructions
    cuts: _Cuts = {}
    joints = Counter[str]()
    for at, prompt in prompts.items():
        cuts[at] = []
        for part in prompt.parts:
            if not prompt.headed:
                part = "\n\n".join(BLANK_LINE.split(part)[lead:])
            with located(records[at][0]):
                value = structured(part)
                found, joint = cut(value) if isinstance(value, str) else (as_list(value), "items")
            if prompt.headed or len(found) > 1:
                cuts[at] += found
                joints[joint] += bool(found)
    if not joints.total():
        raise InputError(
            f"{records[min(prompts)][0]}: No message holds documents, under a heading such as "
            f"'Context:', with numbers such as [1], or in tags. {columns.hint('documents')}"
        )
    columns.note(f"The documents were cut out of the messages at {joints.most_common(1)[0][0]}.")
    _drop_shared_end([documents for documents in cuts.values() if documents], columns)
    return cuts


def _drop_shared_end(lists: list[list[Any]], columns: Columns) -> None:
    """Paragraphs that follow the last document in every prompt are instructions.

    If they are all of it, they may also be a document that is always retrieved, and so they stay.
    """
    ends: list[Document] = [as_passage(documents[-1])[0] for documents in lists]
    backwards = [BLANK_LINE.split(end.text)[::-1] for end in ends]
    shared = _shared(backwards)
    if shared and all(len(paragraphs) > shared for paragraphs in backwards):
        for documents, end, paragraphs in zip(lists, ends, backwards, strict=True):
            documents[-1] = replace(end, text="\n\n".join(paragraphs[shared:][::-1]))
    elif shared and len(lists) > 1:
        columns.note(
            f"Every prompt's last document ends with {backwards[0][0]!r:.80}. If that is an "
            "instruction, log the documents in a field of their own."
        )


def _shared(lists: list[list[str]]) -> int:
    """How many items at the start are the same in every list."""
    return len([*takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))])
