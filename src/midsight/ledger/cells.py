"""A statement's column of dates or amounts. One spelling holds for the whole column."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from itertools import pairwise

from babel import Locale
from babel.dates import get_day_names, get_month_names
from babel.numbers import NumberFormatError, is_currency, parse_decimal
from dateutil import parser

from midsight.core.errors import InputError
from midsight.ledger.terms import folded
from midsight.text.quantities import currencies

Cell = tuple[int, str]
"""A line of the file, and a text on it."""

DATE_ORDERS = ("dmy", "mdy", "ymd")
_LOCALES = {".": ("en_US", "en_IN"), ",": ("de_DE",)}
DECIMAL_MARKS = tuple(_LOCALES)

_EXAMPLES = {"date": "2024-03-31", "amount": "-1234.50"}
_OPTIONS = {"date": "--date-order", "amount": "--decimal"}
_LANGUAGES = ("en", "de", "fr", "es", "it", "nl", "pt")
_TIME = re.compile(r"(?:T|,? +)\d\d?:\d\d.*")
_NUMERIC = re.compile(r"(\d{1,4})[-/. ] ?(\d\d?)[-/. ] ?(\d{1,4})\.?")
_WEEKDAY = re.compile(r"^([^\W\d_]{2,})(?:-feira)?[.,]* *|,? +\(?([^\W\d_]{2,})\.?\)?$")
_LEAPS = 5 * 366
"""In days. Rows that leap further in all, and `_WORSE` times as far as they need, are misread."""
_WORSE = 5
_SIGNS = "$£¥֏৳฿៛\u20a0-\u20c0"
_UNIT = rf"(?:[A-Z]{{0,2}}[{_SIGNS}]|[A-Z]{{3}}|kr\.?|zł)"
_MONEY = re.compile(
    rf"(?P<before>[-+(]?){_UNIT}?(?P<inner>[-+(]?)(?P<digits>[\d.,]*\d)\)?{_UNIT}?"
    r"(?P<after>[-+)]|(?i:cr|dr|db)\.?|[SHCD])?"
)


def read_dates(cells: Sequence[Cell], order: str | None, name: str) -> list[date]:
    readers = {key: lambda text, key=key: as_date(text, key) for key in DATE_ORDERS}
    readings = _readings(cells, readers, order, name, "date")
    return _agreed(cells, _by_weekday(cells, _by_span(readings)), name, "date")


def read_amounts(cells: Sequence[Cell], mark: str | None, name: str) -> list[Decimal]:
    readers = {key: lambda text, key=key: as_amount(text, key) for key in DECIMAL_MARKS}
    return _agreed(cells, _readings(cells, readers, mark, name, "amount"), name, "amount")


def _readings[Value](
    cells: Sequence[Cell],
    readers: Mapping[str, Callable[..., Value | None]],
    chosen: str | None,
    name: str,
    noun: str,
) -> dict[str, list[Value]]:
    """The values under each spelling that reads every cell."""
    option = _OPTIONS[noun]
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
    return {key: [v for v in values if v is not None] for key, values in whole.items()}


def _agreed[Value](
    cells: Sequence[Cell], readings: Mapping[str, list[Value]], name: str, noun: str
) -> list[Value]:
    for (line, text), *values in zip(cells, *readings.values(), strict=True):
        if len(set(values)) > 1:
            ways = zip(readings, values, strict=True)
            choices = ", or ".join(f"{_OPTIONS[noun]} {key} for {value}" for key, value in ways)
            raise InputError(f"{name}:{line}: the {noun} {text!r} is ambiguous. Pass {choices}.")
    return next(iter(readings.values()))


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


def _by_weekday(cells: Sequence[Cell], readings: dict[str, list[date]]) -> dict[str, list[date]]:
    """The readings that fall on the weekdays written, if there are any."""
    named = [_take_weekday(text)[0] for _, text in cells]
    return {
        order: days
        for order, days in readings.items()
        if all(day.weekday() in name for day, name in zip(days, named, strict=True) if name)
    } or readings


def _take_weekday(text: str) -> tuple[set[int], str]:
    """The weekdays that a word beside the date may stand for, and the date without it or a time."""
    text = _TIME.sub("", text.lstrip("'"))
    match = _WEEKDAY.search(text)
    if match and (days := _weekdays().get(folded(match[1] or match[2]))):
        rest = text[: match.start()] + text[match.end() :]
        # "Mar" is a Tuesday in Spanish, but the month if the rest has none.
        if folded(match[0]) not in _months() or len(re.findall(r"\w+", rest)) > 2:
            return days, rest
    return set(), text


@cache
def _weekdays() -> dict[str, set[int]]:
    """Each day's names, and every way to cut them short."""
    found: dict[str, set[int]] = {}
    for language in _LANGUAGES:
        for number, name in get_day_names("wide", locale=language).items():
            for end in range(2, len(name) + 1):
                found.setdefault(folded(name[:end]), set()).add(number)
    return found


def as_date(text: str, order: str) -> date | None:
    """A date with a month's name, or with its year first and in full, is read in any `order`."""
    text = _take_weekday(text)[1]
    try:
        if re.fullmatch(r"(?:19|20)\d{6}", text):
            return date.fromisoformat(text)
        if match := _NUMERIC.fullmatch(text):
            if len(match[1]) == 4:
                order = "ymd"
            year = "%Y" if 4 in (len(match[1]), len(match[3])) else "%y"
            form = " ".join(year if letter == "y" else f"%{letter}" for letter in order)
            return datetime.strptime(" ".join(match.groups()), form).date()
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
    plain = re.sub(r"[\s'’]", "", re.sub("[−–]", "-", unicodedata.normalize("NFKC", text)))
    return _MONEY.fullmatch(re.sub(r"(?<=\d)([.,])--?", r"\g<1>00", plain))  # 20.- is 20.00


def side(text: str) -> str:
    """The letters after an amount that make it a debit or a credit, such as CR."""
    match = _money(text)
    return folded(match["after"] or "") if match else ""


def currency(text: str) -> str:
    """The currency that a cell or a header names by its code, or by a sign that only one has."""
    for word in re.findall(rf"[^\W\d_]+|[{_SIGNS}]", text):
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
