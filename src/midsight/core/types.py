"""Documents and examples: what every other part takes as input."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from midsight.core.errors import InputError


@dataclass(frozen=True)
class Document:
    """One retrieved passage. `date` (ISO 8601) feeds the recency prior and is not shown."""

    text: str
    title: str = ""
    date: str | None = None

    @property
    def blank(self) -> bool:
        return not (self.text.strip() or self.title.strip())

    @property
    def content(self) -> str:
        """Title and text as one string, for methods that take no template."""
        return f"{self.title}\n{self.text}" if self.title else self.text


DocumentLike = str | Mapping[str, Any] | Document


@dataclass(frozen=True)
class Turn:
    """One earlier message of a conversation. `role` is "user" or "assistant"."""

    role: str
    content: str


TurnLike = Mapping[str, Any] | Turn

SPEAKERS = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant"}
"""The roles that make a turn, under OpenAI's names and LangChain's."""
ASIDES = ("system", "developer", "tool", "function")
"""The roles of instructions and tool results, which nobody said."""


@dataclass(frozen=True)
class Example:
    """A question with its documents.

    `answers` are alternatives: any one is right, unless `match` says otherwise. `gold` holds
    indices into `documents`. `kind` splits a report; `match` names a metric that this example
    needs in place of the run's own. `pinned` documents stay in the order given, such as by date.
    `history` holds the turns before the question, the oldest first.
    """

    question: str
    documents: tuple[Document, ...]
    answers: tuple[str, ...] = ()
    gold: tuple[int, ...] = ()
    kind: str = ""
    match: str = ""
    pinned: bool = False
    history: tuple[Turn, ...] = ()


def check_text(text: object, what: str) -> str:
    """`text`, if it is a string that a tokenizer can take."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{what} holds half of a surrogate pair at character {error.start}. Repair the text."
        ) from None
    return text


def check_count(count: object, what: str) -> None:
    """Refuses all but a whole number above 0."""
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"{what} must be a whole number above 0, not {count!r}.")


def as_documents(items: Iterable[DocumentLike]) -> tuple[Document, ...]:
    """Strings, `{"title", "text"}` mappings and `Document`s, as `Document`s in the same order."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"The documents must be a list, not one {type(items).__name__}.")
    return tuple(_as_document(item, index) for index, item in enumerate(items))


def _as_document(item: object, index: int) -> Document:
    if isinstance(item, str):
        item = Document(item)
    elif isinstance(item, Mapping) and "text" in item:
        date = item.get("date")
        item = Document(item["text"], item.get("title") or "", str(date) if date else None)
    if not isinstance(item, Document):
        raise InputError(
            f"Document {index} is a {type(item).__name__} without a text. "
            "Pass a string, a mapping with a 'text' key, or a Document."
        )
    check_text(item.text, f"The text of document {index}")
    check_text(item.title, f"The title of document {index}")
    return item


def as_history(items: Iterable[TurnLike] | None) -> tuple[Turn, ...]:
    """OpenAI-style messages and `Turn`s, as `Turn`s in the same order.

    System and tool messages, and those without text such as a tool call, are no turns.
    """
    if items is None:
        return ()
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"The history must be a list of messages, not one {type(items).__name__}.")
    messages = (as_message(item, index) for index, item in enumerate(items))
    return tuple(turn for turn in messages if turn.role not in ASIDES and turn.content.strip())


def as_message(item: object, index: int) -> Turn:
    """A message of any role. Content that comes in parts is joined, and must all be text."""
    fields = vars(item) if isinstance(item, Turn) else item
    if not isinstance(fields, Mapping) or "role" not in fields:
        raise InputError(
            f"Message {index} is a {type(item).__name__} without a role. "
            "Pass a mapping with 'role' and 'content', or a Turn."
        )
    role, content = str(fields["role"]).strip().casefold(), fields.get("content")
    if role not in (*SPEAKERS, *ASIDES):
        raise InputError(f"Message {index} has the role {role!r:.40}. Use user or assistant.")
    if "content" not in fields and not fields.keys() & {"tool_calls", "function_call"}:
        raise InputError(f"Message {index} has no 'content'. Put its text there.")
    parts = content if isinstance(content, list | tuple) else [] if content is None else [content]
    texts = [part.get("text") if isinstance(part, Mapping) else part for part in parts]
    if None in texts:
        raise InputError(f"Message {index} has a part that is not text. Remove that part.")
    text = "\n".join(check_text(text, f"The content of message {index}") for text in texts)
    return Turn(SPEAKERS.get(role, role), text)


@dataclass(frozen=True)
class Dataset:
    """Examples ready for a study, with an account of those that were left out."""

    name: str
    examples: tuple[Example, ...]
    left_out: dict[str, int] = field(default_factory=dict)
    """How many questions, by reason."""
    notes: tuple[str, ...] = ()
    """Sentences on what was done to the data, such as mining distractors."""
    template: str | None = None
    """The built-in template that suits the task, where it is not the default."""
    fixes: tuple[str, ...] = ()
    """The fixes that an audit of this data compares by default."""
    generated: bool = False
    """Whether a rule made the questions, so that they say little of the user's own."""
    labelled: bool = True
    """False if any gold was found by its answer, or named by the model that wrote the question."""

    def digest(self) -> str:
        """A hash of the examples, for a run's identity."""
        digest = hashlib.sha256()
        for example in self.examples:
            documents = [(d.text, d.title, d.date) for d in example.documents]
            fields = {**vars(example), "documents": documents}
            if history := fields.pop("history"):
                fields["history"] = [(turn.role, turn.content) for turn in history]
            digest.update(json.dumps(fields).encode())
        return digest.hexdigest()[:16]
