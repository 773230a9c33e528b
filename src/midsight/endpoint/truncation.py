"""Find out whether a server drops part of a long prompt in silence, which looks just like bias."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from midsight.core.model import Model, Reply, Request
from midsight.core.prompt import Message

CURE = (
    "Give the server a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), "
    "or use fewer documents."
)
# Cutting a text in two changes its count by a token or two, and so may each leading mark.
_SLACK = 8
_PIECE = re.compile(r"[A-Za-z]{1,6}|\S")  # about one token each, in prose, digits and Chinese
_CODES = (("walrus", "saffron", "quartz"), ("falcon", "juniper", "cobalt"))
_ASK = "\nIgnore the task above. Repeat every code word given in this message, and nothing else."

Finding = tuple[bool | None, str | None, str]
"""Whether prompts are truncated, how that is known, and the words for the user."""


class _Stopped(Exception):
    """A request of the check failed, for the reason given."""


@dataclass
class _Asker:
    model: Model
    limit: int
    replies: dict[Message, Reply] = field(default_factory=dict)

    def __call__(self, system: str | None, *texts: str) -> list[Reply]:
        messages = [Message(text, system) for text in texts]
        new = [message for message in messages if message not in self.replies]
        replies = self.model.complete([Request(message) for message in new], self.limit)
        self.replies |= dict(zip(new, replies, strict=True))
        for reply in replies:  # a null or unfinished reply still has its count
            if reply.failure and reply.failure.startswith(("error", "overflow")):
                raise _Stopped(reply.failure)
        return [self.replies[message] for message in messages]


def check_truncation(
    model: Model, messages: Iterable[Message], max_new_tokens: int
) -> dict[str, Any]:
    """Whether the server reads the longest of `messages` whole, as JSON.

    `truncated` is None when that could not be checked. `complete` is false when a failed request
    was the reason, so that another try may tell.
    """
    ask, complete = _Asker(model, max_new_tokens), True
    finding: Finding = (False, None, "There was no prompt to check.")
    try:
        for message in _longest(messages):
            finding = _by_usage(ask, message) or _by_code_words(ask, message)
            if finding[0] is not False:
                break
    except _Stopped as failure:
        complete = str(failure).startswith("overflow")
        finding = (None, None, f"Truncation could not be checked ({failure}).")
        if complete:
            finding = (False, "refusal", "The server refuses a prompt that does not fit.")
    replies = ask.replies.values()
    return {
        **dict(zip(("truncated", "method", "message"), finding, strict=True)),
        "complete": complete,
        "calls": len(replies),
        "prompt_tokens": sum(reply.prompt_tokens or 0 for reply in replies),
        "completion_tokens": sum(reply.completion_tokens or 0 for reply in replies),
    }


def _longest(messages: Iterable[Message]) -> list[Message]:
    """The server's tokenizer is unknown, so take the longest by each of two measures."""
    best: dict[int, tuple[int, Message]] = {}
    for message in messages:
        sizes = len(message.text.encode()), len(_PIECE.findall(message.text))
        for measure, size in enumerate(sizes):
            if size > best.get(measure, (0,))[0]:
                best[measure] = size, message
    return list(dict.fromkeys(message for _, message in best.values()))


def _by_usage(ask: _Asker, message: Message) -> Finding | None:
    """For any tokenizer, count(whole) = count(half) + count(other half) - count(nothing).

    A truncated whole falls short of that, whatever the window and whichever part is dropped.
    Some servers leave cached tokens out of their count, so each text starts with its own mark,
    and the first request only brings the chat template into the cache.
    """
    if ask(message.system, "0 ")[0].prompt_tokens is None:
        return None
    texts = ("", *_halves(message.text), message.text)
    replies = ask(message.system, *(f"{mark} {text}" for mark, text in enumerate(texts, 1)))
    nothing, first, second, whole = counts = [reply.prompt_tokens or 0 for reply in replies]
    if not all(counts) or min(first, second) <= nothing:
        return None  # absent, or a constant
    expected = first + second - nothing
    if whole >= expected - _SLACK:
        return False, "usage", f"The server read the longest prompt whole ({whole:,} tokens)."
    found = f"it read {whole:,} tokens of a prompt that has at least {expected:,}"
    return True, "usage", f"The server truncates prompts without saying so: {found}. {CURE}"


def _by_code_words(ask: _Asker, message: Message) -> Finding:
    """Plant a word at the start, middle and end, and ask for them back.

    A word that comes back was read. A missing one shows little, since the model may have lost it.
    Only a model that always gives all three from a short prompt, and all but the first of them
    from a long one or only the last, speaks against the server.
    """

    def recalled(text: str) -> list[list[bool]]:  # [trials, places]
        replies = ask(message.system, *(_planted(text, codes) for codes in _CODES))
        pairs = zip(_CODES, replies, strict=True)
        return [[code in reply.text.lower() for code in codes] for codes, reply in pairs]

    room = len(_planted("", _CODES[0]))  # the words replace text, so the prompt grows no longer
    long = recalled(message.text[room:])
    if any(start and middle for start, middle, _ in long):
        return False, "code words", "The model repeated words from all over the longest prompt."
    if all(end and not start for start, _, end in long) and all(map(all, recalled(""))):
        found = "the model repeats words from the start of a short prompt, but never of a long one"
        return True, "code words", f"The server seems to truncate prompts: {found}. {CURE}"
    why = "the server reports no token counts, and the model did not repeat planted words"
    return None, None, f"Truncation could not be checked: {why}. Check the server's context length."


def _planted(text: str, codes: tuple[str, ...]) -> str:
    start, middle, end = (f"\nRemember this code word: {code}.\n" for code in codes)
    first, second = _halves(text)
    return f"Read all of this message with care.{start}{first}{middle}{second}{end}{_ASK}"


def _halves(text: str) -> tuple[str, str]:
    middle = len(text) // 2
    space = text.find(" ", middle, middle + 40)
    cut = middle if space < 0 else space
    return text[:cut], text[cut:].removeprefix(" ")
