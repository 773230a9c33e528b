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
_SPOKEN = {"dollar": "$", "euro": "€", "pound": "£", "yen": "¥", "rupee": "₹"}
_SCALES = {"thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "bn": 9, "percent": -2}
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve"
_SYMBOL = f"[{''.join(_SYMBOLS)}]"
_CODE = r"[A-Z][A-Z0-9]{2,23}"
_DATE = re.compile(r"\b\d{4}[-/]\d\d?[-/]\d\d?\b")
_QUANTITY = re.compile(
    rf"(?:\b(?P<code_before>{_CODE}) ?(?<!\d)(?=[-\d]))?(?P<open>\()?(?P<minus>(?<![\w)])-)?"
    rf"(?:(?P<symbol>{_SYMBOL}) ?(?P<inner>[-(])?)?(?<![\d.])(?<!\d,(?=\d{{3}}\b))"
    r"(?P<digits>(?>\d{1,3}(?:,\d{3})+(?!\d)|\d{1,40}(?!\d))(?:\.\d{1,40})?+)(?P<close>%?\))?"
    rf"(?: ?(?P<scale>%|(?i:{'|'.join(_SCALES)})\b))?"
    rf"(?: ?(?P<after>{_SYMBOL}(?! ?\d)|{_CODE}\b|(?i:{'|'.join(_SPOKEN)})))?"
)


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
        for power in {0, _SCALES.get(scale, 0)}:
            if any(_agree(value, answer.scaleb(-power)) for value in values for answer in wanted):
                return True
    return False


def holds_amount(text: str, answers: Sequence[str]) -> bool:
    """Whether `text` states an amount such as `26.13 USD`, and names no other currency for it.

    The sign is left aside: a payment is negative in one account and positive in the other.
    """
    for answer in answers:
        currency = answer.split()[-1]
        wanted = [_size(match) for match in _quantities(answer.removesuffix(currency))]
        for match in _quantities(text):
            unit = match["after"] or match["symbol"] or match["code_before"] or currency
            unit = _SPOKEN.get(unit.lower(), unit)
            named = (
                currency in _SYMBOLS.get(unit, {unit}) or f"{match['digits']} {currency}" in text
            )
            if _size(match) in wanted and named and not match["scale"]:
                return True
    return False


def _quantities(text: str) -> Iterator[re.Match[str]]:
    plain = unicodedata.normalize("NFKC", text).replace("−", "-")
    return _QUANTITY.finditer(_DATE.sub(" ", plain))


def _size(match: re.Match[str]) -> Decimal:
    return Decimal(match["digits"].replace(",", ""))


def _signed(match: re.Match[str]) -> Decimal:
    return -_size(match) if match["minus"] or match["inner"] == "-" else _size(match)


def _agree(stated: Decimal, answer: Decimal) -> bool:
    """Equal at the coarser one's precision, where both have decimals; else equal."""
    exponent = max(int(value.as_tuple().exponent) for value in (stated, answer))
    rounding = Decimal(5).scaleb(exponent - 1) if exponent < 0 else 0
    return abs(stated - answer) <= min(rounding, abs(answer) / 100)
