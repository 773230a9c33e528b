"""A statement's column of dates or amounts. One spelling holds for the whole column."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import TypeVar
from unicodedata import normalize

from babel.dates import get_month_names
from babel.numbers import NumberFormatError, parse_decimal
from dateutil import parser

from midsight.errors import InputError
from midsight.ledger.terms import folded

Value = TypeVar("Value")
Cell = tuple[int, str]
"""A line of the file, and a text on it."""

DATE_ORDERS = ("dmy", "mdy", "ymd")
_LOCALES = {".": ("en_US", "en_IN"), ",": ("de_DE",)}
DECIMAL_MARKS = tuple(_LOCALES)

_EXAMPLES = {"date": "2024-03-31", "amount": "-1234.50"}
_LANGUAGES = ("en", "de", "fr", "es", "it", "nl", "pt")
_TIME = re.compile(r"(?:T|,? +)\d\d?:\d\d.*")
_NUMERIC = re.compile(r"(\d{1,4})([-/. ]) ?(\d\d?)[-/. ] ?(\d{1,4})\.?")
_UNIT = r"(?:[A-Z]{0,2}[$€£¥₹]|[A-Z]{3}|kr\.?|zł)"
_MONEY = re.compile(
    rf"(?P<before>[-+(]?){_UNIT}?(?P<inner>[-+(]?)(?P<digits>[\d.,]*\d)\)?{_UNIT}?"
    r"(?P<after>[-+)]|(?i:cr|dr|db)\.?|[SHCD])?"
)


def read_dates(cells: Sequence[Cell], order: str | None, name: str) -> list[date]:
    readers = {key: lambda text, key=key: as_date(text, key, bool(order)) for key in DATE_ORDERS}
    return _column(cells, readers, order, name, "date", "--date-order")


def read_amounts(cells: Sequence[Cell], mark: str | None, name: str) -> list[Decimal]:
    readers = {key: lambda text, key=key: as_amount(text, key) for key in DECIMAL_MARKS}
    return _column(cells, readers, mark, name, "amount", "--decimal")


def _column(
    cells: Sequence[Cell],
    readers: Mapping[str, Callable[..., Value | None]],
    chosen: str | None,
    name: str,
    noun: str,
    option: str,
) -> list[Value]:
    """The values under the one spelling that reads every cell."""
    if chosen and chosen not in readers:
        raise InputError(f"{option} must be one of {' '.join(readers)}, not {chosen!r}.")
    tried = {
        key: [read(text) for _, text in cells]
        for key, read in readers.items()
        if chosen in (None, key)
    }
    whole = {key: values for key, values in tried.items() if None not in values}
    if not whole:
        nearest = min(tried.values(), key=lambda values: values.count(None))
        line, text = cells[nearest.index(None)]
        how = f" with {option} {chosen}" if chosen else ""
        raise InputError(
            f"{name}:{line}: cannot read the {noun} {text!r}{how}. Write every {noun} in one way, "
            f"such as {_EXAMPLES[noun]}."
        )
    (first, values), *others = whole.items()
    for second, rival in others:
        for (line, text), one, other in zip(cells, values, rival, strict=True):
            if one != other:
                raise InputError(
                    f"{name}:{line}: the {noun} {text!r} is ambiguous. Pass {option} {first} "
                    f"for {one}, or {option} {second} for {other}."
                )
    return [value for value in values if value is not None]


def as_date(text: str, order: str, insist: bool = False) -> date | None:
    """A date with a month's name, or with its year first and in full, is read in any `order`."""
    text = _TIME.sub("", text.lstrip("'"))
    try:
        if re.fullmatch(r"(?:19|20)\d{6}", text):
            return date.fromisoformat(text)
        if match := _NUMERIC.fullmatch(text):
            if len(match[1]) == 4:
                order = "ymd"
            elif order == "ymd" and match[2] != "-" and not insist:
                return None
            year = "%Y" if 4 in (len(match[1]), len(match[4])) else "%y"
            form = " ".join(year if letter == "y" else f"%{letter}" for letter in order)
            return datetime.strptime(" ".join(match.group(1, 3, 4)), form).date()
        return _worded_date(text)
    except (ValueError, OverflowError):
        return None


def _worded_date(text: str) -> date | None:
    months = _months()
    english = re.sub(r"[^\W\d_]{3,}\.?", lambda word: months.get(folded(word[0]), word[0]), text)
    if not any(month in english for month in months.values()):
        return None
    # A part that is missing would be taken from the default.
    one, other = (
        parser.parse(english.replace(" de ", " "), default=datetime(year, 1, day), dayfirst=True)
        for year, day in ((2000, 1), (2004, 2))
    )
    return one.date() if one == other else None


@cache
def _months() -> dict[str, str]:
    english = get_month_names("abbreviated", locale="en")
    return {"mrz": "Mar"} | {
        folded(name): english[number]
        for language in _LANGUAGES
        for width in ("wide", "abbreviated")
        for number, name in get_month_names(width, locale=language).items()
    }


def _money(text: str) -> re.Match[str] | None:
    plain = re.sub(r"[\s'’]", "", re.sub("[−–]", "-", normalize("NFKC", text)))
    return _MONEY.fullmatch(re.sub(r"(?<=\d)([.,])--?", r"\g<1>00", plain))  # 20.- is 20.00


def side(text: str) -> str:
    """The letters after an amount that make it a debit or a credit, such as CR."""
    match = _money(text)
    return folded(match["after"] or "") if match else ""


def as_amount(text: str, mark: str) -> Decimal | None:
    """Negative for `-1.50`, `1.50-`, `(1.50)` and `1.50 DR`."""
    match = _money(text)
    if match is None:
        return None
    signs = f"{match['before']}{match['inner']}{match['after'] or ''}".upper()
    for locale in _LOCALES[mark]:
        try:
            number: Decimal = parse_decimal(match["digits"], locale, strict=True)
        except NumberFormatError:
            continue
        return -number if set(signs) & set("-(DS") else number
    return None
