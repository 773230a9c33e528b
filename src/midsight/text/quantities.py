"""Numbers and amounts of money in a reply, compared as Decimal and never as substrings."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

_SYMBOLS = {
    "$": {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"},
    "€": {"EUR"},
    "£": {"GBP"},
    "¥": {"JPY", "CNY"},
    "₹": {"INR"},
}
SPOKEN = {"dollar": "$", "euro": "€", "pound": "£", "yen": "¥", "rupee": "₹"}
SCALES = {"thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "bn": 9, "percent": -2}
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve"
_SYMBOL = f"[{''.join(_SYMBOLS)}]"
_CODE = r"[A-Z][A-Z0-9]{2,23}"
_DATE = re.compile(r"\b\d{4}[-/]\d\d?[-/]\d\d?\b")
_CITATION = re.compile(r"\[\d+\]")
_QUANTITY = re.compile(
    rf"(?:\b(?P<code_before>{_CODE}) ?(?<!\d)(?=[-\d]))?(?P<open>\()?(?P<minus>(?<![\w)])-)?"
    rf"(?:(?P<symbol>{_SYMBOL}) ?(?P<inner>[-(])?)?(?<![\d.])(?<!\d,(?=\d{{3}}\b))"
    r"(?P<digits>(?>\d{1,3}(?:,\d{3}){1,40}(?!\d)|\d{1,40}(?!\d))(?:\.\d{1,40})?+)(?P<close>%?\))?"
    rf"(?: ?(?P<scale>%|(?i:{'|'.join(SCALES)})\b))?"
    rf"(?: ?(?P<after>{_SYMBOL}(?! ?\d)|{_CODE}\b|(?i:{'|'.join(SPOKEN)})))?"
)


def currencies(unit: str) -> set[str]:
    """The codes that a symbol or a word such as `dollars` may stand for."""
    return _SYMBOLS.get(SPOKEN.get(unit.lower().removesuffix("s"), unit), set())


def holds_number(text: str, answers: Sequence[str]) -> bool:
    """Whether `text` states any of `answers`, exactly or rounded to at least one decimal."""
    wanted = [_signed(match) for answer in answers for match in _quantities(answer)]
    for number, word in enumerate(_COUNTS.split()):
        text = re.sub(rf"\b{word}\b", str(number), text, flags=re.IGNORECASE)
    for match in _quantities(text):
        scale = (match["scale"] or "").lower().replace("%", "percent")
        values = [_signed(match)]
        if match["close"] and "(" in (match["open"], match["inner"]):
            values.append(-values[0])  # an accountant's minus, or only an aside
        stated = SCALES.get(scale, 0)
        # Where the answers give the scale, a reply that names another is wrong.
        for power in {stated} if stated > 0 and len(wanted) > 1 else {0, stated}:
            if any(_agree(value, answer.scaleb(-power)) for value in values for answer in wanted):
                return True
    return False


def holds_amount(text: str, answers: Sequence[str]) -> bool:
    """Whether the first amount in `text` is one such as `26.13 USD`, in no other currency.

    A reply that lists every entry does not pass. The sign is left aside: a payment is negative
    in one account and positive in the other.
    """
    found = list(_quantities(text))
    for answer in answers:
        currency = answer.split()[-1]
        wanted = [_size(match) for match in _quantities(answer.removesuffix(currency))]
        # A whole number with no currency is more likely a year or a day, if there is any other.
        marked = [m for m in found if "." in m["digits"] or m["after"] or m["symbol"]]
        for match in (marked or found)[:1]:
            unit = match["after"] or match["symbol"] or match["code_before"] or currency
            spelled = f"{match['digits']} {currency}" in text
            named = spelled or currency in {unit, *currencies(unit)}
            if named and _size(match) in wanted and not match["scale"]:
                return True
    return False


def _quantities(text: str) -> Iterator[re.Match[str]]:
    plain = unicodedata.normalize("NFKC", text).replace("−", "-")
    return _QUANTITY.finditer(_CITATION.sub(" ", _DATE.sub(" ", plain)))


def _size(match: re.Match[str]) -> Decimal:
    return Decimal(match["digits"].replace(",", ""))


def _signed(match: re.Match[str]) -> Decimal:
    return -_size(match) if match["minus"] or match["inner"] == "-" else _size(match)


def _agree(stated: Decimal, answer: Decimal) -> bool:
    """Equal at the coarser one's precision, where both have decimals; else equal."""
    exponent = max(int(value.as_tuple().exponent) for value in (stated, answer))
    rounding = Decimal(5).scaleb(exponent - 1) if exponent < 0 else 0
    return stated == answer or abs(stated - answer) < min(rounding, abs(answer) / 100)
