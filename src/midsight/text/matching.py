"""Does a text hold an answer? Whole words are compared, and numbers are compared as numbers."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\U00020000-\U0003134f]"
)
_LETTER = r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0966-\u0eff\u1000-\u109f\u1780-\u17ff])"
SPACED = rf"(?:(?!{UNSPACED.pattern}){_LETTER})"
"""A letter of any other script."""
_WORD = re.compile(
    r"(?P<sign>(?<![\w-])-[$€£¥]?)?(?P<number>(?>\d{1,3}(?:,\d{3}){1,40}(?!\d)|\d+)(?:\.\d+)?+)(?!\w)"
    rf"|(?P<word>(?:\d+\.(?=\d))?{_LETTER}+)"
)
_INITIALS = re.compile(r"\b(?:[a-z]\.){2,}")
_ARTICLES = frozenset({"a", "an", "the"})


def words(text: str) -> list[str]:
    """Lower-case words without punctuation. `1,200.50` and `1200.5` give the same word."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    text = _INITIALS.sub(lambda match: match[0].replace(".", "") + " ", text)
    return [
        match["word"] or _number(match["number"], bool(match["sign"]))
        for match in _WORD.finditer(UNSPACED.sub(r" \g<0> ", text))
    ]


def plain_digits(number: Decimal) -> str:
    """The one spelling by which numbers are compared."""
    plain = f"{number:f}"
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def _number(digits: str, negative: bool) -> str:
    return "-" * negative + plain_digits(Decimal(digits.replace(",", "")))


def holds_answer(text: str, answers: Iterable[str]) -> bool:
    """Whether any answer's words stand together in `text`. An answer with no word never does."""
    found = words(text)
    whole, bare = _joined(found), _joined(word for word in found if word not in _ARTICLES)
    for answer in map(words, answers):
        # "Vitamin A" needs its last word; "the Hague" can do without its first.
        content = [word for word in answer[:-1] if word not in _ARTICLES] + answer[-1:]
        if answer and _joined(content) in (whole if answer[-1] in _ARTICLES else bare):
            return True
    return False


def _joined(found: Iterable[str]) -> str:
    return f" {' '.join(found)} "
