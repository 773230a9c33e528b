"""The signs and everyday names of the usual currencies."""

_SYMBOLS = {
    "$": {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"},
    "€": {"EUR"},
    "£": {"GBP"},
    "¥": {"JPY", "CNY"},
    "₹": {"INR"},
}
SPOKEN = {"dollar": "$", "euro": "€", "pound": "£", "yen": "¥", "rupee": "₹"}


def currencies(unit: str) -> set[str]:
    """The codes that a symbol or a word such as `dollars` may stand for."""
    return _SYMBOLS.get(SPOKEN.get(unit.lower().removesuffix("s"), unit), set())
