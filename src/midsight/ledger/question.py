"""What a question asks for, and which of its words must name something."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import compress

from babel.numbers import get_currency_name

from midsight.ledger import grammar
from midsight.ledger.catalog import Catalog
from midsight.ledger.grammar import CUES, FILLERS, LEADS, LINKS, THINGS
from midsight.ledger.periods import COUNTS, Declined, Period, take_period
from midsight.ledger.terms import WORD, folded, term
from midsight.text.currencies import currencies

_LONGEST_NAME = 8
"""In words."""
_TOKEN = re.compile(rf"\w+(?::[\w-]+)+|{WORD.pattern}|(?<= ) (?! )")
"""An account, a word, or the gap that a period left."""
_NUMBER = r"(\d{1,3}(?:,\d{3}){1,4}(?:\.\d\d?)?|\d{1,12}(?:[.,]\d\d?)?)(?![\w/-]|[.,]\d)"
_SIGNS = {"over": ">", "above": ">", "more than": ">", "at least": ">=", "exactly": "="}
_SIGNS |= {"under": "<", "below": "<", "less than": "<", "at most": "<="}
_AMOUNT = re.compile(
    rf"(?:\b({'|'.join(_SIGNS)}) )?(?<![\w.,/-])([$€£¥₹])?{_NUMBER}(?= ([^\W\d]+)|)", re.IGNORECASE
)
_SUBJECT = r"\b(did|does|has) (the |my |our )?(X )+"
_UNCLEAR = {
    rf"{_SUBJECT}(spend|spent|buy|bought)\b": "The ledger does not say who spent the money.",
    r"\b(spen[dt]|earn|earned|make) (last|this) (?!in\b|on\b|at\b)\w": "Name the days, as a date.",
    r"\b(on|at|for) (it|this|that)$": "Name what the money went on.",
    r"^when (is|are|do|does)\b(?! the latest)": "The ledger says only what has happened.",
}
"""Patterns for a question in which each name is an X."""


@dataclass(frozen=True)
class Phrase:
    """Words that must name something. `lead` is the preposition or verb before them.

    `parts` are its shorter phrases, if it is no name as a whole. `link` is "and" or "excluding".
    """

    words: tuple[str, ...]
    lead: str = ""
    parts: tuple["Phrase", ...] = ()
    link: str = ""

    def __str__(self) -> str:
        return " ".join(self.words)

    @property
    def gist(self) -> str:
        """The "cell phone" of "cell phone bill"."""
        *first, last = self.words
        return " ".join(first if first and last.lower() in THINGS else self.words)


@dataclass(frozen=True)
class Question:
    """`size` is a comparison that an entry's amount must pass, such as "> 60"."""

    phrases: tuple[Phrase, ...]
    cues: frozenset[str]
    period: Period
    count: int
    size: str
    currency: str

    @property
    def listed(self) -> bool:
        return any(phrase.link == "and" for phrase in self.phrases)

    @property
    def terms(self) -> list[str]:
        return [term(word) for phrase in self.phrases for word in phrase.words]


def parse(text: str, catalog: Catalog, today: date) -> Question:
    size, sign, text = _take_size(_plain(text, catalog.money), catalog.money)
    period, text = take_period(text, today, min(today, catalog.newest))
    listed = re.sub(r"(?<=\w), (?=[\w'&]+( [\w']+)?(,| and ))", " and ", text.replace(" 's", "   "))
    currency, words = _take_currency(_TOKEN.findall(listed), sign, bool(size), catalog)
    count, words = _take_count(words)
    keys = [folded(word.replace("'", "")) for word in words]
    spans = _spans(words, _content(words, keys, catalog), catalog)
    phrases = _phrases(words, keys, spans)
    for span in spans:
        keys[span] = ["X"] * len(keys[span])
    cues = _cues(" ".join(filter(None, keys)), sum(bool(phrase.link) for phrase in phrases))
    cues |= grammar.OWN_CUES & {word.lower() for word in words}
    return Question(tuple(phrases), frozenset(cues), period, count, size, currency)


def _plain(text: str, money: set[str]) -> str:
    """With one word for each idiom, and codes for the names of the ledger's currencies."""
    text = " ".join(text.replace("’", "'").replace(" + ", " and ").split()).rstrip("?")
    called = {f"{re.escape(get_currency_name(code, 1, 'en'))}s?": code for code in sorted(money)}
    for idiom, word in (grammar.IDIOMS | called).items():
        text = re.sub(rf"\b(?:{idiom})\b", word, text, flags=re.IGNORECASE)
    return text


def _cues(shape: str, linked: int) -> set[str]:
    """`shape` is the question with an X for each word of a name; `linked` phrases took a link."""
    for unclear, reason in _UNCLEAR.items():
        if re.search(unclear, shape):
            raise Declined(reason)
    # Who is named before "pay", or after "get paid", is the payer.
    words = re.sub(rf"{_SUBJECT}(pay|paid)\b|wagepay(?=.* X)", "earn", shape).split()
    spare_links = [word for word in words if word in LINKS][linked:]
    if beyond := [word for word in words if word in grammar.BEYOND] + spare_links:
        raise Declined(f"{beyond[0]!r} asks for more than one sum or look-up.")
    cues = {CUES[word] for word in words if word in CUES}
    cues |= {"total"} if "sum" in cues else set()
    # In "how much did I get when I sold it", no date is asked for.
    return cues - {"when"} if "how much" in shape else cues


def _currencies(word: str, money: set[str]) -> set[str]:
    return {word.upper()} & money or currencies(word)


def _take_size(text: str, money: set[str]) -> tuple[str, str, str]:
    """The comparison, its currency sign, and the text without them."""
    for match in _AMOUNT.finditer(text):
        compare, sign, digits, unit = (part or "" for part in match.groups())
        marked = sign or _currencies(unit, money) or re.search(r"[.,]", digits)
        named = compare or (unit in ("payment", "charge", "purchase") and len(digits) > 2)
        if marked or (named and not re.fullmatch(r"(19|20)\d\d", digits)):
            number = Decimal(re.sub(r",(?=\d{3})", "", digits).replace(",", "."))
            rest = f"{text[: match.start()]}amount{text[match.end() :]}"
            return f"{_SIGNS.get(compare.lower(), '=')} {number}", sign, rest
    return "", "", text


def _take_currency(
    words: list[str], sign: str, sized: bool, catalog: Catalog
) -> tuple[str, list[str]]:
    units = [word for word in [sign, *words] if _currencies(word, catalog.money)]
    codes: set[str] = set()
    for unit in units:
        codes |= _currencies(unit, catalog.money) & catalog.money or {unit}
    if sized and catalog.main in codes:  # "$5" is in the ledger's own dollars
        codes = {catalog.main}
    if len(codes) > 1:
        raise Declined(f"Name one currency: {' or '.join(sorted(codes))}.")
    return "".join(codes), [word for word in words if word not in units]


def _take_count(words: list[str]) -> tuple[int, list[str]]:
    """The 3 of "last 3" or "three largest"."""
    for at, word in enumerate(words):
        count = int(word) if re.fullmatch("[0-9]{1,2}", word) else COUNTS.get(word.lower())
        beside = {CUES.get(other.lower()) for other in words[max(at - 1, 0) : at + 2]}
        if count and beside & {"latest", "earliest", "largest", "smallest"}:
            return count, words[:at] + words[at + 1 :]
    return 1, words


def _content(words: list[str], keys: list[str], catalog: Catalog) -> list[bool]:
    """Which words must name something. Words of grammar do too, in the place of a name."""
    content = [key not in grammar.GRAMMAR for key in keys]
    padded, shouted = ["", *keys, ""], 2 * sum(map(str.isupper, words)) > len(words)
    for at, key in enumerate(keys):
        before, after = padded[at], padded[at + 2]
        opens = after not in grammar.GRAMMAR
        placed = len(key) > 3 and key != "that" and (before == "at" or after == "account")
        content[at] |= (
            (opens and key in grammar.MODIFIERS)
            or (before == "with" and words[at].istitle())  # "dinner with Bill"
            or (len(key) == 2 and words[at].isupper() and not shouted)  # "IT costs"
            or (placed and (opens or catalog.knows([key])))  # "at Just Tyres", "current account"
            or (key in THINGS and not _beside_name(at, keys, content))
        )
    return content


def _beside_name(at: int, keys: list[str], content: list[bool]) -> bool:
    """Both "phone bill" and "trip to Rome" have one name, but "food on holiday" has two."""
    said = [place for place, key in enumerate(keys) if key and key not in FILLERS]
    before, after = said[: said.index(at)], said[said.index(at) + 1 :]
    if before and content[before[-1]]:
        return True
    return len(after) > 1 and keys[after[0]] in LEADS and content[after[1]]


def _spans(words: list[str], content: list[bool], catalog: Catalog) -> list[slice]:
    """The longest names that the ledger knows, and each other word of content by itself."""

    def is_name(span: slice) -> bool:
        if catalog.knows(words[span]):
            return True
        # "Date night" is a narration, but "card payment" is about a card.
        known = (catalog.knows([word]) for word in compress(words[span], content[span]))
        return not any(known) and catalog.is_narration(words[span])

    spans, free = [], [not word.isspace() for word in words]
    for length in range(min(len(words), _LONGEST_NAME), 0, -1):
        for start in range(len(words) - length + 1):
            span = slice(start, start + length)
            if all(free[span]) and any(content[span]) and (length == 1 or is_name(span)):
                spans.append(span)
                free[span] = [False] * length
    return sorted(spans, key=lambda span: span.start)


def _phrases(words: list[str], keys: list[str], spans: list[slice]) -> list[Phrase]:
    """Spans that touch are one phrase. What stands between two gives the lead and the link."""
    phrases: list[Phrase] = []
    end = 0
    for span in spans:
        gap = [key for key in keys[end : span.start] if key not in FILLERS]
        # What names a trip is a place, as it is after "in".
        place = "trip" in map(CUES.get, [*gap[-2:], *keys[span.stop :][:1]])
        phrase = Phrase(tuple(words[span]), "in" if place else _lead(gap))
        links = [key for key in gap if key not in LEADS | THINGS]
        if phrases and span.start == end:
            last = phrases.pop()
            parts = (*(last.parts or [last]), phrase)
            phrase = replace(last, words=last.words + phrase.words, parts=parts)
        elif links[-1:] == ["excluding"]:
            phrase = replace(phrase, link="excluding")
        elif phrases and len(links) == 1 and links[0] in LINKS:
            phrase = replace(phrase, lead=phrase.lead or phrases[-1].lead, link="and")
        phrases.append(phrase)
        end = span.stop
    return phrases


def _lead(gap: Sequence[str]) -> str:
    return gap[-1] if gap and gap[-1] in {*LEADS, "pay", "paid", "spend", "spent"} else ""
