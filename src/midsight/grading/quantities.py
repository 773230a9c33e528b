"""Numbers and amounts of money in a reply, compared as Decimal and never as substrings."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from midsight.text.languages import ENGLISH, Kind, Language
from midsight.text.reading import Term, read

_CITATION = re.compile(r"\[\d+\]")
# RMB12.5 and 1.5x hold a number, where they would be read as codes.
_JOINED = re.compile(r"(?<=[A-Z]{2})(?=\d)|(?<=\d)(?=[A-Z]{2}|(?:x|pp|bps)\b)")
_MILLION = re.compile(r"(?<=\d) ?mn?\b")  # in a financial result, never metres
_BRACKETED = re.compile(r"\(([$€£¥₹]?\d[\d.,]*+%?)\)")


def holds_number(text: str, answers: Sequence[str], language: Language = ENGLISH) -> bool:
    """Whether `text` states any of `answers`, exactly or rounded to at least one decimal."""
    wanted = [_figure(term) for answer in answers for term in _numbers(answer, language)]
    # Brackets are an accountant's minus, or only an aside.
    ways = {_BRACKETED.sub(rf" {sign}\1", text) for sign in ("", "-")}
    for term in (term for way in ways for term in _numbers(way, language)):
        stated = -2 if "concentr-percent" in term.units else term.power
        # Where the answers give the scale, a reply that names another is wrong.
        for power in {stated} if stated > 0 and len(wanted) > 1 else {0, stated}:
            if any(_agree(_figure(term), answer.scaleb(-power)) for answer in wanted):
                return True
    return False


def holds_amount(text: str, answers: Sequence[str]) -> bool:
    """Whether the first amount in `text` is one such as `26.13 USD`, in no other currency.

    A reply that lists every entry does not pass. The sign is left aside: a payment is negative
    in one account and positive in the other.
    """
    found = list(_amounts(text))
    # A whole number with no currency is more likely a year or a day, if there is any other.
    marked = [(term, codes) for term, codes in found if codes or "." in term.text]
    for term, codes in (marked or found)[:1]:
        for number, _, currency in (answer.rpartition(" ") for answer in answers):
            named = not codes or currency in codes or f"{term.text} {currency}" in text
            if named and abs(term.number) in (abs(t.number) for t in _numbers(number, ENGLISH)):
                return True
    return False


def _terms(text: str, language: Language) -> Sequence[Term]:
    return read(_MILLION.sub(" million", _JOINED.sub(" ", _CITATION.sub(" ", text))), language)


def _numbers(text: str, language: Language) -> list[Term]:
    return [
        t for t in _terms(text, language) if t.values and t.kind in (Kind.NUMBER, Kind.FUNCTION)
    ]


def _amounts(text: str) -> Iterator[tuple[Term, set[str]]]:
    """Each number with what it may count: a currency, or else a code in capitals beside it."""
    terms, written = _terms(text, ENGLISH), set(re.findall(r"\b[A-Z][A-Z0-9]{2,}", text))
    for at, term in enumerate(terms):
        if term.kind is Kind.NUMBER and (term.units or term.text[-1].isdigit()):
            beside = {other.text.upper() for other in terms[max(at - 1, 0) : at + 2]}
            yield term, set(filter(str.isupper, term.units)) or beside & written


def _figure(term: Term) -> Decimal:
    """The 12.5 of 12.5 million."""
    return term.number.scaleb(-term.power)


def _agree(stated: Decimal, answer: Decimal) -> bool:
    """Equal at the coarser one's precision, where both have decimals; else equal."""
    exponent = max(int(value.as_tuple().exponent) for value in (stated, answer))
    rounding = Decimal(5).scaleb(exponent - 1) if exponent < 0 else 0
    return stated == answer or abs(stated - answer) < min(rounding, abs(answer) / 100)
