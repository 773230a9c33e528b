"""A record is a mapping of fields, with the place that it came from."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from midsight.core.errors import InputError

Fields = Mapping[str, Any]
Record = tuple[str, Any]
"""Where it stands, as `FILE, line 3`, and what it holds."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts `place` before the message of an `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a mapping. A name may repeat only with the same value."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if fields.setdefault(name, value) is not value and fields[name] != value:
            raise InputError(f"The field {name!r:.60} is given twice. Keep one.")
    return fields
