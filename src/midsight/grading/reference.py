"""Where a reply names a reference answer, and which of its other terms could be answers too."""

from collections.abc import Iterator
from functools import cached_property

from midsight.grading.context import NAME, Context
from midsight.grading.statements import CONTENT, Terms, content, keys, spans
from midsight.text.languages import ENGLISH, Kind
from midsight.text.matching import UNSPACED
from midsight.text.reading import Term, kinds, read

SENTENCE = 4
"""A reference with this many terms of content, not all of them names, is a statement."""

_SPEAKING = CONTENT | {Kind.NOT, Kind.ANSWER, Kind.SOURCE}
_LONGEST_GAP = 4


class Reference:
    def __init__(self, answer: str, context: Context) -> None:
        self.context = context
        self.terms = read(answer, context.language)
        words = [term for term in self.terms if term.text.isalnum() or term.kind in CONTENT]
        self.needed = [t for at, t in enumerate(words) if _is_needed(words, at)] or words
        self.keys = {term.key for term in self.needed}
        common = [t for t in content(self.needed) if t.kind is Kind.WORD and not t.capital]
        self.is_statement = sum(map(_share_of_a_word, self.needed)) >= SENTENCE and len(common) > 1
        self.is_name = len(self.needed) > 1 and all(term.capital for term in self.needed)
        novel = [term for term in self.needed if term.key not in context.given]
        self.novel = novel if content(novel) else self.needed
        """What the question does not give away."""
        if not self.is_statement and all(self.shape(t) == Kind.WORD for t in self.novel):
            self.novel = [term for term in self.needed if term.capital or term in self.novel]
        self.specifics = [term for term in self.novel if self.shape(term) != Kind.WORD]
        """Its names, numbers, dates and codes, which no other wording can replace."""
        self.shapes = set(map(self.shape, self.specifics)) or {Kind.WORD}

    def shape(self, term: Term) -> str:
        plain = term.kind not in CONTENT and not term.values
        return Kind.WORD if plain else self.context.shape(self.terms, self.terms.index(term))

    def places(self, terms: Terms) -> Iterator[slice]:
        """Where `terms` hold the reference, give or take function words and the question's own."""
        at = 0
        while self.needed and at < len(terms):
            stop = self._in_order(terms, at) or self._run_together(terms, at)
            if stop:
                yield slice(at, stop)
            at = stop or at + 1

    def agrees(self, wanted: Term, terms: Terms, at: int) -> bool | None:
        """Whether the term at `at` is `wanted`. None where it may be."""
        term = terms[at]
        if wanted.values and term.values:
            return self._same_value(wanted, terms, at)
        if wanted.text == term.text:  # the A of "Vitamin A" is no article
            article = len(term.text) == 1 and term.kind is Kind.FUNCTION is not wanted.kind
            return not (article and content(terms[at + 1 : at + 2]))
        names = wanted.capital and term.capital and self.context.language is ENGLISH
        if wanted.key == term.key:
            if any(term.text == asked.text for asked in self.context.question):
                return None  # the question's "constitution" is not the answer "constitutional"
            return True if not names or self.terms.index(wanted) == at == 0 else None
        short, long = sorted((wanted.text, term.text), key=len)
        words = wanted.kind is term.kind is Kind.WORD and term.key not in self.context.asked
        return (
            None
            if words and len(short) > 3 and long.startswith(short[: max(4, len(short) - 2)])
            else False
        )

    @cached_property
    def homes(self) -> list[int]:
        """The gold documents, or else those that hold the reference."""
        every = range(len(self.context.documents))
        return list(self.context.example.gold) or [n for n in every if self._found_in(n)]

    @cached_property
    def at_home(self) -> set[str]:
        return set().union(*(self.context.vocabularies[number] for number in self.homes))

    @cached_property
    def stand_ins(self) -> set[str]:
        """What other sentences have where the gold has the reference."""
        found: set[str] = set()
        for number in self.homes:
            document = self.context.documents[number]
            for place in self._found_in(number)[:3]:
                for shape in self.shapes:
                    found |= self.context.stand_ins(document, place, shape)
        return found

    @cached_property
    def options(self) -> set[str]:
        """What the question offers beside the reference, as in "Which is older, A or B?"."""
        question, found = self.context.question, set()
        row = kinds(question)
        for place in self.places(question):
            for span in spans(row, ".,:;|&"):
                between = row[min(span.stop, place.stop) : max(span.start, place.start)]
                if between.strip(",f") in ("|", "&") and self.keys <= self.context.asked:
                    side = content(question[span])[:: 1 if span.start > place.start else -1]
                    size = next((n for n, t in enumerate(side) if not t.capital), len(side))
                    found |= keys(side[: size or 1])
        return found - self.keys

    def is_foreign(self, term: Term) -> bool:
        """Whether only documents other than the gold hold it."""
        return term.key in self.context.vocabulary and term.key not in self.at_home

    def holders(self, a: Term, b: Term) -> set[int]:
        """The documents in which `b` follows `a`."""
        return {n for n, pairs in enumerate(self.context.pairs) if (a.key, b.key) in pairs}

    def is_other_name(self, terms: Terms, place: slice) -> bool:
        """Whether a mention is part of a longer name, such as West Virginia, from elsewhere."""
        edges = terms[max(place.start - 1, 0) : place.start + 1], terms[place.stop - 1 :][:2]
        for pair in edges if NAME in self.shapes else ():
            if len(pair) == 2 and all(t.capital and t.kind is Kind.WORD for t in pair):
                holders = self.holders(*pair)
                if holders and self.homes and not holders & set(self.homes):
                    return True
        return False

    def _found_in(self, number: int) -> list[slice]:
        return list(self.places(self.context.documents[number]))

    def _in_order(self, terms: Terms, start: int) -> int | None:
        at = start
        for wanted in self.needed:
            ahead, limit = at, min(len(terms), at + 1 + _LONGEST_GAP * (at > start))
            while ahead < limit and not self.agrees(wanted, terms, ahead):
                ahead = limit if terms[ahead].kind in _SPEAKING else ahead + 1
            if ahead < limit:
                at = ahead + 1
            elif wanted in self.novel:
                return None
        return at

    def _run_together(self, terms: Terms, start: int) -> int | None:
        """Spaces and hyphens may differ: Spider-Man and Spiderman, U.S.A. and USA."""
        left = self._letters
        for at in range(start, len(terms)) if left else ():
            if not terms[at].text or not left.startswith(terms[at].text):
                return None
            if not (left := left.removeprefix(terms[at].text)):
                return at + 1
        return None

    @cached_property
    def _letters(self) -> str:
        if any(term.units or term.power for term in self.terms):
            return ""
        letters = "".join(term.text for term in self.terms if term.kind is not Kind.END)
        return letters if len(letters) > 1 and any(map(str.isalpha, letters)) else ""

    def _same_value(self, wanted: Term, terms: Terms, at: int) -> bool | None:
        term = terms[at]
        if Kind.DATE in (wanted.kind, term.kind):
            return _same_day(wanted, term)
        if wanted.values != term.values:
            converted = wanted.units and term.units and _measure(wanted) == _measure(term)
            unscaled = wanted.text == term.text and not (wanted.power and term.power)
            return None if unscaled or (converted and not wanted.units & term.units) else False
        if (wanted.kind is Kind.ORDINAL) != (term.kind is Kind.ORDINAL):
            return None if wanted.kind is Kind.ORDINAL else False
        if wanted.units and term.units:
            return bool(wanted.units & term.units)
        if wanted.units and (after := content(terms[at + 1 : at + 2])):
            return after[0].key in self.context.asked | self.keys  # 12-fold is not 12%
        decimals = [len(t.text.partition(".")[2]) for t in (wanted, term)]
        padded = all(decimals) and len(set(decimals)) > 1 and "." in term.key
        if padded and not (wanted.units or term.units or term.power):
            before = terms[at - 1] if at else term
            labels = before.kind is Kind.WORD and (
                before.capital or before.key in self.context.asked
            )
            return False if labels and before.capital else None  # Python 3.1 is not 3.10
        return True


def _is_needed(words: Terms, at: int) -> bool:
    """A function word that opens a name counts, as in Will Smith. An article is too short to."""
    term, after = words[at], words[at + 1 : at + 2]
    opens_name = term.capital and len(term.text) > 3 and any(word.capital for word in after)
    return term.kind in _SPEAKING or opens_name or (bool(term.values) and len(words) <= 2)


def _share_of_a_word(term: Term) -> float:
    """Scripts without spaces are read a character at a time, and Han has the shortest words."""
    return 1 if not UNSPACED.match(term.text) else 0.4 if term.text >= "\u3040" else 0.15


def _measure(term: Term) -> set[str]:
    """Such as length. Each currency is a measure of its own."""
    return {unit.partition("-")[0] for unit in term.units}


def _same_day(wanted: Term, term: Term) -> bool | None:
    """A date gives its year. A year alone may be meant for the date."""
    found = set()
    for ours in wanted.values:
        for theirs in term.values:
            a, b = (v if isinstance(v, tuple) else (v, None, None) for v in (ours, theirs))
            shared = [x == y for x, y in zip(a, b, strict=True) if None not in (x, y)]
            whole = len(shared) == sum(x is not None for x in a)
            found.add((whole or None) if shared and all(shared) else False)
    return wanted.values == term.values or (found.pop() if len(found) == 1 else None)
