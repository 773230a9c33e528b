"""OpenAI-style logs. The last user message asks, and what follows it is never the truth."""

from collections.abc import Sequence
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import Turn
from midsight.data.tables.cells import inside, structured
from midsight.data.tables.columns import NAMES, role_key
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.prompts import Stuffed, bare_question, parted, stuffed
from midsight.data.tables.records import Fields
from midsight.data.tables.turns import are_messages, as_messages

_LOGS = ("messages", "conversation", "conversations")
MARKS = (*_LOGS, *NAMES["question"], role_key("question"))
_NOTE = "The last user message is the question. A reply after it is not taken for the truth."


def read(fields: Fields, loading: Loading) -> Fields | None:
    columns = loading.columns
    asking = columns.find("question", fields)
    holder = next((n for n in (asking, *_LOGS) if n and are_messages(fields.get(n))), None)
    if holder is None:
        return None
    messages = as_messages(fields[holder])
    for name in ("system", "instructions"):  # where Anthropic's API and Responses keep it
        if isinstance(fields.get(name), str):
            messages.insert(0, Turn("system", fields[name]))
    asked = [at for at, message in enumerate(messages) if message.role == "user"]
    last = asked[-1] if asked else len(messages)
    question, prompt = parted(messages[last].content) if asked else ("", None)
    beside = columns.find("documents", fields)
    documents = _documents(messages, last, prompt)
    if documents is not prompt and not (beside and prompt):
        question = bare_question(messages[last].content) if asked else ""

    given = str(fields[asking]).strip() if asking and asking != holder else ""
    if given and given not in (messages[last].content if asked else ""):
        last = len(messages)  # the messages are those before the question
    elif not (given or question):
        raise InputError(
            "The last user message has no question that can be told from its documents. Put "
            "'Question:' before it, or name its field with --columns question=NAME."
        )
    history = [
        Turn(turn.role, parted(turn.content)[0] or turn.content) if turn.role == "user" else turn
        for turn in messages[:last]
    ]
    found = {**fields, role_key("question"): given or question}
    columns.note(_NOTE)
    if any(message.role == "assistant" for message in messages[last:]):
        columns.replied = columns.spelled("question", holder)
    if not columns.get("history", fields):
        found = columns.put(found, history=history)
    return found if beside else columns.put(found, documents=documents)


def _documents(messages: Sequence[Turn], last: int, prompt: Stuffed | None) -> Any:
    """Those that the reply saw: a tool's results, or what is set apart in a prompt."""
    results = [m.content for m in messages[last:] if m.role in ("tool", "function")]
    systems = [stuffed(m.content) for m in messages if m.role in ("system", "developer")]
    if results:
        return Stuffed(tuple(map(_result, results)), headed=True)
    prompts = [found for found in (prompt, *reversed(systems)) if found and found.filled]
    return max(prompts, key=lambda found: found.headed, default=Stuffed(()))


def _result(content: str) -> Any:
    """A tool's text, or the one list in its JSON."""
    lists = [value for value in inside(content).values() if isinstance(value, list)]
    return lists[0] if len(lists) == 1 else structured(content)
