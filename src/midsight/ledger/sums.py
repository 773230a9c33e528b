"""The amounts that a question names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from midsight.ledger.journal import money
from midsight.ledger.periods import Declined
from midsight.text.quantities import currencies as currencies_named

_NUMBER = r"(?<![\w.,/])(?>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+|,\d\d?(?!\d))?)(?![%/]|[.,]\d)"
_AMOUNT = re.compile(
    r"(?:\b(?P<bound>over|above|(?:more|greater|larger|bigger|higher) than|at least|under|below"
    r"|(?:less|smaller|lower) than|at most|between|about|around|roughly|exactly) )?"
    rf"(?P<sign>[$€£¥₹] ?)?(?P<number>{_NUMBER})(?![^\W\d]|-\d\d?\b(?!\.))"
    rf"(?: and [$€£¥₹]?(?P<second>{_NUMBER}))?(?: ?(?P<unit>[$€£¥₹]|[a-z]+\b))?",
    re.IGNORECASE,
)
_ABOVE = ("over", "above", "more", "greater", "larger", "bigger", "higher")
_BELOW = ("under", "below", "less", "smaller", "lower")
_NO_LIMIT = Decimal("Infinity")


@dataclass(frozen=True)
class Sum:
    """A condition on an unsigned amount. `strict` leaves out the ends."""

    low: Decimal
    high: Decimal
    currencies: frozenset[str] = frozenset()
    strict: bool = False

    @property
    def exact(self) -> bool:
        return self.low == self.high

    def admits(self, number: Decimal, currency: str) -> bool:
        inside = self.low < number < self.high if self.strict else self.low <= number <= self.high
        return inside and (not self.currencies or currency in self.currencies)

    def __str__(self) -> str:
        unit = next(iter(self.currencies)) if len(self.currencies) == 1 else ""
        if self.high == _NO_LIMIT:
            return f"{'over' if self.strict else 'of at least'} {money(self.low, unit)}"
        if self.strict:
            return f"under {money(self.high, unit)}"
        return f"of {f'{self.low:f} to ' * (not self.exact)}{money(self.high, unit)}"


def take_sum(text: str, commodities: Collection[str]) -> tuple[Sum | None, str]:
    """The amount in `text`, and the rest. A bare whole number is left: it may be a date."""
    found = []
    for match in _AMOUNT.finditer(text):
        bound, unit = (match["bound"] or "").lower(), match["unit"] or ""
        named = {unit.upper()} if unit.upper() in commodities else currencies_named(unit)
        currencies = frozenset(named or currencies_named((match["sign"] or "").strip()))
        marked = currencies or not match["number"].isdecimal()
        if not marked and not bound.startswith((*_ABOVE, *_BELOW, "at ", "exactly")):
            continue
        if not marked and bound == "over" and re.fullmatch(r"20[1-9]\d", match["number"]):
            continue
        if bool(match["second"]) != (bound == "between"):
            raise Declined("Give one amount, or a range such as 'between $10 and $20'.")
        end = match.end() if named or not unit else match.start("unit")
        found.append(_sum(bound, match, currencies))
        text = text[: match.start()] + " " * (end - match.start()) + text[end:]
    if len(found) > 1:
        raise Declined("Give one amount, or a range such as 'between $10 and $20'.")
    return (found[0] if found else None), text


def _sum(bound: str, match: re.Match[str], currencies: frozenset[str]) -> Sum:
    number = _decimal(match["number"])
    if bound == "between":
        low, high = sorted((number, _decimal(match["second"])))
        return Sum(low, high, currencies)
    if bound.startswith((*_ABOVE, "at least")):
        return Sum(number, _NO_LIMIT, currencies, strict=bound != "at least")
    if bound.startswith((*_BELOW, "at most")):
        return Sum(Decimal(), number, currencies, strict=bound != "at most")
    slack = number / 20 if bound in ("about", "around", "roughly") else 0
    return Sum(number - slack, number + slack, currencies)


def _decimal(text: str) -> Decimal:
    return Decimal(re.sub(r",(?=\d\d?$)", ".", text).replace(",", ""))
