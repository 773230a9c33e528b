"""What a failed request means, and whether and when to try it again."""

import email.utils
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import openai

from midsight.endpoint.replies import NoCompletion

_OVERFLOW = re.compile(
    r"exceed_context_size|context[ _](length|size|window)|maximum model length"
    r"|(prompt|input) is too long|input token count.{0,80}exceeds|`inputs` tokens",
    re.IGNORECASE,
)
# llama.cpp, when the requests that share its cache do not fit together.
_CROWDED = "Context size has been exceeded"
_DELAY = re.compile(r"retryDelay\W{1,9}(\d{1,9}(?:\.\d+)?)s")


@dataclass(frozen=True)
class Fault:
    """`text` may hold a secret."""

    text: str
    status: int | None = None
    asked: float = 0.0
    """The seconds that the server asks to be left alone."""
    timed_out: bool = False
    connected: bool = True
    refused: bool = False
    """Whether no connection could be made at all."""

    @property
    def overflow(self) -> bool:
        passing = self.status in (401, 429) or (self.crowded and self.passing)
        return not passing and bool(_OVERFLOW.search(self.text))

    @property
    def crowded(self) -> bool:
        return _CROWDED in self.text

    @property
    def passing(self) -> bool:
        """Whether another try may succeed."""
        if self.status is None:
            return True
        # llama.cpp says "Failed to parse" of its model's output, which would recur.
        may_pass = self.status in (408, 409, 429) or self.status >= 500
        return may_pass and "Failed to parse" not in self.text


def read_fault(error: Exception, timeout: float) -> Fault:
    if isinstance(error, openai.APIStatusError):
        asked = retry_after(error.response.headers.get("retry-after", ""))
        return _from_body(error.body, error.status_code, asked)
    if isinstance(error, NoCompletion) and isinstance(said := _inner(error.body), dict):
        code = said.get("code")  # a router reports its provider's error under HTTP 200
        if isinstance(code, int) and 400 <= code < 600:
            return _from_body(said, code, 0.0)
    text = str(error.__cause__ or error)
    if timed_out := isinstance(error, openai.APITimeoutError):
        text = f"timed out; --timeout is {timeout:g} s"
    elif isinstance(error, json.JSONDecodeError):
        text = "the reply is not JSON"
    # The client's HTTP library differs between its releases, so the cause is known by name.
    refused = type(error.__cause__).__name__.startswith("Connect")
    connected = not isinstance(error, openai.APIConnectionError)
    return Fault(text, timed_out=timed_out, connected=connected, refused=refused)


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    date = email.utils.parsedate_tz(header)
    return email.utils.mktime_tz(date) - time.time() if date else 0.0


def _from_body(body: Any, status: int, asked: float) -> Fault:
    delays = map(float, _DELAY.findall(str(body)))  # Gemini
    return Fault(f"HTTP {status}: {_said(body) or 'no message'}", status, max([asked, *delays]))


def _inner(body: Any) -> Any:
    """Gemini wraps its error in a list."""
    body = body[0] if isinstance(body, list) and body else body
    return body.get("error") or body if isinstance(body, dict) else body


def _said(body: Any) -> str:
    error = _inner(body)
    if not isinstance(error, dict) or not error.get("message"):
        return str(error or "")
    parts = [str(error[name]) for name in ("message", "type", "code") if error.get(name)]
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and (raw := metadata.get("raw")):  # OpenRouter's provider
        with suppress(TypeError, ValueError):
            raw = json.loads(raw)
        parts.append(f"({_said(raw)})")
    return " ".join(parts)
