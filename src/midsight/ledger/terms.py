"""The terms by which a question's words meet an entry's."""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

WORD = re.compile(r"[^\W_]+(?:['’.&][^\W\d_]+)*")
_HUMPS = re.compile(r"[A-Z]+(?![a-z])|[A-Z][a-z]+|\d+[a-z]*")
_BRANCH = re.compile(
    r"(?<=\w)\W+(?:\d|(?:store|inc|llc|ltd|plc|gmbh|corp)\b).*|\.com\b.*", re.IGNORECASE
)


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


def brand(payee: str) -> tuple[str, ...]:
    """The terms before a branch's number or a legal form: "SHELL #12 AUSTIN" is Shell."""
    return terms(_BRANCH.sub("", payee))


def account_terms(account: str) -> set[str]:
    """The words of an account's name, those within "GroupTermLife", and its parents' names."""
    parts = account.split(":")
    humps = [hump for part in parts[1:] if part.isascii() for hump in _HUMPS.findall(part)]
    parents = {":".join(parts[:end]).casefold() for end in range(2, len(parts) + 1)}
    return {*terms(account), *(term(hump) for hump in humps if len(hump) > 2), *parents}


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
