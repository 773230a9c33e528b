"""The days that a question is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

from midsight.core.errors import InputError

_COUNTS = "one two three four five six seven eight nine ten eleven twelve"
COUNTS = {word: number for number, word in enumerate(_COUNTS.split(), 1)}
_ORDINALS = {"fir": 1, "sec": 2, "thi": 3, "fou": 4}
_LENGTHS = {"quarter": 3, "half": 6, "q": 3, "h": 6, "month": 1}

_MONTHS = "|".join(name for names in parser.parserinfo.MONTHS for name in names)
_MONTH = rf"(?P<month>{_MONTHS})\b\.?"
_DAY = r"(?:the )?[0-3]?\d(?:st|nd|rd|th)?(?![.,]?\d)"
_UNTIL = r"(?: ?[-–] ?| (?:to|through|until) )"
_YEAR = r"(?P<year>(?:19|2[01])\d\d)"
_OF_YEAR = rf"(?:(?:,? ?|-| of | in ){_YEAR})?"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(COUNTS)})"
_SHORT = {
    r"'(\d\d)\b": r" 20\1",
    r"\b(the )?month before last\b(?! month)": "2 months ago",
    r"\b(over|across) (?=(the )?(whole|all|entire|course|last|past)\b)": "during ",
    r"\b(the )?(whole|course) of (?=\w)|\b(whole|entire) (?=month|year)": "",
    r"\b(start|beginning) of the (?=year|month)": r"\1 of this ",
    rf"(?<![\w/.-])({_DAY}){_UNTIL}({_DAY}) (?:of )?{_MONTH}": r"\1 \3 to \2 \3",
    rf"\b{_MONTH} ({_DAY}){_UNTIL}({_DAY})(?![\w-]| (?:of )?(?:{_MONTHS})\b)": r"\1 \2 to \1 \3",
    rf"\b{_MONTH} ({_DAY}) (?:{_MONTHS})(?= to )": r"\1 \2",  # in "May 20 to 3 June", undo that
}
"""Feb '24, March 1-15 and 1-15 March, and how each is written in full."""
_FORMS = [
    re.compile(rf"(?<![\w$€£.])(?:{form})(?![\w%]|[.,/]\d)", re.IGNORECASE)
    for form in (
        rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?",
        r"(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{4}|\d\d)",
        rf"{_MONTH} {_DAY}{_OF_YEAR}",
        rf"{_DAY}(?:\.? | of |-){_MONTH}{_OF_YEAR}",
        rf"{_YEAR}(?:[-/]\d\d?|,? (?:in )?{_MONTH})",
        rf"\d\d?[-/]{_YEAR}",
        r"(?P<one>\d\d?)/(?P<other>\d\d?)",
        rf"{_YEAR}[- ]?(?P<span>[qh])(?P<nth>[1-4])",
        rf"(?P<span>[qh])(?P<nth>[1-4]){_OF_YEAR}",
        r"(?:the )?(?P<nth>first|second|third|fourth|last|1st|2nd|3rd|4th) "
        rf"(?P<span>quarter|half)(?:,? | of ){_YEAR}",
        rf"(?:the month of )?(?:(?P<which>last|this) )?{_MONTH}{_OF_YEAR}",
        rf"(?:the )?(?:last|past) {_COUNT} (?P<back>day|week|month|year)s?",
        r"(?:the (?:last|past)|past) (?P<back>week|month|year)(?! of)",
        r"(?P<which>last|this|(?:the )?previous) (?P<span>week|month|quarter)(?! of)",
        rf"{_COUNT} (?P<ago>day|month)s? ago",
        r"(?P<near>today|yesterday|ytd|year[ -]to[ -]date)",
        rf"(?:(?:the )?(?:calendar )?year )?(?P<whole>{_YEAR})",
    )
]
_LEAD = re.compile(
    r"\b(?:(?P<until>as of|as at|until|till|through|up to|by|on or before|no later than)"
    r"|(?P<since>since|starting(?: from| in| on)?|on or after)|(?P<before>before|prior to)"
    r"|(?P<after>after)|(?P<around>around|about|near)|(?P<between>between)|from)?"
    r"\s?(?:(?:at )?(?:the )?(?:(?P<end>end)|(?P<start>start|beginning)) of )?$",
    re.IGNORECASE,
)
_JOIN = re.compile(
    r"\s*(?:to|through|thru|until|till|[-–]"
    r"|(?P<list>and|or|vs\.?|versus|than|compared (?:to|with))(?: in)?)\s*",
    re.IGNORECASE,
)
_ONWARD = re.compile(r"\s*(?:onwards?|or later)\b", re.IGNORECASE)
_BEFORE_MONTH = re.compile(
    r"\b(in|of|for|during|since|from|to|and|my|before|after|until|between) $"
)
_ONE_DAY = timedelta(1)


class Declined(InputError):
    """A question that cannot be answered exactly. The message says what to ask instead."""


@dataclass(frozen=True)
class Period:
    """Both ends are included. `closing` marks "at the end of". Only the `parts` count, if any."""

    first: date = date.min
    last: date = date.max
    closing: bool = False
    parts: tuple["Period", ...] = ()
    lead: str = field(default="", compare=False)
    """The word before it in a question."""

    @property
    def year(self) -> str:
        """Its number, if it is one whole year."""
        whole = _months(date(self.first.year, 1, 1), 12)
        return str(self.first.year) if self == whole else ""

    def __str__(self) -> str:
        if self.parts or self.first == self.last:
            return " and ".join(map(str, self.parts)) or f"on {self.first}"
        if self.first == date.min:
            return f"up to {self.last}" * (self.last < date.max)
        return f"from {self.first}" + f" to {self.last}" * (self.last < date.max)


def take_period(text: str, today: date, newest: date) -> tuple[Period, str]:
    """The period that `text` names, or all time, and `text` with its words blanked out.

    A month or day without a year is the last such one up to `newest`.
    """
    years = {"this": today.year, "(?<!the )last|(the )?previous": today.year - 1}
    full = _SHORT | {rf"\b({word}) year\b(?! of)": str(year) for word, year in years.items()}
    for short, written in full.items():
        text = re.sub(short, written, text, flags=re.IGNORECASE).replace("  ", " ")
    found = sorted(_mentions(text), key=lambda match: match.start())
    if not found:
        return Period(), text
    start, stop = found[0], found[-1]
    lead, join = (
        _LEAD.search(text[: start.start()]),
        _JOIN.fullmatch(text, start.end(), stop.start()),
    )
    if len(found) > 1 + bool(join) or (join and lead and lead.lastgroup not in (None, "between")):
        raise Declined("The question names several periods. Ask about one at a time.")
    try:
        period, end = _read(stop, today, newest), stop.end()
        if join and join["list"] and not (lead and lead["between"]):
            both = _read(start, today, min(newest, date(period.last.year, 12, 31))), period
            period = Period(min(p.first for p in both), max(p.last for p in both), parts=both)
        elif join:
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
    before = "".join(text[:begin].lower().split()[-1:])
    return replace(period, lead=before), text[:begin] + " " * (end - begin) + text[end:]


def _mentions(text: str) -> Iterator[re.Match[str]]:
    for form in _FORMS:
        for match in form.finditer(text):
            before = text[: match.start()]
            alone = match[0].rstrip(".") == match.groupdict().get("month")
            # "May I see", "lunch with April"
            doubtful = alone and (match[0].lower() == "may" or before.endswith("with "))
            if not doubtful or _BEFORE_MONTH.search(before.lower()):
                yield match
                text = before + "\0" * len(match[0]) + text[match.end() :]


def _bounded(period: Period, lead: re.Match[str]) -> Period:
    first, last = period.last if lead["end"] else period.first, period.last
    last = first - _ONE_DAY if lead["start"] else last
    if lead["between"] or (lead["start"] and lead["around"]):
        raise Declined("Give both ends in full, as in 'between March 1 and March 15, 2024'.")
    bounds = {
        "until": Period(last=last),
        "since": Period(first),
        "before": Period(last=first - _ONE_DAY),
        "after": Period(last + _ONE_DAY),
        "around": Period(first - 5 * _ONE_DAY, last + 5 * _ONE_DAY),
    }
    within = Period(min(period.first, last), last, bool(lead["end"] or lead["start"]))
    return next((bounded for word, bounded in bounds.items() if lead[word]), within)


def _read(match: re.Match[str], today: date, newest: date) -> Period:
    part = {name: value.lower() for name, value in match.groupdict().items() if value}
    if "near" in part:
        day = today - _ONE_DAY * (part["near"] == "yesterday")
        return Period(day if part["near"].endswith("day") else date(day.year, 1, 1), day)
    if unit := part.get("ago") or part.get("back"):
        count = int(COUNTS.get(part.get("count", "one")) or part["count"])
        day = today - relativedelta(**{f"{unit}s": count})
        if "back" in part:
            return Period(day + _ONE_DAY, today)
        return Period(day, day) if unit == "day" else _months(day.replace(day=1), 1)
    if part.get("span") == "week":
        monday = today - timedelta(today.weekday() + 7 * (part["which"] != "this"))
        return Period(monday, monday + timedelta(6))
    length = _LENGTHS.get(part.get("span", "month"), 1)
    if "which" in part and "span" in part:
        back = (today.month - 1) % length + length * (part["which"] != "this")
        return _months(today - relativedelta(months=back, day=1), length)
    if "whole" in part:
        return _months(date(int(part["year"]), 1, 1), 12)
    if "one" in part and 12 >= int(part["one"]) != int(part["other"]) <= 12:
        raise Declined(f"{match[0]} could be day first or month first. Write it as YYYY-MM-DD.")
    text, year = match[0], part.get("year")
    if nth := part.get("nth"):
        place = 12 // length if nth == "last" else _ORDINALS.get(nth[:3]) or int(nth[0])
        text = f"{year or 2000}-{(place - 1) * length + 1}"
    # A part that the text lacks is taken from the default.
    first, other = (parser.parse(text, default=datetime(2000, 1, n), fuzzy=True) for n in (1, 2))
    if "which" in part and not year:
        first = first.replace(today.year - (part["which"] == "last" and first.month >= today.month))
    elif not year:
        first = first.replace(newest.year - ((first.month, first.day) > (newest.month, newest.day)))
    day = first.date()
    return Period(day, day) if first.day == other.day else _months(day, length)


def _months(first: date, length: int) -> Period:
    return Period(first, first + relativedelta(months=length - 1, day=31))
