"""The terms by which a question's words meet a ledger's."""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

WORD = re.compile(r"[^\W_]+(?:['’.&][^\W\d_]+)*")


def folded(word: str) -> str:
    """Lower case, without accents, a possessive, .com or punctuation: "Café's" gives "cafe"."""
    bare = re.sub(r"(?:['’]s|\.com)$", "", word.casefold())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", bare)))


@lru_cache(maxsize=1 << 16)
def term(word: str) -> str:
    if word.isdecimal():
        return word
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(folded(word)))


def terms(text: str) -> tuple[str, ...]:
    return tuple(map(term, WORD.findall(text)))


def humps(name: str) -> list[str]:
    """The words within "GroupTermLife" or "Opening-Balances"."""
    return WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", name))


def likeness(description: str, name: str) -> float:
    """The share of `name`'s words that a bank's description holds, whole or abbreviated."""
    printed = [folded(word) for word in WORD.findall(description)]
    written = [folded(word) for word in WORD.findall(name)]
    found = [
        any(_abbreviates(short, word) for short in printed)
        or (len(word) > 3 and word in "".join(printed))
        for word in written
    ]
    return sum(found) / len(found) if found else 0.0


def _abbreviates(short: str, word: str) -> bool:
    letters = iter(word)
    return short == word or (
        len(short) > 2 and short[0] == word[:1] and all(letter in letters for letter in short)
    )
