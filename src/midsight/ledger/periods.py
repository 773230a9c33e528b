"""The days that a question is about."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from midsight.core.errors import InputError

MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS.split(), 1)}
_COUNTS = "one two three four five six seven eight nine ten eleven twelve"
COUNTS = {w: n for n, w in enumerate(_COUNTS.split(), 1)}
_ORDINALS = {"fir": 1, "1st": 1, "sec": 2, "2nd": 2, "thi": 3, "3rd": 3, "fou": 4, "4th": 4}
_LENGTHS = {"quarter": 3, "half": 6, "q": 3, "h": 6, "month": 1, "year": 12}

_MONTH = rf"(?P<month>{MONTHS.replace(' ', '|')}|sept|{'|'.join(_MONTH_NUMBERS)})\b\.?"
_DAY = r"(?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)?(?![.,]?\d)"
_UNTIL = r"(?: ?[-–] ?| (?:to|through|until) )(?:the )?(?P<until>\d\d?)(?:st|nd|rd|th)?"
_NO_MONTH = rf"(?! (?:of )?(?:{'|'.join(_MONTH_NUMBERS)})|-\d)"
_YEAR = r"(?P<year>(?:19|2[01])\d\d|'\d\d|(?:last|this) year)"
_OF_YEAR = rf"(?:(?:,? ?|-| of | in ){_YEAR})?"
_FORMS = [
    re.compile(rf"(?<![\w$€£.])(?:{form})(?![\w%]|[.,/]\d)", re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{4}|\d\d)",
        rf"{_MONTH} {_DAY}{_UNTIL}{_NO_MONTH}{_OF_YEAR}",
        rf"{_MONTH} {_DAY}{_OF_YEAR}",
        rf"{_DAY}{_UNTIL} (?:of )?{_MONTH}{_OF_YEAR}",
        rf"{_DAY}(?:\.? | of |-){_MONTH}{_OF_YEAR}",
        rf"{_YEAR}[-/](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{_YEAR}",
        r"(?P<one>\d\d?)/(?P<other>\d\d?)",
        rf"{_YEAR}[- ]?(?P<span>[qh])(?P<nth>[1-4])",
        rf"(?P<span>[qh])(?P<nth>[1-4]){_OF_YEAR}",
        r"(?:the )?(?P<nth>first|second|third|fourth|last|1st|2nd|3rd|4th) "
        rf"(?P<span>quarter|half)(?:,? | of ){_YEAR}",
        rf"{_YEAR},? (?:in )?{_MONTH}",
        rf"(?:the month of )?(?:(?P<which>last|this) )?{_MONTH}{_OF_YEAR}",
        rf"(?:the )?(?:last|past) (?P<count>\d{{1,3}}|{'|'.join(COUNTS)}) "
        r"(?P<back>day|week|month|year)s?",
        r"(?:the (?:last|past)|past) (?P<back>week|month|year)(?! of)",
        r"(?P<which>last|this|(?:the )?previous) (?P<span>week|month|quarter|year)(?! of)",
        rf"(?P<count>\d{{1,3}}|{'|'.join(COUNTS)}) (?P<ago>day|month)s? ago",
        r"(?P<near>today|yesterday|ytd|year to date)",
        r"(?:(?:the )?(?:calendar )?year )?(?P<year>(?:19|2[01])\d\d)",
    )
]
_LEAD = re.compile(
    r"\b(?:(?P<until>as of|as at|until|till|through|up to|by|on or before|no later than)"
    r"|(?P<since>since|starting(?: from| in| on)?|on or after)|(?P<before>before|prior to)"
    r"|(?P<after>after)|(?P<around>around|about|near)|(?P<between>between)|from)?"
    r"\s*(?P<end>(?:at )?(?:the )?end of )?$",
    re.IGNORECASE,
)
_JOIN = re.compile(r"\s*(?:to|through|thru|until|till|[-–]|(?P<and>and))\s*", re.IGNORECASE)
_ONWARD = re.compile(r"\s*(?:onwards?|or later)\b", re.IGNORECASE)
_BEFORE_MONTH = re.compile(
    r"\b(?:in|of|for|during|since|from|to|and|my|before|after|until|between) $"
)
_AROUND = timedelta(5)
_ONE_DAY = timedelta(1)


class Declined(InputError):
    """A question that cannot be answered exactly. The message says what to ask instead."""


@dataclass(frozen=True)
class Period:
    """Both ends are included. `closing` marks "at the end of"."""

    first: date = date.min
    last: date = date.max
    closing: bool = False

    def __str__(self) -> str:
        if self.first == self.last:
            return f"on {self.first}"
        if self.last == date.max:
            return f"from {self.first}" if self.first > date.min else ""
        return (
            f"from {self.first} to {self.last}" if self.first > date.min else f"up to {self.last}"
        )


def take_period(text: str, today: date, newest: date) -> tuple[Period | None, str]:
    """The period that `text` names, and `text` with its words blanked out.

    A month or day without a year is the last such one up to `newest`.
    """
    found = sorted(_mentions(text), key=lambda match: match.start())
    if not found:
        return None, text
    start, stop = found[0], found[-1]
    lead = _LEAD.search(text[: start.start()])
    between = lead and lead["between"]
    join = _JOIN.fullmatch(text[start.end() : stop.start()])
    if len(found) > 2 or (len(found) == 2 and (not join or (join["and"] and not between))):
        raise Declined("The question names several periods. Ask about one at a time.")
    try:
        period, end = _read(stop, today, newest), stop.end()
        if join:
            period = Period(_read(start, today, period.last).first, period.last)
        elif onward := _ONWARD.match(text, end):
            period, end = Period(period.first), onward.end()
        elif lead:
            period = _bounded(period, lead)
    except Declined:
        raise
    except (ValueError, OverflowError):
        raise Declined(f"{text[start.start() : stop.end()]!r} is not a date.") from None
    if period.first > period.last:
        raise Declined("The question's period ends before it starts.")
    begin = lead.start() if lead else start.start()
    return period, text[:begin] + " " * (end - begin) + text[end:]


def _mentions(text: str) -> Iterator[re.Match[str]]:
    for form in _FORMS:
        for match in form.finditer(text):
            before = text[: match.start()]
            alone = match[0].rstrip(".") == match.groupdict().get("month")
            # "May I see", "lunch with April"
            doubtful = alone and (match[0].lower() == "may" or before.endswith("with "))
            if doubtful and not _BEFORE_MONTH.search(before.lower()):
                continue
            yield match
            text = before + "\0" * len(match[0]) + text[match.end() :]


def _bounded(period: Period, lead: re.Match[str]) -> Period:
    first, last = (period.last, period.last) if lead["end"] else (period.first, period.last)
    if lead["between"]:
        raise Declined("Give both ends in full, as in 'between March 1 and March 15, 2024'.")
    if lead["until"]:
        return Period(last=last)
    if lead["since"]:
        return Period(first)
    if lead["before"]:
        return Period(last=first - _ONE_DAY)
    if lead["after"]:
        return Period(last + _ONE_DAY)
    if lead["around"]:
        return Period(first - _AROUND, last + _AROUND)
    return Period(period.first, period.last, bool(lead["end"]))


def _read(match: re.Match[str], today: date, newest: date) -> Period:
    part = {name: value.lower() for name, value in match.groupdict().items() if value}
    if "near" in part:
        day = today - _ONE_DAY * (part["near"] == "yesterday")
        return Period(day if part["near"].endswith("day") else date(day.year, 1, 1), day)
    count = int(COUNTS.get(part.get("count", "one")) or part["count"])
    if "ago" in part:
        day = today - relativedelta(**{f"{part['ago']}s": count})
        return Period(day, day) if part["ago"] == "day" else _months(day.replace(day=1), 1)
    if "back" in part:
        return Period(today - relativedelta(**{f"{part['back']}s": count}) + _ONE_DAY, today)
    if "which" in part and "span" in part:
        return _calendar_period(part["span"], today, part["which"] != "this")
    if "one" in part:
        month, other = sorted((int(part["one"]), int(part["other"])))
        if month != other <= 12:
            raise Declined(f"{match[0]} could be day first or month first. Write it as YYYY-MM-DD.")
        part |= {"month": str(month), "day": str(other)}
    month, length = 1, 12
    if "span" in part:
        length = _LENGTHS[part["span"]]
        nth = 12 // length if part["nth"] == "last" else _ORDINALS.get(part["nth"][:3])
        month = ((nth or int(part["nth"])) - 1) * length + 1
    elif "month" in part:
        month, length = _MONTH_NUMBERS.get(part["month"][:3]) or int(part["month"]), 1
    day_number = int(part.get("day", 1))
    if "year" in part:
        year = _year(part["year"], today)
    elif "which" in part:
        year = today.year - (part["which"] == "last" and month >= today.month)
    else:
        year = newest.year - ((month, day_number) > (newest.month, newest.day))
    first = date(year, month, day_number)
    if "day" in part:
        return Period(first, first.replace(day=int(part.get("until", day_number))))
    return _months(first, length)


def _year(text: str, today: date) -> int:
    if text.endswith("year"):
        return today.year - text.startswith("last")
    number = int(text.lstrip("'"))
    return number if number > 99 else number + (2000 if number < 69 else 1900)


def _months(first: date, length: int) -> Period:
    last = first + relativedelta(months=length - 1)
    return Period(first, last.replace(day=calendar.monthrange(last.year, last.month)[1]))


def _calendar_period(unit: str, today: date, previous: bool) -> Period:
    if unit == "week":
        monday = today - timedelta(today.weekday() + 7 * previous)
        return Period(monday, monday + timedelta(6))
    length = _LENGTHS[unit]
    first = date(today.year, (today.month - 1) // length * length + 1, 1)
    return _months(first - relativedelta(months=length * previous), length)
