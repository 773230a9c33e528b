"""A question and documents to text, with the place of each piece tracked as it is written."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from midsight.core.errors import InputError
from midsight.core.types import Document, Turn, check_text

Span = tuple[int, int]
"""Start and stop, in characters or in tokens."""

NULL_QUESTION = "N/A"


@dataclass(frozen=True)
class Message:
    """What is said to the model. Spans count characters of `text`, in slot order."""

    text: str
    system: str | None = None
    spans: tuple[Span, ...] = ()
    question: Span = (0, 0)


@dataclass(frozen=True)
class Prompt:
    """What the model reads, chat formatting included. Spans count tokens of `ids`."""

    text: str
    ids: list[int]
    spans: list[Span]
    question: Span


@dataclass(frozen=True)
class Template:
    """The layout of a prompt.

    `text` holds `{documents}` once and `{question}` at least once. `document` holds `{text}`, and
    may hold `{slot}` and `{title}`; `untitled` replaces it for a document with no title. Other
    braces are plain text.
    """

    text: str
    document: str = "Document [{slot}](Title: {title}) {text}"
    untitled: str = "Document [{slot}] {text}"
    separator: str = "\n"
    system: str | None = None

    def __post_init__(self) -> None:
        if self.text.count("{documents}") != 1 or "{question}" not in self.text:
            raise InputError(
                "A template needs {documents} exactly once and {question} at least once."
            )
        if "{text}" not in self.document or "{text}" not in self.untitled:
            raise InputError("A template's document line needs {text}.")

    def unnumbered(self) -> "Template":
        """The same layout with no slot numbers on the documents."""
        document, untitled = (
            re.sub(r"\[\{slot\}\]|\{slot\}", "", line).replace("  ", " ")
            for line in (self.document, self.untitled)
        )
        return replace(self, document=document, untitled=untitled)

    def line(self, document: Document, slot: int) -> str:
        values = {"slot": str(slot), "title": document.title, "text": document.text}
        layout = self.document if document.title else self.untitled
        return re.sub(r"\{(slot|title|text)\}", lambda match: values[match[1]], layout)

    def write(
        self, question: str, documents: Sequence[Document], history: Sequence[Turn] = ()
    ) -> Message:
        """The message with `documents` in slots 1, 2, ... A document's span is its whole line."""
        parts: list[str] = []
        size = 0

        def put(piece: str) -> Span:
            nonlocal size
            parts.append(piece)
            size += len(piece)
            return size - len(piece), size

        if history:
            said = "".join(f"{turn.role.capitalize()}: {turn.content}\n" for turn in history)
            put(f"The conversation so far:\n{said}\n")
        spans, asked = [], (0, 0)
        for piece in re.split(r"(\{documents\}|\{question\})", self.text.strip()):
            if piece == "{documents}":
                for slot, document in enumerate(documents, 1):
                    if slot > 1:
                        put(self.separator)
                    spans.append(put(self.line(document, slot)))
            elif piece == "{question}":
                asked = put(question)
            else:
                put(piece)
        return Message("".join(parts), self.system, tuple(spans), asked)


_QA = "Answer the question from the search results below. Some of them may be irrelevant.\n\n"
_QA_END = "{documents}\n\nQuestion: {question}\nAnswer:"
# The instruction of Liu et al. (lost-in-the-middle, MIT), so that figures compare with theirs.
_KV = "Extract the value corresponding to the specified key in the JSON object below.\n\n"
_KV_END = 'JSON data:\n{{documents}}\n\nKey: "{question}"\nCorresponding value:'
_PAIR = Template(_KV + _KV_END, '"{title}": "{text}"', "{text}", ",\n ")

DEFAULT_TEMPLATE = "question-after"
TEMPLATES = {
    "question-after": Template(_QA + _QA_END),
    "question-both": Template(_QA + "Question: {question}\n\n" + _QA_END),
    "kv": _PAIR,
    "kv-both": replace(_PAIR, text=_KV + 'Key: "{question}"\n\n' + _KV_END),
}

TemplateLike = Template | str | os.PathLike[str]


def as_template(template: TemplateLike | None = None, system: str | None = None) -> Template:
    """A `Template` from a built-in name, the text of one, or the path of a file with that text."""
    if template is None:
        template = DEFAULT_TEMPLATE
    if not isinstance(template, Template):
        given = check_text(os.fspath(template), "The template")
        if given in TEMPLATES:
            template = TEMPLATES[given]
        else:
            template = Template(given if "{" in given else _read_template(Path(given)))
    if system is None:
        return template
    return replace(template, system=check_text(system, "The system prompt"))


def _read_template(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"The template {str(path)!r} is not a built-in name ({', '.join(TEMPLATES)}), a text "
            f"with {{documents}} and {{question}}, or a readable UTF-8 file: {error}"
        ) from None
