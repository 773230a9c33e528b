"""A model behind an OpenAI-compatible server. Imports no torch."""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from threading import Event, Lock
from typing import Any

from midsight.core.digest import digest_of
from midsight.core.errors import InputError, ServerUnusable
from midsight.core.model import Reply, Request
from midsight.core.prompt import Message
from midsight.endpoint.access import clean_url
from midsight.endpoint.client import Client
from midsight.endpoint.pool import Pool
from midsight.endpoint.replies import Call, Completion, as_call, as_reply
from midsight.text.reasoning import answer_so_far

MAX_CONCURRENCY = 512
_RESERVED = {"model", "messages", "stream", "max_tokens", "max_completion_tokens"}
_TRIVIAL = Message("Reply with one word: what colour is snow?")
_ROOM_TO_REASON = 1024
# How many failures of a kind, with no answer between them, cast doubt on the server itself.
_PATIENCE = {"error": 8, "null": 200, "unfinished": 200}


class Endpoint:
    """Threads may share it: together they have at most `concurrency` requests open.

    `timeout` is in seconds. `extra_body` adds the server's own fields to every request.
    """

    def __init__(
        self,
        name: str,
        base_url: str,
        *,
        concurrency: int = 8,
        retries: int = 4,
        timeout: float = 300.0,
        extra_body: Mapping[str, Any] | None = None,
        api_key: str | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise InputError(
                f"{min(unknown)} is not an option for an endpoint. Choose from concurrency, "
                "retries, timeout, extra_body and api_key."
            )
        if not isinstance(name, str) or not name.strip():
            raise InputError("With base_url, the model is the name that the server knows it by.")
        _check_limits(concurrency, retries, timeout)
        self.name, self.base_url, self.concurrency = name, clean_url(base_url), concurrency
        self._extra = _checked_extra(extra_body)
        self._options = {"concurrency": concurrency, "retries": retries, "timeout": timeout}
        self._key_given = api_key is not None
        self._client = Client(self.base_url, api_key, retries, timeout, self._extra)
        self._pool = Pool(concurrency)
        self._asking, self._counting = Lock(), Lock()
        self._failures: Counter[str] = Counter()
        self._unmarked: bool | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process finds the key in its own environment."""
        if self._key_given:
            raise InputError(
                "A key is never sent to workers. Leave api_key out, and set MIDSIGHT_API_KEY "
                "where they run."
            )
        options: dict[str, Any] = {**self._options, "extra_body": self._extra}
        return partial(Endpoint, **options), (self.name, self.base_url)

    def describe(self) -> dict[str, Any]:
        described = {"name": self.name, "base_url": self.base_url}
        if self._extra:  # as a hash, since some gateways take a key there
            described["extra_body"] = digest_of(self._extra)
        return described

    def complete(
        self,
        requests: Sequence[Request],
        max_new_tokens: int,
        *,
        on_text: Callable[[str], None] | None = None,
    ) -> list[Reply]:
        """Replies in the requests' order. A failure reads "kind: detail"."""
        if any(request.steering or request.scaling for request in requests):
            raise InputError("An endpoint's insides cannot be edited. Use reorder or focus.")
        messages = [request.message for request in requests]

        def ask(message: Message, stop: Event) -> Reply:
            body = self._body(message, max_new_tokens)
            if on_text and _words(message) == _words(messages[0]):
                reply = self._stream(body, stop, on_text)
            else:
                reply = self._reply(self._client.send(body, stop), stop)
            self._watch(reply, body, stop)
            return reply

        return self._each(messages, ask)

    def call(
        self, messages: Sequence[Message], function: Mapping[str, Any], max_new_tokens: int
    ) -> list[Call]:
        """Ask for a call of `function`, which has a name, a description and parameters."""
        tools = {
            "tools": [{"type": "function", "function": dict(function)}],
            "tool_choice": {"type": "function", "function": {"name": function["name"]}},
        }

        def ask(message: Message, stop: Event) -> Call:
            body = self._body(message, max_new_tokens) | tools
            completion = self._client.send(body, stop)
            call = as_call(completion, self._reply(completion, stop))
            self._watch(call.reply, body, stop)
            return call

        return self._each(messages, ask)

    def _body(self, message: Message, limit: int) -> dict[str, Any]:
        turns = [{"role": "system", "content": message.system}] if message.system else []
        turns.append({"role": "user", "content": message.text})
        fixed = {"model": self.name, "messages": turns, "max_tokens": limit}
        return {"temperature": 0, **self._extra, **fixed}

    def _reply(self, completion: Completion, stop: Event) -> Reply:
        if completion.lacks_opener:
            self._unmarked = True
        doubtful = completion.cut_off and completion.unmarked and bool(completion.content)
        return as_reply(completion, doubtful and self._opens_unmarked(stop))

    def _opens_unmarked(self, stop: Event) -> bool:
        """Whether replies start inside their reasoning. Cut off, such a one looks like an answer.

        One trivial question, with room to finish, settles it. If that request fails, the reply in
        doubt is not trusted, and the next one asks again.
        """
        with self._asking:
            if self._unmarked is None:
                seen = self._client.send(self._body(_TRIVIAL, _ROOM_TO_REASON), stop)
                if (seen.failure or "").startswith("error"):
                    return True
                self._unmarked = self._unmarked or seen.lacks_opener
            return self._unmarked

    def _stream(self, body: dict[str, Any], stop: Event, on_text: Callable[[str], None]) -> Reply:
        unmarked, sent = self._opens_unmarked(stop), ""

        def pass_on(text: str | None) -> None:
            nonlocal sent
            if text and len(text) > len(sent):
                on_text(text[len(sent) :])
                sent = text

        body = body | {"stream": True, "stream_options": {"include_usage": True}}
        whole = self._client.send(body, stop, lambda text: pass_on(answer_so_far(text, unmarked)))
        reply = self._reply(whole, stop)
        pass_on(reply.text)
        return reply

    def _watch(self, reply: Reply, body: dict[str, Any], stop: Event) -> None:
        """After many failures in a row, stop if even a trivial question fails in the same way.

        The count alone would not do: a resumed run sends nothing but the prompts that failed.
        """
        kind = (reply.failure or "").partition(":")[0]
        with self._counting:
            self._failures = self._failures + Counter([kind]) if kind else Counter()
            if self._failures[kind] < _PATIENCE.get(kind, math.inf):
                return
        trivial = body | self._body(_TRIVIAL, body["max_tokens"])
        seen = self._client.send(trivial, stop, retry=False)
        failure = as_call(seen, self._reply(seen, stop)).reply.failure or ""
        if failure.startswith(kind):
            raise ServerUnusable(
                f"The server at {self.base_url} fails on every request, even a trivial one. Put "
                f"this right, then repeat the command: {failure.partition(': ')[2]}"
            )
        self._failures = Counter()

    def _each[T](self, messages: Sequence[Message], ask: Callable[[Message, Event], T]) -> list[T]:
        """`ask` once for each distinct message.

        Sorting puts each prompt beside the one that shares most of its start, which is what a
        server's prefix cache holds.
        """
        distinct = sorted({_words(message): message for message in messages}.values(), key=_words)
        found = dict(zip(map(_words, distinct), self._pool.map(ask, distinct), strict=True))
        return [found[_words(message)] for message in messages]


def _words(message: Message) -> tuple[str, str]:
    """All of a message that a server sees."""
    return message.system or "", message.text


def _check_limits(concurrency: Any, retries: Any, timeout: Any) -> None:
    if not isinstance(concurrency, int) or not 1 <= concurrency <= MAX_CONCURRENCY:
        raise InputError(f"concurrency must be a whole number from 1 to {MAX_CONCURRENCY}.")
    if not isinstance(retries, int) or retries < 0:
        raise InputError("retries must be a whole number, 0 or more.")
    if not isinstance(timeout, int | float) or not 0 < timeout <= 86_400:
        raise InputError("timeout must be a number of seconds, above 0 and at most 86400.")


def _checked_extra(extra_body: Any) -> dict[str, Any]:
    try:
        extra: dict[str, Any] = json.loads(json.dumps({**(extra_body or {})}, allow_nan=False))
    except (TypeError, ValueError):
        raise InputError('extra_body must be a JSON object, such as {"seed": 1}.') from None
    if taken := _RESERVED & set(extra):
        raise InputError(f"Midsight sets {min(taken)} itself. Leave it out of extra_body.")
    return extra
