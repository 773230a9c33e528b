"""One chat request through the official client: its retries, and what each error means."""

import os
import random
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from threading import Event, Lock
from typing import Any
from urllib.parse import parse_qsl

import openai

from midsight.core.errors import Cancelled, ServerUnusable
from midsight.endpoint.access import find_key, is_openai, outgoing_headers
from midsight.endpoint.faults import Fault, read_fault
from midsight.endpoint.redaction import Redactor
from midsight.endpoint.replies import Completion, read_completion, read_stream
from midsight.text.reasoning import UNFINISHED

FIRST_WAIT, LONGEST_WAIT = 0.5, 120.0
_DOUBLINGS = 4
# Limits are by the minute. So many waits outlast one twice over, unless the server names longer.
_LIMITED_TRIES, _LIMITED_SECONDS = 24, 300.0
_CONNECT_SECONDS = 10.0

_OBJECTION = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|not (permitted|allowed)|requires|only"
    r"|deprecated|invalid (tool_choice|temperature)",
    re.IGNORECASE,
)
_LIMITS = ("max_tokens", "max_completion_tokens")
# Fields that a request can do without, each with the words by which an error names it.
_OPTIONAL = {
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_completion_tokens",
    "temperature": "temperature",
    "stream_options": "stream_options",
    "tool_choice": "tool.choice",
    "tools": r"\btools?\b",
}


@dataclass
class _Tries:
    """Of one request. A rate limit uses up none of the `retries`, unless there are none."""

    retries: int
    served: int = 0
    faults: int = 0
    timeouts: int = 0
    limited: int = 0
    waited: float = 0.0

    def wait(self, fault: Fault, served: int) -> float | None:
        """Seconds until the next try, or None. `served` counts the client's replies so far."""
        doublings = min(self.faults + self.limited, _DOUBLINGS)
        wait = max(fault.asked, FIRST_WAIT * 2.0**doublings * random.uniform(0.75, 1))
        if fault.status == 429 and self.retries:
            if served > self.served:  # others get through, so this one's turn will come
                self.served, self.limited, self.waited = served, min(self.limited, _DOUBLINGS), 0.0
            self.limited, self.waited = self.limited + 1, self.waited + wait
            spent = self.limited > _LIMITED_TRIES or self.waited > _LIMITED_SECONDS
        else:
            self.faults, self.timeouts = self.faults + 1, self.timeouts + fault.timed_out
            spent = self.faults > self.retries or self.timeouts > 1
        return wait if fault.passing and not spent and fault.asked <= LONGEST_WAIT else None


class Client:
    """Thread-safe. It remembers the fields that the server rejects, and leaves them out."""

    def __init__(
        self, url: str, api_key: str | None, retries: int, timeout: float, extra: Mapping[str, Any]
    ) -> None:
        self._url, self._retries, self._timeout = url, retries, timeout
        self._key = find_key(url, os.environ, api_key)
        self._rejected: frozenset[str] = frozenset()
        self._lock = Lock()
        self._redactor = Redactor(self._key, extra)
        self._reached, self._served = False, 0
        root, _, query = url.partition("?")
        self._openai = openai.OpenAI(
            base_url=root,
            default_query=dict(parse_qsl(query)),
            api_key="set-by-the-hook",
            max_retries=0,  # its own retries would repeat an overflow, and cannot be cancelled
            timeout=openai.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._set_headers]}
            ),
        )

    def send(
        self,
        body: dict[str, Any],
        stop: Event,
        on_content: Callable[[str], None] | None = None,
        *,
        retry: bool = True,
    ) -> Completion:
        """Raises ServerUnusable when no other request could succeed either."""
        tries = _Tries(self._retries * retry)
        streamed = Event()

        def heard(content: str) -> None:
            if stop.is_set():
                raise Cancelled("The work was cancelled.")
            streamed.set()
            assert on_content is not None
            on_content(self._redactor.reply(content, arriving=True))

        while not stop.is_set():
            sent = self._fitted(body)
            try:
                completion = self._post(sent, heard if on_content else None)
                self._reached, self._served = True, self._served + 1
                return self._cleaned(completion, body["max_tokens"])
            except (openai.APIError, ValueError) as error:
                fault = read_fault(error, self._timeout)
            text = self._quote(fault)
            self._reached |= fault.connected
            if fault.overflow:
                cure = "Use fewer documents, or give the server a longer context."
                return Completion(failure=f"overflow: the prompt does not fit. {cure} ({text})")
            if fault.status == 400 and "output limit was reached" in fault.text:
                return Completion(finish="length", failure=UNFINISHED)
            if fault.status in (400, 422, 500) and self._learn(sent, fault.text[:300]):
                continue
            self._raise_if_hopeless(fault, text, body["model"])
            wait = tries.wait(fault, self._served)
            if wait is None or streamed.is_set():
                cure = " Lower --concurrency, or give the server a longer context." * fault.crowded
                return Completion(failure=f"error: {text}{cure}")
            stop.wait(wait)
        raise Cancelled("The work was cancelled.")

    def _post(self, body: dict[str, Any], on_content: Callable[[str], None] | None) -> Completion:
        # `post` gives plain JSON. The typed methods cost more time than the rest of a request.
        path = "/chat/completions"
        if on_content is None:
            return read_completion(self._openai.post(path, body=body, cast_to=object))
        with self._openai.post(
            path, body=body, cast_to=object, stream=True, stream_cls=openai.Stream[object]
        ) as chunks:
            return read_stream(chunks, on_content)

    def _cleaned(self, completion: Completion, limit: int) -> Completion:
        """Without secrets, and marked as cut where only its count of tokens shows that."""
        hide = self._redactor.reply
        cut = (completion.completion_tokens or 0) >= limit and completion.finish != "content_filter"
        return replace(
            completion,
            content=hide(completion.content),
            arguments=completion.arguments and hide(str(completion.arguments)),
            finish="length" if cut else completion.finish,
        )

    def _set_headers(self, request: Any) -> None:
        headers = outgoing_headers(self._url, self._key, request.headers)
        request.headers = type(request.headers)(headers)

    def _fitted(self, body: dict[str, Any]) -> dict[str, Any]:
        """Ollama ignores `max_completion_tokens`; OpenAI's reasoning models reject `max_tokens`."""
        rejected = self._rejected
        usual, other = reversed(_LIMITS) if is_openai(self._url) else _LIMITS
        fitted = {name: value for name, value in body.items() if name not in {*rejected, *_LIMITS}}
        if "tools" in rejected:
            fitted.pop("tool_choice", None)
        return fitted | {other if usual in rejected else usual: body["max_tokens"]}

    def _learn(self, sent: dict[str, Any], text: str) -> bool:
        """Whether the error objects to a field that can be left out from now on."""
        named = (n for n, words in _OPTIONAL.items() if n in sent and re.search(words, text, re.I))
        name = next(named, None) if _OBJECTION.search(text) else None
        with self._lock:
            if name is None or {name, *self._rejected} >= set(_LIMITS):
                return False
            self._rejected |= {name}
        return True

    def _raise_if_hopeless(self, fault: Fault, text: str, model: str) -> None:
        where, status = f"The server at {self._url}", fault.status
        if status == 401:  # not quoted, since servers repeat part of the key
            verb = "rejected the key" if self._key else "needs a key"
            raise ServerUnusable(f"{where} {verb} (HTTP 401). Put a valid one in MIDSIGHT_API_KEY.")
        if status == 402 or "insufficient_quota" in fault.text:
            raise ServerUnusable(
                f"{where} says that the account's credit is spent ({text}). Add some."
            )
        if status in (404, 405):
            raise ServerUnusable(
                f"{where} does not serve the model {model!r} there ({text}). Check --model, and "
                "--base-url, which usually ends in /v1."
            )
        if status and 300 <= status < 400:
            raise ServerUnusable(
                f"{where} redirects (HTTP {status}), and documents are sent only to the address "
                "that you name. Give the final one as --base-url."
            )
        if fault.refused and not self._reached:
            raise ServerUnusable(
                f"{where} cannot be reached ({text}). Start it, or check --base-url."
            )

    def _quote(self, fault: Fault) -> str:
        """The error on one short line, without secrets."""
        text = self._redactor.error(fault.text)
        return " ".join(text.encode(errors="replace").decode().split())[:300]
