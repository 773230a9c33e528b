"""Read a text as a row of terms: words, marks, and numbers and dates in any spelling."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

import snowballstemmer

from midsight.text.languages import Kind, Language, unaccented
from midsight.text.lexicon import Lexicon, lexicon
from midsight.text.matching import SPACED, UNSPACED, plain_digits

_PIECE = re.compile(
    r"(?P<bullet>^[ \t]{0,8}(?:[-*•]|\d\d?[.)])(?=[ \t]+\S))"
    r"|(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.]\d{4}(?!\d)"
    r"|\d{4} ?[年년] ?\d\d? ?[月월](?: ?\d\d? ?[日일])?)"
    r"|(?P<time>\d\d?(?:(?::| ?h ?)\d\d(?![:\d])|(?= ?[apAP]\.?[mM]\b))"
    r"(?: ?[apAP]\.?[mM]\b)?)"
    r"|(?:\bv(?=\d+\.\d))?(?P<digits>(?:(?<![\w)%-])-)?\d++(?:[.,]\d++){0,12}+)"
    rf"(?P<suffix>{SPACED}*+)"
    rf"|(?P<word>{UNSPACED.pattern}|{SPACED}++)"
    # A sign belongs to a short name in capitals: C++, F#, AB-.
    r"(?P<sign>(?<=[A-Z])(?<![A-Za-z]{4})(?:[+#]{1,2}|-)(?![\w-]))?"
    r"|(?P<mark>[^\s_*`\"'“”‘’«»\u200b-]|\n|(?<= )-(?= ))",
    re.MULTILINE,
)
_MARKS = {
    **dict.fromkeys(".!?\n。", Kind.END),
    **dict.fromkeys(",、/", Kind.COMMA),
    **dict.fromkeys(";—-", Kind.BREAK),
    **dict.fromkeys("([【", Kind.OPEN),
    **dict.fromkeys(")]】", Kind.CLOSE),
    ":": Kind.COLON,
    "&": Kind.AND,
}
_GROUPED = {
    False: re.compile(r"-?(?:\d{1,3}(?:,\d\d\d?)*,\d{3}|\d+)(?:\.\d+)?"),
    True: re.compile(r"-?(?:\d{1,3}(?:\.\d{3})+|\d+)(?:,\d+)?"),
}
_ORDINAL_ENDINGS = frozenset({"st", "nd", "rd", "th", "er", "eme", "o"})
_A_SCALE = re.compile(r"(?i)\b(half )?a (?=(?:dozen|hundred|thousand|[mb]illion)\b)")
_ONLY = re.compile(r"(?i)\bno(?:ne|[ -]one|body|thing|(?= other)) (?:other than|but|except)\b")
_MONTH = "m"
# In a row of kinds where a day is n or o, and a year is y.
_DATE = re.compile(r"[no]\.?f?m(?:[.,f]?y)?|m\.?f?[no](?:,?y)?|m[.,f]?y")
_LONGEST_NUMBER = 40

Day = tuple[int | None, int | None, int | None]


@dataclass(frozen=True, slots=True)
class Term:
    kind: Kind
    text: str
    """As written, in lower case and without accents or spaces."""
    key: str
    """The same for other forms of a word, and other spellings of a value."""
    capital: bool = False
    values: frozenset[Decimal | Day] = frozenset()
    """More than one where the spelling is ambiguous, as 03/04/2020 is."""
    units: frozenset[str] = frozenset()
    power: int = 0
    """Of the scale that a number names: 6 for million."""

    @property
    def number(self) -> Decimal:
        """The one value of a term that is a number."""
        return next(value for value in self.values if isinstance(value, Decimal))


def kinds(terms: Sequence[Term]) -> str:
    return "".join(term.kind for term in terms)


@lru_cache(maxsize=1024)
def read(text: str, language: Language) -> tuple[Term, ...]:
    return tuple(_Reading(text, language).terms())


class _Reading:
    def __init__(self, text: str, language: Language) -> None:
        self.language, self.lexicon = language, lexicon(language)
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
        text = re.sub(r"(?i)(?:\b(?:ca|wo)|(?<=[a-z]))n['’]t\b", " not", text)
        text = re.sub(r"(?<![\w-])-([$€£¥])", r"\1-", text).replace("per cent", "percent")
        text = _ONLY.sub("only", _A_SCALE.sub(lambda a: "0.5 " if a[1] else "one ", text))
        if language.endings:
            text = re.sub(rf"\B(?:{language.endings.replace(' ', '|')}){{1,4}}\b", "", text)
            text = re.sub(r"(?<=\d)(?=[^\W\da-zA-Z])", " ", text)  # a counter, too
        if self.lexicon.decimal_comma:
            text = re.sub(r"(?<=\d) (?=\d{3}\b)", ".", text)
        self.found = list(_PIECE.finditer(text))
        self.pieces = [unaccented(match[0]) for match in self.found]
        self.shouted = text.isupper() and len(self.found) > 3

    def terms(self) -> list[Term]:
        terms: list[Term] = []
        months: dict[int, int] = {}
        at = 0
        while at < len(self.found):
            size, term = self._negative(at) or self._amount(at) or self._other(at)
            if term and term.kind in (Kind.WORD, Kind.FUNCTION):
                length, month = self.lexicon.months.at(self.pieces, at)
                if month and length == size and (term.capital or term.kind is Kind.WORD):
                    months[len(terms)] = month
            terms += [term] if term else []
            at += size
        return _with_dates(terms, months) if months else terms

    def _negative(self, at: int) -> tuple[int, Term] | None:
        """Not in "30 minus 20", nor in "plus or minus 5"."""
        if self.pieces[at] not in ("minus", "negative") or at + 1 == len(self.pieces):
            return None
        between = at and (self._digits(at - 1) or self.pieces[at - 1] in ("plus", "or"))
        found = None if between else self._amount(at + 1)
        return (found[0] + 1, _times(found[1], -1)) if found and found[1].values else None

    def _amount(self, start: int) -> tuple[int, Term] | None:
        """A number with its scale, and with its currency or unit on either side."""
        before, currency = self.lexicon.currencies.at(self.pieces, start)
        if before and (self.found[start][0].islower() or not self._digits(start + before)):
            before, currency = 0, None
        size, term = self._figures(start + before, bool(currency)) or self._spelled(start)
        if term is None:
            return None
        at = start + before + size
        if term.values and self.pieces[at : at + 1] == ["dozen"]:
            term, at = _times(term, 12), at + 1
        if term.kind is Kind.NUMBER:
            size, power = self.lexicon.scales.at(self.pieces, at)
            if power and (currency or self.pieces[at] != "m"):  # 5 m is a length; $5 m is not
                term, at = _scaled(term, power), at + size
            size, units = self.lexicon.units.at(self.pieces, at)
            if units and self.lexicon.logic.at(self.pieces, at)[0] < size + (
                self.pieces[at] == "m"
            ):
                term, at = replace(term, units=units), at + size
        return at - start, replace(term, units=currency) if currency else term

    def _digits(self, at: int) -> str | None:
        return self.found[at]["digits"] if at < len(self.found) else None

    def _figures(self, at: int, money: bool) -> tuple[int, Term] | None:
        digits = self._digits(at)
        if not digits:
            return None
        suffix, value = unaccented(self.found[at]["suffix"]), _value(digits, self.lexicon)
        code = Term(Kind.CODE, digits + suffix, digits + suffix)
        if value is None:
            return 1, code
        term = _number(Kind.NUMBER, digits, value)
        if not suffix:
            return 1, term
        if suffix in _ORDINAL_ENDINGS:
            return 1, _number(Kind.ORDINAL, digits + suffix, value)
        power, units = self.lexicon.scales.get((suffix,)), self.lexicon.units.get((suffix,))
        if power and (money or self.found[at]["suffix"] != "m"):
            return 1, _scaled(term, power)
        if units and suffix != "s":  # the 1860s are no seconds
            return 1, replace(term, units=units)
        return 1, code

    def _spelled(self, start: int) -> tuple[int, Term | None]:
        """Number words. Thousands and millions add up, as in "two thousand and five"."""
        words = self.lexicon
        size, number = words.cardinals.at(self.pieces, start)
        length, place = words.ordinals.at(self.pieces, start)
        if place is not None and length > size:
            text = "".join(self.pieces[start : start + length])
            return length, _number(Kind.ORDINAL, text, Decimal(place))
        if number is None or words.logic.at(self.pieces, start)[0] > size:
            return 0, None
        total, at, last = 0, start + size, _LONGEST_NUMBER
        while True:
            size, power = words.scales.at(self.pieces, at)
            joined = words.logic.get(tuple(self.pieces[at + size : at + size + 1])) is Kind.AND
            length, rest = words.cardinals.at(self.pieces, at + size + joined)
            if not power or power >= last or rest is None:
                break
            total, number, last = total + number * 10**power, rest, power
            at += size + joined + length
        if total and power and power < last:
            number, at = number * 10**power, at + size
        text = "".join(self.pieces[start:at])
        term = _number(Kind.NUMBER, text, Decimal(total + number))
        if (text,) in words.logic and not words.scales.at(self.pieces, at)[0]:
            term = replace(term, kind=Kind.FUNCTION)  # "one" or "ein" may be no number at all
        return at - start, term

    def _other(self, at: int) -> tuple[int, Term | None]:
        match, text = self.found[at], self.pieces[at]
        if match["word"]:
            return self._word(at)
        if match["date"]:
            return 1, _date(text, _days(text, self.lexicon.decimal_comma))
        if match["time"]:
            hour, minute = map(int, [*re.findall(r"\d+", text), "0"][:2])
            hour = hour % 12 + 12 * ("p" in text) if "m" in text else hour
            return 1, Term(Kind.TIME, text, f"{hour}:{minute:02}")
        if match["bullet"]:
            return 1, self._bullet(at)
        kind = None if text == "." and self._abbreviates(at) else _MARKS.get(text)
        return 1, Term(kind, text, text) if kind else None

    def _bullet(self, at: int) -> Term:
        """A lone "3." at the start of a line is a number, and no item of a list."""
        digits = self.pieces[at].strip(" \t.)")
        others = (match for match in self.found if match is not self.found[at])
        listed = any(match["bullet"] or (digits == "1" and match["digits"]) for match in others)
        if digits.isdecimal() and (not listed or self.lexicon.months.at(self.pieces, at + 1)[0]):
            return _number(Kind.NUMBER, digits, Decimal(digits))
        return Term(Kind.BULLET, "", "")

    def _word(self, at: int) -> tuple[int, Term]:
        match, text = self.found[at], self.pieces[at]
        written = match["word"]
        if match["sign"] or any(map(str.isdigit, text)):
            return 1, Term(Kind.CODE, text, text)
        size, kind = self.lexicon.logic.at(self.pieces, at)
        if kind and size == 1 and written.isupper() and written != "I" and not self.shouted:
            # "Vitamin A" and "US" are names. "A dog" and "NOT" are not.
            opens = at == 0 or self.pieces[at - 1] in ".!?:\n"
            runs_on = at + 1 < len(self.found) and self.found[at + 1].lastgroup != "mark"
            if kind is Kind.FUNCTION and not (len(text) == 1 and opens and runs_on):
                kind = None
        capital = written[0].isupper() and not self.shouted
        if kind and kind is not Kind.WORD:
            text = "".join(self.pieces[at : at + size])
            return size, Term(kind, text, text, capital)
        return 1, Term(Kind.WORD, text, _stem(text, self.language.name), capital)

    def _abbreviates(self, at: int) -> bool:
        """Whether the full stop at `at` ends no sentence."""
        if not 0 < at < len(self.found) - 1:
            return False
        before, after = self.found[at - 1]["word"] or "", self.found[at + 1]
        if after["digits"] and self.lexicon.logic.get((before.lower(),)) is Kind.SOURCE:
            return before.lower() == "doc"
        short = len(before) == 1 or (len(before) == 2 and before.istitle() and before != "No")
        return (short and before.isascii()) or after.start() == self.found[at].end()


@lru_cache(maxsize=65_536)
def _stem(word: str, language: str) -> str:
    """A stemmer keeps state, so threads share none."""
    return str(snowballstemmer.stemmer(language or "english").stemWord(word))


def _value(digits: str, words: Lexicon) -> Decimal | None:
    """By the language's separators if they fit, or else by the other pair."""
    if len(digits) <= _LONGEST_NUMBER:
        for comma in (words.decimal_comma, not words.decimal_comma):
            if _GROUPED[comma].fullmatch(digits):
                plain = digits.replace(".", "").replace(",", ".") if comma else digits
                return Decimal(plain.replace(",", ""))
    return None


def _number(kind: Kind, text: str, value: Decimal) -> Term:
    key = plain_digits(value)
    return Term(kind, text, key + "th" * (kind is Kind.ORDINAL), values=frozenset([value]))


def _scaled(term: Term, power: int) -> Term:
    return replace(_number(term.kind, term.text, term.number.scaleb(power)), power=power)


def _times(term: Term, factor: int) -> Term:
    number = _number(Kind.NUMBER, f"{term.number * factor:f}", term.number * factor)
    return replace(number, units=term.units, power=term.power)


def _days(text: str, day_first: bool) -> list[Day]:
    numbers = re.findall(r"\d+", text)
    first, second, third = [*map(int, numbers), None][:3]
    if len(numbers[0]) == 4:
        return [(first, second, third)]
    days: list[Day] = [(third, second, first), (third, first, second)]
    possible = [day for day in days if (day[1] or 0) <= 12] or days
    return possible[:1] if day_first or "." in text else possible


def _date(text: str, days: Sequence[Day]) -> Term:
    return Term(Kind.DATE, text, str(days[0]), values=frozenset(days))


def _with_dates(terms: list[Term], months: dict[int, int]) -> list[Term]:
    """Joins each month's name with the day and the year beside it."""

    def role(place: int, term: Term) -> str:
        if place in months:
            return _MONTH
        if term.kind not in (Kind.NUMBER, Kind.ORDINAL):
            return term.kind
        digits = term.key.removesuffix("th")
        number = int(digits) if digits.isdecimal() and (len(digits) == 4 or not term.units) else 0
        return term.kind if 1 <= number <= 31 else "y" if 100 <= number <= 9999 else Kind.WORD

    row = "".join(role(place, term) for place, term in enumerate(terms))
    for match in reversed(list(_DATE.finditer(row))):
        parts = {row[at]: terms[at].key.removesuffix("th") for at in range(*match.span())}
        year, day = parts.get("y"), parts.get("n") or parts.get("o")
        month = months[match.start() + match[0].index(_MONTH)]
        when = (int(year) if year else None, month, int(day) if day else None)
        text = "".join(term.text for term in terms[match.start() : match.end()])
        terms[match.start() : match.end()] = [_date(text, [when])]
    return terms
