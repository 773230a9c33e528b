"""What a question and its documents say about the terms of a reply."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

from midsight.core.types import Example
from midsight.grading.statements import CONTENT, Terms, content, keys
from midsight.text.languages import Kind, Language, language_of
from midsight.text.matching import UNSPACED
from midsight.text.reading import Term, read

NAME = "name"
_REACH = 3
_ALIKE = 3


class Context:
    """Documents are read only if a reply calls for it."""

    def __init__(self, example: Example, language: Language | None) -> None:
        self.example = example
        start = " ".join(document.text[:300] for document in example.documents[:2])
        self.language = language or language_of(f"{example.question} {start}")
        self.question = read(example.question, self.language)
        self.asked = keys(self.question)
        self.given = {key for key in self.asked if not UNSPACED.match(key)}
        """What the question gives away. In a script without spaces, letters recur by chance."""

    @cached_property
    def documents(self) -> list[Terms]:
        return [read(document.content, self.language) for document in self.example.documents]

    @cached_property
    def vocabularies(self) -> list[set[str]]:
        return [keys(document) for document in self.documents]

    @cached_property
    def vocabulary(self) -> set[str]:
        return set().union(*self.vocabularies)

    @cached_property
    def pairs(self) -> list[set[tuple[str, str]]]:
        return [{(a.key, b.key) for a, b in pairwise(terms)} for terms in self.documents]

    @cached_property
    def _names(self) -> set[str]:
        terms = [term for document in self.documents for term in content(document)]
        return {t.key for t in terms if t.capital} - {t.key for t in terms if not t.capital}

    def shape(self, terms: Terms, at: int) -> str:
        """What sort of answer a term could be. A capital that opens a sentence shows nothing."""
        term = terms[at]
        if term.kind is Kind.FUNCTION and term.values:
            return Kind.NUMBER
        if term.kind is not Kind.WORD or not term.capital:
            return "year" if _is_year(term) or term.kind is Kind.DATE else term.kind
        opens = at == 0 or terms[at - 1].kind in (Kind.END, Kind.BULLET, Kind.COLON)
        after = [t for t in terms[at + 1 : at + 3] if t.kind is not Kind.COMMA][:1]
        alone = all(t.kind in (Kind.END, Kind.OR, Kind.AND) for t in after)
        runs_on = any(t.capital and t.kind is Kind.WORD for t in after)
        return NAME if not opens or alone or runs_on or term.key in self._names else term.kind

    def stand_ins(self, document: Terms, place: slice, shape: str) -> set[str]:
        """The terms that stand elsewhere in the surroundings that `place` has in `document`."""
        before, after = _surroundings(document, place)
        return {
            term.key
            for other in self.documents
            for span in self._stretches(other, shape)
            if sum(map(_likeness, _surroundings(other, span), (before, after))) >= _ALIKE
            for term in other[span]
        }

    def _stretches(self, terms: Terms, shape: str) -> Iterator[slice]:
        if shape != NAME:
            fitting = (at for at, term in enumerate(terms) if term.kind in CONTENT)
            yield from (slice(at, at + 1) for at in fitting if self.shape(terms, at) == shape)
            return
        for found, group in groupby(range(len(terms)), lambda at: self.shape(terms, at)):
            if found == NAME:
                places = list(group)
                yield slice(places[0], places[-1] + 1)


def context_of(example: Example, language: Language | None = None) -> Context:
    """The replies to one example are graded in a row, and share what was read."""
    asked = Example(example.question, tuple(example.documents), (), tuple(example.gold))
    return _context(asked, language)


_context = lru_cache(maxsize=4)(Context)


def _is_year(term: Term) -> bool:
    plain = term.kind is Kind.NUMBER and not term.units and term.text.isdecimal()
    return plain and 1000 <= int(term.text) <= 2200


def _surroundings(terms: Terms, span: slice) -> tuple[Terms, Terms]:
    """The terms on each side, nearest first."""
    return terms[max(0, span.start - _REACH) : span.start][::-1], terms[
        span.stop : span.stop + _REACH
    ]


def _likeness(a: Terms, b: Terms) -> int:
    """How far two rows agree from their start. A term of content counts twice."""
    total = 0
    for one, other in zip(a, b, strict=False):
        if one.key != other.key:
            break
        total += 1 + (one.kind in CONTENT)
        if one.kind is Kind.END:
            break
    return total
