"""Take the key and the secrets of `extra_body` out of whatever a server sends back."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

MASK = "[key]"
_SECRET_NAME = re.compile(
    r"key|token(?!s)|secret|pass|auth|credential|signature|cookie|header", re.I
)
_SHORTEST, _FRAGMENT, _RANDOM = 4, 8, 12


class Redactor:
    """An error loses anything that could be secret. A reply loses only what surely is."""

    def __init__(self, key: str | None, extra_body: Mapping[str, Any]) -> None:
        given = [("key", key)] * bool(key) + list(_leaves(extra_body, ""))
        values = [(bool(_SECRET_NAME.search(path)), value) for path, value in given]
        texts = [
            (named, str(value).strip().removeprefix("Bearer "))
            for named, value in values
            if named or isinstance(value, str)
        ]
        possible = {text for named, text in texts if text and (named or len(text) >= _SHORTEST)}
        sure = {text for named, text in texts if _is_sure(text, named)}
        self._sure = _spellings(sure)
        # Servers shorten what they repeat, or break it over lines.
        pieces = {
            text[start : start + _FRAGMENT]
            for text in sure
            for start in range(len(text) - _FRAGMENT + 1)
        }
        self._possible = _spellings(possible | pieces)

    def error(self, text: str) -> str:
        hidden = bytearray(len(text))
        for secret in self._possible:
            # A stand-in for a key, such as "x", is hidden only as a word of its own.
            edges = (r"(?<![a-z])", r"(?![a-z])") if len(secret) < _SHORTEST else ("", "")
            for found in re.finditer(re.escape(secret).join(edges), text):
                hidden[found.start() : found.end()] = b"\1" * len(secret)
        runs = re.finditer(rb"(\x01+)|\x00+", hidden)
        return "".join(MASK if run[1] else text[run.start() : run.end()] for run in runs)

    def reply(self, text: str, arriving: bool = False) -> str:
        """While a reply is `arriving`, an end that may be the start of a secret is held back."""
        for secret in self._sure:
            text = text.replace(secret, MASK)
        if not arriving:
            return text
        starts = (secret[:size] for secret in self._sure for size in range(len(secret)))
        return text.removesuffix(max(filter(text.endswith, starts), key=len, default=""))


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping | list):
        for name, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(inner, f"{path}/{name}")
    elif value is not None and not isinstance(value, bool):
        yield path, value


def _is_sure(text: str, named: bool) -> bool:
    """A plain short word, such as the key "none", may also be an answer."""
    if named:
        return len(text) >= (_FRAGMENT if text.isalpha() or text.isdigit() else _SHORTEST + 2)
    return len(text) >= _RANDOM and " " not in text and any(map(str.isdigit, text))


def _spellings(secrets: set[str]) -> list[str]:
    """As JSON, Python and URLs write them, the longest first."""
    forms = {
        form
        for text in secrets
        for form in (text, json.dumps(text)[1:-1], repr(text)[1:-1], quote(text, safe=""))
    }
    return sorted(forms, key=lambda form: (-len(form), form))
