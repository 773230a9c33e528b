"""A conversation, as the tools store it, to messages."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import ASIDES, SPEAKERS, Turn, as_history, as_message
from midsight.data.tables.cells import (
    as_fields,
    as_list,
    field_name,
    inside,
    placeholder,
    structured,
)

_ROLES = ("role", "from", "speaker", "type")
_CONTENTS = ("content", "value", "text", "message")
_OTHER_NAMES = {
    "gpt": "assistant",
    "bot": "assistant",
    "chatbot": "assistant",
    "agent": "assistant",
}
_SPEAKS = re.compile(rf"^({'|'.join(SPEAKERS | _OTHER_NAMES)}) ?:", re.IGNORECASE | re.MULTILINE)
_SPELLED = re.compile(rf"""\s*\[\s*\{{.*?["'](?:{"|".join(_ROLES)})["']\s*:""", re.DOTALL)
_EXCHANGES = (("inputs", "outputs"), ("question", "answer"), ("input", "output"))


def are_messages(value: object) -> bool:
    """Whether a field's value is a list of messages that name their roles."""
    if isinstance(value, str) and not _SPELLED.match(value):
        return False
    value = structured(value)
    start = inside(value[0]) if isinstance(value, list) and value else {}
    return bool(_role(start) or start.keys() >= {"role", "content"})


def as_messages(value: object) -> list[Turn]:
    """Every message, whatever its role."""
    value = structured(value)
    if isinstance(value, str) and _SPEAKS.match(text := value.strip()):
        parts = _SPEAKS.split(text)[1:]
        value = [{"role": r, "content": c.strip()} for r, c in zip(*[iter(parts)] * 2, strict=True)]
    items = [] if placeholder(value) else as_list(value)
    messages = (message for item in items for message in _messages(item))
    return [as_message(message, index) for index, message in enumerate(messages)]


def history_before(question: str, value: object) -> tuple[Turn, ...]:
    """A log's history may end with the question itself and its reply, which are left out."""
    turns = as_history(as_messages(value))
    asked = [at for at, turn in enumerate(turns) if turn.role == "user"]
    return turns[: asked[-1]] if asked and turns[asked[-1]].content.strip() == question else turns


def _role(fields: Mapping[str, Any]) -> str | None:
    named = (field_name(str(fields[name])) for name in _ROLES if name in fields)
    roles = (_OTHER_NAMES.get(role, role) for role in named)
    return next((role for role in roles if role in SPEAKERS or role in ASIDES), None)


def _messages(item: object) -> Iterator[Mapping[str, Any] | Turn]:
    """One message, or the two of an exchange: a pair, or Prompt flow's inputs and outputs."""
    if isinstance(item, Turn):
        yield item
        return
    pair = item if isinstance(item, list | tuple) and len(item) == 2 else None
    if pair and (role := _role({"role": pair[0]})):  # LangChain's ("human", text)
        yield {"role": role, "content": pair[1]}
        return
    if isinstance(item, Mapping):
        fields = as_fields(item, "A message")
        fields = inside(fields.get("data")) | fields  # LangChain's messages_to_dict
        if role := _role(fields) or fields.get("role"):
            content = next((fields[name] for name in _CONTENTS if name in fields), None)
            if content is None and not fields.keys() & {"content", "toolcalls", "functioncall"}:
                raise InputError(f"The message {item!r:.60} has no 'content'.")
            yield {"role": role, "content": content}
            return
        sides = (*_EXCHANGES, *(("user", name) for name in ("assistant", *_OTHER_NAMES)))
        pair = next(([fields[a], fields[b]] for a, b in sides if {a, b} <= fields.keys()), None)
    if pair is None:
        raise InputError(f"The turn {item!r:.60} does not say who speaks. Give it a 'role'.")
    for role, said, usual in zip(("user", "assistant"), pair, ("question", "answer"), strict=True):
        if isinstance(said, Mapping):
            inner = as_fields(said, "A turn")
            if usual not in inner and len(inner) != 1:
                raise InputError(f"The turn {said!r:.60} has no {usual!r}.")
            said = inner.get(usual, next(iter(inner.values())))
        yield {"role": role, "content": said}
