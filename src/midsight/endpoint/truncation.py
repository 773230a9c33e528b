"""Find out whether a server drops part of a long prompt in silence, which looks just like bias."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from midsight.core.model import Model, Reply, Request
from midsight.core.prompt import Message

CURE = (
    "Give the server a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), "
    "or use fewer documents."
)
# Cutting a text in two changes its count by a token or two, and so may each leading mark.
_SLACK = 8
# Replicas may differ in their windows, so a long prompt is sent more than once.
_REPEATS = 3
_ROOM_TO_REASON = 1024
_PIECE = re.compile(r"[A-Za-z]{1,6}|\S")  # about one token each, in prose, digits and Chinese
_CODES = (("walrus", "saffron", "quartz"), ("falcon", "juniper", "cobalt"))
_ASK = "\nIgnore the task above. Repeat every code word given in this message, and nothing else."

Finding = tuple[bool | None, str | None, str]
"""Whether prompts are truncated, how that is known, and the words for the user."""


class Truncation(TypedDict):
    """`truncated` is None when that could not be checked. `complete` is false when a failed request
    was the reason, so that another try may tell. A run is `spoilt` if it had replies by then.
    """

    truncated: bool | None
    method: str | None
    message: str
    complete: bool
    calls: int
    prompt_tokens: int
    completion_tokens: int
    spoilt: NotRequired[bool]


class _Stopped(Exception):
    """A request of the check failed, for the reason given."""


class _Refused(Exception):
    """The server said that a long prompt does not fit."""


@dataclass
class _Asker:
    model: Model
    limit: int
    message: Message = field(default_factory=lambda: Message(""))
    """The prompt that is being checked."""
    replies: dict[tuple[Message, int], Reply] = field(default_factory=dict)

    def __call__(self, *texts: str, limit: int = 0) -> list[Reply]:
        limit = max(limit, self.limit)
        keys = [(Message(text, self.message.system), limit) for text in texts]
        new = [key for key in keys if key not in self.replies]
        replies = self.model.complete([Request(message) for message, _ in new], limit)
        self.replies |= dict(zip(new, replies, strict=True))
        for (message, _), reply in zip(new, replies, strict=True):
            failure = reply.failure or ""
            long = len(message.text) > len(self.message.text) / 3
            if failure.startswith("overflow") and long:
                raise _Refused
            if failure.startswith(("error", "overflow")):  # any other reply still has its count
                raise _Stopped(failure)
        return [self.replies[key] for key in keys]

    def counts(self, *texts: str, first: int) -> list[int]:
        """Some servers leave cached tokens out of their count, so each text gets its own start."""
        replies = self(*(f"{mark} {text}" for mark, text in enumerate(texts, first)))
        return [reply.prompt_tokens or 0 for reply in replies]

    def answers(self, *texts: str) -> list[str]:
        replies = self(*texts)
        if any(not reply.finished and reply.failure for reply in replies):
            replies = self(*texts, limit=_ROOM_TO_REASON)
        return [reply.text.lower() for reply in replies]


def check_truncation(model: Model, messages: Iterable[Message], max_new_tokens: int) -> Truncation:
    """Whether the server reads the longest of `messages` whole."""
    ask, complete = _Asker(model, max_new_tokens), True
    finding: Finding = (False, None, "There was no prompt to check.")
    try:
        for message in _longest(messages):
            ask.message = message
            finding = _check(ask)
            if finding[0] is not False:
                break
    except _Stopped as failure:
        finding, complete = (None, None, f"Truncation could not be checked ({failure})."), False
    replies = ask.replies.values()
    return {
        "truncated": finding[0],
        "method": finding[1],
        "message": finding[2],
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


def _check(ask: _Asker) -> Finding:
    """Counts that add up prove little behind a gateway, which may count before the server cuts."""
    counted = None
    try:
        counted = _by_usage(ask)
        if counted and counted[0]:
            return counted
        planted = _by_code_words(ask)
    except _Refused:
        return counted or (False, "refusal", "The server refuses a prompt that does not fit.")
    return planted if planted[0] or not counted else counted


def _by_usage(ask: _Asker) -> Finding | None:
    """For any tokenizer, count(whole) = count(half) + count(other half) - count(nothing).

    A truncated whole falls short of that, whatever the window and whichever part is dropped. So
    may a whole that reached a replica with a shorter chat template, but that one can read more:
    a prompt that is longer by twice the shortfall tells them apart.
    """
    text = ask.message.text
    if not ask.counts("", first=0)[0]:  # this also brings the chat template into the cache
        return None
    counts = ask.counts("", *_halves(text), *[text] * _REPEATS, first=1)
    nothing, first, second, *wholes = counts
    if not all(counts) or len(set(counts)) == 1:
        return None  # absent, or a constant
    whole, expected = min(wholes), max(first + second - nothing, *wholes)
    most = whole
    if whole < expected - _SLACK:
        share = 2 * (expected - whole + _SLACK) / max(min(whole, expected - nothing), 1)
        longer = f"{text} {text[: math.ceil(share * len(text))]}"
        most = min(ask.counts(*[longer] * _REPEATS, first=len(counts) + 1))
    if whole >= expected - _SLACK or most >= expected:
        return False, "usage", f"The server read the longest prompt whole ({whole:,} tokens)."
    found = f"it read {whole:,} tokens of a prompt that has at least {expected:,}"
    return True, "usage", f"The server truncates prompts without saying so: {found}. {CURE}"


def _by_code_words(ask: _Asker) -> Finding:
    """Plant a word at the start, middle and end, and ask for them back.

    A word that comes back was read. A missing one shows little, since the model may have lost it
    among the others, so it is planted again alone. Only a model that gives all three from a short
    prompt, and the last but never the first from a long one, speaks against the server.
    """

    def recalled(text: str, places: Sequence[int] = (0, 1, 2)) -> list[list[bool]]:
        """[trials, places]"""
        answers = ask.answers(*(_planted(text, codes, places) for codes in _CODES))
        pairs = zip(_CODES, answers, strict=True)
        return [[code in answer for code in codes] for codes, answer in pairs]

    def was_read(place: int) -> bool:
        return any(t[place] for t in long) or any(t[place] for t in recalled(text, [place]))

    # The words replace text, so the prompt grows no longer.
    text = ask.message.text[len(_planted("", _CODES[0], (0, 1, 2))) :]
    long = recalled(text)
    if any(map(any, long)) and was_read(0):
        if was_read(1):
            return False, "code words", "The model repeated words from all over the longest prompt."
    elif all(end for *_, end in long) and all(map(all, recalled(""))):
        found = "the model repeats words from the start of a short prompt, but never of a long one"
        return True, "code words", f"The server seems to truncate prompts: {found}. {CURE}"
    why = "the server reports no token counts, and the model did not repeat planted words"
    return None, None, f"Truncation could not be checked: {why}. Check the server's context length."


def _planted(text: str, codes: Sequence[str], places: Sequence[int]) -> str:
    start, middle, end = (
        f"\nRemember this code word: {code}.\n" * (place in places)
        for place, code in enumerate(codes)
    )
    first, second = _halves(text)
    return f"Read all of this message with care.{start}{first}{middle}{second}{end}{_ASK}"


def _halves(text: str) -> tuple[str, str]:
    middle = len(text) // 2
    space = text.find(" ", middle, middle + 40)
    cut = middle if space < 0 else space
    return text[:cut], text[cut:].removeprefix(" ")
