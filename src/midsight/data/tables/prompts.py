"""A logged prompt, parted into its question and the text that holds its documents."""

import re
from dataclasses import dataclass
from typing import Any

from midsight.data.tables.joined import BLANK_LINE, RULE, first_document

_FLAGS = re.IGNORECASE | re.MULTILINE
_CONTEXT = r"contexts?|documents|sources|passages|excerpts|snippets|chunks|results"
_CLOSER = re.compile(rf"</(?:\w+_)?(?:{_CONTEXT})>", _FLAGS)


def _label(words: str) -> re.Pattern[str]:
    """`Context:`, `Retrieved context:` or `## Context` at a line's start, or `<context>`."""
    named = rf"(?:\w+[ _])?(?:{words})"
    return re.compile(rf"^[ \t*]*+(?:#++ *+{named}:?[ \t]*+$|{named}\**+:\**+)|<{named}>", _FLAGS)


_HEADING, _QUESTION, _ANSWER = _label(_CONTEXT), _label("question|query"), _label("answer")
# "Question: ...? Answer:" in any language.
_CUED = re.compile(r"\n\w++ ?[:：] *+(.+[?？])\s++\w++ ?[:：]\Z")
_INTRODUCTION = re.compile(rf"^(?=.*\b(?:{_CONTEXT})\b).*(?::|below\.)[ \t]*+$", _FLAGS)


@dataclass(frozen=True)
class Stuffed:
    """Texts, or lists, that hold a prompt's documents."""

    parts: tuple[Any, ...]
    headed: bool = False
    """Whether a heading, a tag or a number showed where they start. If not, instructions lead."""

    @property
    def filled(self) -> bool:
        return any(self.parts)


def stuffed(text: str) -> Stuffed:
    return _sections(text.replace("\r\n", "\n"))[1]


def parted(text: str) -> tuple[str, Stuffed | None]:
    """A user message's question, which is empty if it cannot be told, and its documents."""
    text = text.replace("\r\n", "\n").strip()
    before, documents, after = _sections(text)
    # A document may hold "Question:" too, so a label before the documents comes first.
    labels = [*_QUESTION.finditer(before)][:1] or [*_QUESTION.finditer(text)][-1:]
    if labels:
        start, stop = labels[0].span()
        end = len(before) if start < len(before) else len(text)
        rest = stuffed(text[:start] + text[end:])
        return _trimmed(text[stop:end]), rest if rest.filled else None
    if not documents.headed:
        return text, None
    if _trimmed(after):
        return _trimmed(after), documents
    *others, last = BLANK_LINE.split(_CUED.sub(r"\n\n\1", _trimmed(text)))
    if others and last.endswith(("?", "？")) and first_document(last) is None:
        return last, stuffed("\n\n".join(others))
    return before.strip() if "?" in before or "？" in before else "", documents


def bare_question(text: str) -> str:
    """A user message whose documents stand elsewhere, without a label at its start."""
    label = _QUESTION.match(text := text.strip())
    return _trimmed(text[label.end() :]) if label else text


def _trimmed(text: str) -> str:
    """Without the `Answer:` or the closing tag that ends a template."""
    text = text.strip()
    if (cues := [*_ANSWER.finditer(text)]) and cues[-1].end() == len(text):
        text = text[: cues[-1].start()].strip()
    return re.split(r"</(?:\w+_)?(?:question|query)>", text, maxsplit=1, flags=_FLAGS)[0].strip()


def _sections(text: str) -> tuple[str, Stuffed, str]:
    """What stands before the documents, the documents, and what is known to stand after them."""
    heading, mark = _HEADING.search(text), first_document(text)
    if heading and (mark is None or heading.start() <= mark):
        opened, start = heading.span()
    elif mark is not None:
        opened = start = mark
    elif heading := _INTRODUCTION.search(text):
        opened, start = heading.span()
    else:
        return "", Stuffed((_trimmed(text),)), ""
    body, after = text[start:].strip(), ""
    if heading and heading[0].startswith("<") and text.count(heading[0]) > 1:
        body = text[opened:]  # each document has this tag
    elif closer := _CLOSER.search(body):
        body, after = body[: closer.start()], body[closer.end() :]
    elif len(fenced := RULE.split(body)) == 3 and not fenced[0]:
        body, after = fenced[1:]
    return text[:opened], Stuffed((_trimmed(body),), headed=True), after
