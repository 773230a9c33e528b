"""Read a chat completion: the answer without its reasoning, or the reason that there is none."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from midsight.core.model import Reply
from midsight.text.reasoning import UNFINISHED, final_answer, first_mark

_LONGEST_JSON = 4096


class NoCompletion(ValueError):
    def __init__(self, body: Any) -> None:
        super().__init__(f"the reply is no chat completion: {body}")
        self.body = body


@dataclass(frozen=True)
class Completion:
    """What a server sent, or the `failure` that came in its place."""

    content: str = ""
    reasoned: bool = False
    """Whether reasoning came in a field of its own."""
    arguments: str | None = None
    """Of the first tool call."""
    finish: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    failure: str | None = None

    @property
    def cut_off(self) -> bool:
        return str(self.finish).lower() in ("length", "max_tokens", "model_length")

    @property
    def unmarked(self) -> bool:
        """Whether nothing in it says where reasoning, if there is any, starts or ends."""
        return not (self.reasoned or first_mark(self.content))

    @property
    def lacks_opener(self) -> bool:
        """Whether the chat template opened the reasoning, so that only its end is marked."""
        return first_mark(self.content) == "closer"


@dataclass(frozen=True)
class Call:
    """The answer to a request for a function call. `via` says in which form it came."""

    reply: Reply
    arguments: dict[str, Any] | None = None
    via: Literal["tool", "json", "text"] | None = None


def read_completion(body: Any) -> Completion:
    """Raises ValueError for a body that is no chat completion."""
    try:
        choice = body["choices"][0]
        message, usage = choice["message"], body.get("usage") or {}
        calls = message.get("tool_calls")
        arguments = calls[0]["function"]["arguments"] if calls else None
        completion = Completion(
            _text(message.get("content")),
            bool(message.get("reasoning") or message.get("reasoning_content")),
            json.dumps(arguments) if isinstance(arguments, dict) else arguments,
            choice.get("finish_reason"),
            _count(usage.get("prompt_tokens")) or None,  # some gateways write 0 for "unknown"
            _count(usage.get("completion_tokens")),
        )
    except (LookupError, TypeError, AttributeError):
        raise NoCompletion(body) from None
    if completion.finish in ("error", "abort"):
        raise ValueError("the server broke off its reply")
    return completion


def read_stream(chunks: Iterable[Any], on_content: Callable[[str], None]) -> Completion:
    """Join a stream's chunks. `on_content` gets all the content so far, each time that it grows."""
    content, reasoning, finish, usage = "", None, None, None
    for chunk in chunks:
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            reasoning = reasoning or delta.get("reasoning") or delta.get("reasoning_content")
            finish = choice.get("finish_reason") or finish
            if piece := _text(delta.get("content")):
                content += piece
                on_content(content)
    if finish is None:
        raise ValueError("the stream ended before the reply did")
    choice = {"message": {"content": content, "reasoning": reasoning}, "finish_reason": finish}
    return read_completion({"choices": [choice], "usage": usage})


def as_reply(completion: Completion, opens_unmarked: bool = False) -> Reply:
    """`opens_unmarked` says that the content starts inside the reasoning."""
    text, failure = final_answer(completion.content, opens_unmarked), completion.failure
    if completion.finish == "content_filter":
        failure = "null: the server's content filter withheld the reply."
    elif not text and not failure:
        reasoning = completion.cut_off or text is None
        failure = UNFINISHED if reasoning else "null: the reply has no text."
    tokens = completion.prompt_tokens, completion.completion_tokens
    return Reply("" if failure else text or "", not completion.cut_off, failure, *tokens)


def as_call(completion: Completion, reply: Reply) -> Call:
    """Servers may ignore `tool_choice`, so JSON in the text counts too, and so does plain text."""
    written = completion.arguments or ""
    if (arguments := _first_object(written)) is not None:
        return Call(replace(reply, text=written, failure=None), arguments, "tool")
    if reply.failure:
        return Call(reply)
    if (found := _first_object(reply.text)) is None:
        return Call(reply, None, "text")
    inner = found.get("arguments", found.get("parameters"))  # a whole call, written out
    return Call(reply, inner if isinstance(inner, dict) else found, "json")


def _first_object(text: str) -> dict[str, Any] | None:
    text = text[:_LONGEST_JSON]
    for brace in re.finditer(r"\{", text):
        try:
            return dict(json.JSONDecoder().raw_decode(text, brace.start())[0])
        except (ValueError, RecursionError):
            continue
    return None


def _text(content: Any) -> str:
    """Content is null, a text, or a list of parts among which may be reasoning."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    # JSON can spell half a surrogate pair, which no UTF-8 file can hold.
    return str((content or "").encode(errors="replace").decode())


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) and value >= 0 else None
