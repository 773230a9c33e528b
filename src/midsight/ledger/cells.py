"""A statement's column of dates or amounts. One spelling holds for the whole column."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import Any

from babel import Locale
from babel.dates import get_day_names, get_month_names
from babel.numbers import NumberFormatError, is_currency, parse_decimal
from dateutil import parser

from midsight.core.errors import InputError
from midsight.ledger.terms import folded
from midsight.text.currencies import currencies

Cell = tuple[int, str]
"""A line of the file, and a text on it."""

DATE_ORDERS = ("dmy", "mdy", "ymd")
_LOCALES = {".": ("en_US", "en_IN"), ",": ("de_DE",)}
DECIMAL_MARKS = tuple(_LOCALES)

_LANGUAGES = ("en", "de", "fr", "es", "it", "nl", "pt")
_TIME = re.compile(r"(?:T|,?(?<! ) +)\d\d?:\d\d.*")
_NUMERIC = re.compile(r"(\d{1,4})[-/. ] ?(\d\d?)[-/. ] ?(\d{1,4})\.?")
_WEEKDAY = re.compile(r"^([^\W\d_]{2,})(?:-feira)?[.,]* *|,?(?<! ) +\(?([^\W\d_]{2,})\.?\)?$")
_LEAPS = 5 * 366
"""In days. Rows that leap further in all, and `_WORSE` times as far as they need, are misread."""
_WORSE = 5
_SIGNS = "$£¥֏৳฿៛\u20a0-\u20c0"
_UNIT = rf"(?:[A-Z]{{0,2}}[{_SIGNS}]|[A-Z]{{3}}|kr\.?|zł)"
_MONEY = re.compile(
    rf"(?P<before>[-+(]?){_UNIT}?(?P<inner>[-+(]?)(?P<digits>[\d.,]*\d)\)?{_UNIT}?"
    r"(?P<after>[-+)]|(?i:cr|dr|db)\.?|[SHCD])?"
)


def read_column(cells: Sequence[Cell], noun: str, chosen: str | None, name: str) -> list[Any]:
    """Of each "date" or "amount", in the `chosen` spelling, or in all that read every cell."""
    read, spellings, option, example = {
        "date": (as_date, DATE_ORDERS, "--date-order", "2024-03-31"),
        "amount": (as_amount, DECIMAL_MARKS, "--decimal", "-1234.50"),
    }[noun]
    if chosen and chosen not in spellings:
        raise InputError(f"{option} must be one of {' '.join(spellings)}, not {chosen!r}.")
    tried: dict[str, list[Any]] = {
        key: [read(text, key) for _, text in cells] for key in ([chosen] if chosen else spellings)
    }
    whole = {key: values for key, values in tried.items() if None not in values}
    if not whole:
        line, text = cells[min(tried.values(), key=lambda values: values.count(None)).index(None)]
        how = f" with {option} {chosen}" if chosen else ""
        raise InputError(
            f"{name}:{line}: cannot read the {noun} {text!r}{how}. Write every {noun} in one way, "
            f"such as {example}."
        )
    whole = _by_span(whole) if noun == "date" else whole
    for (line, text), *values in zip(cells, *whole.values(), strict=True):
        if len(set(values)) > 1:
            ways = (f"{option} {key} for {value}" for key, value in zip(whole, values, strict=True))
            raise InputError(
                f"{name}:{line}: the {noun} {text!r} is ambiguous. Pass {', or '.join(ways)}."
            )
    return next(iter(whole.values()))


def _by_span(readings: dict[str, list[date]]) -> dict[str, list[date]]:
    """Settles at which end a short year stands: with days read as years, weeks become decades."""
    leaps = {
        order: sum(abs((one - other).days) for one, other in pairwise(days))
        for order, days in readings.items()
    }
    first, last = leaps.pop("ymd", None), min(leaps.values(), default=None)
    if first is None or last is None or max(first, last) < max(_LEAPS, _WORSE * min(first, last)):
        return readings
    return {order: days for order, days in readings.items() if (order == "ymd") == (first < last)}


def as_date(text: str, order: str) -> date | None:
    """A date with a month's name, or with its year first and in full, is read in any `order`.

    It must fall on the weekday that is written beside it.
    """
    text, weekdays = _TIME.sub("", text.lstrip("'")), set(range(7))
    if match := _WEEKDAY.search(text):
        word, rest = folded(match[1] or match[2]), _WEEKDAY.sub("", text, count=1)
        named = {number for name, number in _names(get_day_names).items() if name.startswith(word)}
        # "Mar" is a Tuesday in Spanish, but the month if the rest has none.
        if named and (word not in _names(get_month_names) or len(re.findall(r"\w+", rest)) > 2):
            text, weekdays = rest, named
    try:
        day = _plain_date(text, order)
    except (ValueError, OverflowError):
        return None
    return day if day and day.weekday() in weekdays else None


def _plain_date(text: str, order: str) -> date | None:
    if re.fullmatch(r"(?:19|20)\d{6}", text):
        return date.fromisoformat(text)
    if match := _NUMERIC.fullmatch(text):
        year = "%Y" if 4 in (len(match[1]), len(match[3])) else "%y"
        letters = "ymd" if len(match[1]) == 4 else order
        form = " ".join(year if letter == "y" else f"%{letter}" for letter in letters)
        return datetime.strptime(" ".join(match.groups()), form).date()
    months = {"mrz": 3} | _names(get_month_names)
    word = next((w for w in re.findall(r"[^\W\d_]{3,}\.?", text) if folded(w) in months), None)
    if word is None:
        return None
    english = text.replace(word, parser.parserinfo.MONTHS[months[folded(word)] - 1][0])
    # A part that is missing would be taken from the default.
    one, other = (
        parser.parse(english.replace(" de ", " "), default=datetime(year, 1, day), dayfirst=True)
        for year, day in ((2000, 1), (2004, 2))
    )
    return one.date() if one == other else None


@cache
def _names(listing: Any) -> dict[str, int]:
    """The numbers of the weekdays or of the months, by their names."""
    return {
        folded(name): number
        for language in _LANGUAGES
        for width in ("wide", "abbreviated")
        for number, name in listing(width, locale=language).items()
    }


def _money(text: str) -> re.Match[str] | None:
    plain = re.sub(r"[\s'’]", "", re.sub("[−–]", "-", unicodedata.normalize("NFKC", text)))
    return _MONEY.fullmatch(re.sub(r"(?<=\d)([.,])--?", r"\g<1>00", plain))  # 20.- is 20.00


def side(text: str) -> str:
    """The letters after an amount that make it a debit or a credit, such as CR."""
    match = _money(text)
    return folded(match["after"] or "") if match else ""


def currency(text: str) -> str:
    """The currency that a cell or a header names by its code, or by a sign that only one has."""
    for word in re.findall(rf"[^\W\d_]+|[{_SIGNS}]", unicodedata.normalize("NFKC", text)):
        code = word if word.lower() == "all" else word.upper()  # "(all fees)" is not in lek
        named = {code} if is_currency(code) else currencies(word) or _codes(word)
        if len(named) == 1:
            return min(named)
    return ""


@cache
def _codes(sign: str) -> set[str]:
    """Unicode's NAIRA SIGN is the Nigerian Naira."""
    called = "" if sign.isalpha() else unicodedata.name(sign, "").removesuffix(" SIGN")
    names = Locale("en").currencies.items()
    return {code for code, name in names if called and name.upper().endswith(f" {called}")}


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
