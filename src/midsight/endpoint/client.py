"""One chat request through the official client: its retries, and what each error means."""

import email.utils
import json
import os
import random
import re
import time
from collections import Counter
from collections.abc import Callable
from threading import Event, Lock
from typing import Any

import openai

from midsight.core.errors import Cancelled, ServerUnusable
from midsight.endpoint.access import find_key, is_openai, outgoing_headers
from midsight.endpoint.replies import UNFINISHED, Completion, read_completion, read_stream

FIRST_WAIT, LONGEST_BACKOFF, LONGEST_WAIT = 0.5, 8.0, 120.0
_CONNECT_SECONDS = 10.0

_OVERFLOW = re.compile(
    r"exceed_context_size|context[ _](length|size|window)|maximum model length"
    r"|(prompt|input) is too long|input token count.*exceeds|`inputs` tokens",
    re.IGNORECASE,
)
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


class Client:
    """Thread-safe. It remembers the fields that the server rejects, and leaves them out."""

    def __init__(self, url: str, api_key: str | None, retries: int, timeout: float) -> None:
        self._url, self._retries, self._timeout = url, retries, timeout
        self._key = find_key(url, os.environ, api_key)
        self._rejected: frozenset[str] = frozenset()
        self._lock = Lock()
        self._reached = False
        self._openai = openai.OpenAI(
            base_url=url,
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
        faults: Counter[bool] = Counter()  # by whether they were timeouts
        streamed = Event()

        def heard(content: str) -> None:
            if stop.is_set():
                raise Cancelled("The work was cancelled.")
            streamed.set()
            assert on_content is not None
            on_content(content)

        while not stop.is_set():
            sent = self._fitted(body)
            try:
                completion = self._post(sent, heard if on_content else None)
                self._reached = True
                return completion
            except (openai.APIError, ValueError) as error:
                fault = error
            status, text = getattr(fault, "status_code", None), self._quote(fault)
            self._reached |= not isinstance(fault, openai.APIConnectionError)
            if status not in (401, 429) and _OVERFLOW.search(text):
                cure = "Use fewer documents, or give the server a longer context."
                return Completion(failure=f"overflow: the prompt does not fit. {cure} ({text})")
            if status == 400 and "output limit was reached" in text:
                return Completion(failure=UNFINISHED)
            if status in (400, 422, 500) and self._learn(sent, text):
                continue
            self._raise_if_hopeless(fault, status, text, body["model"])
            wait = _wait(fault, faults.total())
            faults[isinstance(fault, openai.APITimeoutError)] += 1
            spent = faults.total() > self._retries or faults[True] > 1
            if wait is None or spent or streamed.is_set() or not retry:
                return Completion(failure=f"error: {text}")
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

    def _raise_if_hopeless(self, fault: Any, status: int | None, text: str, model: str) -> None:
        where = f"The server at {self._url}"
        if status == 401:  # not quoted, since servers repeat part of the key
            verb = "rejected the key" if self._key else "needs a key"
            raise ServerUnusable(f"{where} {verb} (HTTP 401). Put a valid one in MIDSIGHT_API_KEY.")
        if status == 402 or "insufficient_quota" in text:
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
        # The client's HTTP library differs between its releases, so the cause is known by name.
        if not self._reached and type(fault.__cause__).__name__.startswith("Connect"):
            raise ServerUnusable(
                f"{where} cannot be reached ({text}). Start it, or check --base-url."
            )

    def _quote(self, fault: Exception) -> str:
        """The error on one short line, without the key."""
        if isinstance(fault, openai.APIStatusError):
            said = fault.body
            if isinstance(said, dict) and said.get("message"):
                said = " ".join(str(said[k]) for k in ("message", "type", "code") if said.get(k))
            text = f"HTTP {fault.status_code}: {said or 'no message'}"
        elif isinstance(fault, openai.APITimeoutError):
            text = f"timed out; --timeout is {self._timeout:g} s"
        elif isinstance(fault, json.JSONDecodeError):
            text = "the reply is not JSON"
        else:
            text = str(fault.__cause__ or fault)
        if self._key:
            text = re.sub(rf"(?<![a-z]){re.escape(self._key)}(?![a-z])", "[key]", text)
        return " ".join(text.encode(errors="replace").decode().split())[:300]


def _wait(fault: Exception, earlier: int) -> float | None:
    """Seconds until the next try, or None if there should be none."""
    backoff = min(FIRST_WAIT * 2 ** min(earlier, 10), LONGEST_BACKOFF) * random.uniform(0.75, 1)
    if not isinstance(fault, openai.APIStatusError):
        return float(backoff)
    if fault.status_code not in (408, 409, 429) and fault.status_code < 500:
        return None
    if "Failed to parse" in fault.message:  # llama.cpp, of its model's output: that would recur
        return None
    asked = retry_after(fault.response.headers.get("retry-after", ""))
    return max(asked, backoff) if asked <= LONGEST_WAIT else None


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    date = email.utils.parsedate_tz(header)
    return email.utils.mktime_tz(date) - time.time() if date else 0.0
