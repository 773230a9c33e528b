"""Reading a key-value reply. Its answer is the first UUID in it that is not the key asked for."""

import re
from dataclasses import dataclass

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BEGUN = re.compile(r"[0-9a-f]{8}[0-9a-f-]*")


@dataclass(frozen=True)
class Lookup:
    """A stop rule too: once a reply has a verdict, no later token can change it."""

    key: str
    value: str

    @classmethod
    def of(cls, key: str, value: str) -> "Lookup | None":
        """None unless both are UUIDs that their first eight characters tell apart."""
        key, value = key.lower(), value.lower()
        fit = _UUID.fullmatch(key) and _UUID.fullmatch(value) and key[:8] != value[:8]
        return cls(key, value) if fit else None

    def verdict(self, text: str) -> bool | None:
        """Whether the answer is right. None while `text` has given none, or half of the value."""
        text = text.lower()
        for match in _BEGUN.finditer(text):
            if match[0].startswith(self.value):
                return True
            if not match[0].startswith(self.key[:8]):  # a miscopied key is still the key
                unfinished = match.end() == len(text) and self.value.startswith(match[0])
                return None if unfinished else False
        return None

    def __call__(self, text: str) -> bool:
        return self.verdict(text) is not None
