"""A language's phrases for numbers, scales, months, units and logic, from Unicode's CLDR."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from babel import Locale
from babel.numbers import get_currency_name, get_decimal_symbol, get_territory_currencies
from babel.units import format_unit
from unicode_rbnf import FormatPurpose, RbnfEngine

from midsight.text.currencies import SPOKEN, currencies
from midsight.text.languages import ENGLISH, Kind, Language, function_words, unaccented
from midsight.text.matching import SPACED, UNSPACED

Phrase = tuple[str, ...]

_PIECE = re.compile(rf"{UNSPACED.pattern}|{SPACED}+|[^\s\u200b-]")
# Beyond the long forms of CLDR.
_SCALES = {"hundred": 2, "千": 3, "k": 3, "m": 6, "bn": 9}
_MEASURES = (
    "length area volume mass duration speed temperature digital energy power frequency pressure "
    "electric concentr-percent"
)


class Phrases[T](dict[Phrase, T]):
    """Meanings by the pieces of their phrases."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        super().__init__((phrase(text), meaning) for text, meaning in entries)
        self._longest: dict[str, int] = {}
        for pieces in filter(None, self):
            self._longest[pieces[0]] = max(len(pieces), self._longest.get(pieces[0], 0))

    def at(self, pieces: list[str], start: int) -> tuple[int, T | None]:
        """The length and meaning of the longest phrase at `start`, or 0 and None."""
        longest = self._longest.get(pieces[start], 0) if start < len(pieces) else 0
        for size in range(min(longest, len(pieces) - start), 0, -1):
            if (found := tuple(pieces[start : start + size])) in self:
                return size, self[found]
        return 0, None


@dataclass(frozen=True)
class Lexicon:
    logic: Phrases[Kind]
    cardinals: Phrases[int]
    ordinals: Phrases[int]
    scales: Phrases[int]
    """Powers of ten."""
    months: Phrases[int]
    units: Phrases[frozenset[str]]
    """What each may stand for: a pound is a mass or a currency."""
    currencies: Phrases[frozenset[str]]
    """The signs and codes that may stand before an amount."""
    decimal_comma: bool


def phrase(text: str) -> Phrase:
    return tuple(_PIECE.findall(unaccented(text.replace("_", " ").replace("\xad", ""))))


@cache
def lexicon(language: Language) -> Lexicon:
    """With English beneath it, since models often answer in English whatever they are asked in."""
    languages = list(dict.fromkeys([ENGLISH, language]))
    locales = [Locale(each.code) for each in languages]
    own = function_words(language) if language is not ENGLISH else frozenset()

    def spelled(purpose: FormatPurpose, count: int) -> Phrases[int]:
        return Phrases(
            (text, number)
            for each in languages
            for text, number in _spellings(each.code, purpose, count)
            if each is language or text not in own
        )

    signs = [entry for locale in locales for entry in _currency_signs(locale)]
    named = [entry for locale in locales for entry in _unit_names(locale)]
    return Lexicon(
        Phrases(entry for each in languages for entry in _logic(each)),
        spelled(FormatPurpose.CARDINAL, 1000),
        spelled(FormatPurpose.ORDINAL, 101),
        Phrases(entry for locale in locales for entry in _scales(locale)),
        Phrases(entry for locale in locales for entry in _months(locale)),
        _grouped([*signs, *named]),
        _grouped(signs),
        get_decimal_symbol(language.code) == ",",
    )


def _logic(language: Language) -> Iterator[tuple[str, Kind]]:
    yield from ((word, Kind.FUNCTION) for word in function_words(language))
    for kind, listed in language.classes().items():
        endings = ("", "s", "e", "en", "es", "ы", "е", "а", "у") if kind is Kind.SOURCE else ("",)
        yield from ((word + ending, kind) for word in listed.split() for ending in endings)


def _spellings(code: str, purpose: FormatPurpose, count: int) -> Iterator[tuple[str, int]]:
    engine = RbnfEngine.for_language(code)
    spelled = purpose in map(FormatPurpose.from_ruleset_name, engine.rulesets)  # no Polish ordinals
    for number in range(count * spelled):
        for text in set(engine.format_number(number, purpose).text_by_ruleset.values()):
            yield text, number
            if " hundred " in text:
                yield text.replace(" hundred ", " hundred and "), number


def _scales(locale: Locale) -> Iterator[tuple[str, int]]:
    yield from _SCALES.items()
    for patterns in locale.compact_decimal_formats["long"].values():
        for size, pattern in patterns.items():
            if pattern.pattern.count("0") == 1 and (word := pattern.pattern.strip("0 \xa0")):
                yield word, len(size) - 1


def _months(locale: Locale) -> Iterator[tuple[str, int]]:
    for use in ("format", "stand-alone"):
        for width in ("wide", "abbreviated"):
            for number, name in locale.months[use][width].items():
                yield name.rstrip("."), number
    yield "sept", 9


def _currency_signs(locale: Locale) -> Iterator[tuple[str, str]]:
    for code in _currency_codes():
        yield code, code
        yield locale.currency_symbols.get(code, code), code
    for sign in SPOKEN.values():
        yield from ((sign, code) for code in currencies(sign))


def _unit_names(locale: Locale) -> Iterator[tuple[str, str]]:
    for count in (1, 2, 5):
        for code in _currency_codes():
            yield get_currency_name(code, count, locale), code
    for word in SPOKEN:
        yield from ((word + s, code) for code in currencies(word) for s in ("", "s"))
    for place in [locale, Locale("en", "GB")] if locale.language == "en" else [locale]:
        for unit in map(str, place.unit_display_names):
            if unit.startswith(tuple(_MEASURES.split())) and "-person" not in unit:
                for length in ("long", "short"):
                    for count in (1, 2, 5):
                        written = format_unit(count, unit, length, locale=place)
                        yield written.replace(str(count), "", 1), unit


@cache
def _currency_codes() -> list[str]:
    """Those in use today, but for any that spells a word, such as ALL."""
    lands = map(str, Locale("en").territories)
    found = {code for land in lands for code in get_territory_currencies(land)}
    return sorted(code for code in found if code.lower() not in function_words(ENGLISH))


def _grouped(entries: list[tuple[str, str]]) -> Phrases[frozenset[str]]:
    meanings: dict[Phrase, set[str]] = {}
    for text, meaning in entries:
        meanings.setdefault(phrase(text), set()).add(meaning)
    return Phrases((" ".join(pieces), frozenset(found)) for pieces, found in meanings.items())
