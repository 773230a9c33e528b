"""A reply that does not hold the reference word for word: does it say the same, or not?"""

import re
from difflib import SequenceMatcher
from itertools import pairwise

from midsight.grading.context import NAME
from midsight.grading.reference import Reference
from midsight.grading.statements import CONTENT, Terms, content, declines, keys, negated, spans
from midsight.text.languages import Kind
from midsight.text.matching import UNSPACED
from midsight.text.reading import Term, kinds

_MOST = 0.75
_SHORT = 12


def overlap(reference: Reference, terms: Terms) -> list[int] | bool | None:
    """The places of the terms that give the reference in other words. Else False, or None."""
    novel = content(reference.novel) or reference.novel
    agreement = [_agreement(reference, term, terms) for term in novel]
    maybe = any(None in row for row in agreement) or _abbreviates(reference, terms)
    given = reference.context.given
    agreed = {term.key for term, row in zip(novel, agreement, strict=True) if True in row}
    restates = agreed <= given and keys(novel) - given and keys(terms) - given
    if not agreed or restates:
        return None if maybe else False
    if reference.is_name:
        found_name = _by_name(reference, terms)
        return None if found_name is False and _abbreviates(reference, terms) else found_name

    best = _best_stretch(reference, terms, agreement)
    found = {
        term: row.index(True, best.start)
        for term, row in zip(novel, agreement, strict=True)
        if any(row[best])
    }
    share = sum(term in found for term in novel) / len(novel)

    swaps = _swaps(reference, terms, best, found)
    doubted = {
        term
        for term, row in zip(novel, agreement, strict=True)
        if None in row or (any(row) and term not in found)
    }
    sure = [(ours, theirs) for ours, theirs in swaps if not doubted & set(ours)]
    # Two long texts differ in many terms, so a swap shows only where one nearly copies the other.
    comparable = len(novel) <= _SHORT or share >= _MOST
    if comparable and any(_contradicts(reference, ours, terms, theirs) for ours, theirs in sure):
        return False
    if not swaps and _suffices(reference, terms[best], set(found), share):
        start, stop = min(found.values()), max(found.values()) + 1
        if reference.is_statement:
            return sorted(set(found.values()))
        together = len(content(terms[start:stop])) <= len(novel) + 2
        return list(range(start, stop)) if together else None
    own = [term for term in content(terms) if term.key not in reference.context.asked]
    foreign = sum(map(reference.is_foreign, own)) > len(own) / 2
    # Without spaces, a few letters in common are no shared word.
    by_chance = bool(swaps) and not reference.is_statement and bool(UNSPACED.match(novel[0].text))
    refuses = declines(terms[best]) or (declines(terms) and share <= 1 - _MOST)
    if share < _MOST and not maybe and (refuses or by_chance or (foreign and share <= 0.5)):
        return False
    return None


def opposes(reference: Reference, sentence: Terms) -> bool | None:
    """Whether one of the two negates what the other affirms. None where they negate differently."""
    ours, theirs = negated(reference.terms), negated(sentence)
    if not (ours ^ theirs) & reference.keys & keys(sentence):
        return False
    return None if ours and theirs else True


def _best_stretch(reference: Reference, terms: Terms, agreement: list[list[bool | None]]) -> slice:
    """The sentences that hold most of the reference: as many as it has, or a whole list."""
    sentences = spans(kinds(terms))
    size = max(1, min(len(spans(kinds(reference.terms))), len(sentences)))
    ends = zip(sentences, sentences[size - 1 :], strict=False)
    stretches = [slice(first.start, last.stop) for first, last in ends]
    if "*" in kinds(terms):
        stretches.append(slice(0, len(terms)))
    held = [sum(True in row[span] for row in agreement) for span in stretches]
    return stretches[held.index(max(held))]


def _agreement(reference: Reference, wanted: Term, terms: Terms) -> list[bool | None]:
    """With each term. A character of a script without spaces counts only beside its neighbour."""
    found = [reference.agrees(wanted, terms, at) for at in range(len(terms))]
    if UNSPACED.match(wanted.text):
        pairs = {(a.text, b.text) for a, b in pairwise(reference.terms)}
        paired = [False, *((a.text, b.text) in pairs for a, b in pairwise(terms)), False]
        return [same and (paired[at] or paired[at + 1]) for at, same in enumerate(found)]
    return found


def _swaps(
    reference: Reference, terms: Terms, span: slice, found: dict[Term, int]
) -> list[tuple[list[Term], list[int]]]:
    """Terms of the reference, with the places of those that the reply has in their stead."""
    matched = {at: term.key for term, at in found.items()}
    asked, wanted = reference.context.given, content(reference.needed)
    places = [at for at in range(span.start, span.stop) if terms[at].kind in CONTENT]
    ours, theirs = [t.key for t in wanted], [matched.get(at, f"{terms[at].key} ") for at in places]
    theirs = [key.strip() if key.strip() in asked else key for key in theirs]
    swaps = []
    for change, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        missing = [term for term in wanted[a:b] if term in reference.novel and term not in found]
        instead = [at for at in places[c:d] if at not in matched and terms[at].key not in asked]
        if change == "replace" and missing and instead:
            swaps.append((missing, instead))
    # A number or a code for another is a swap wherever it stands.
    for term in reference.specifics:
        alike = [at for at in places if terms[at].kind is term.kind and at not in matched]
        alike = [at for at in alike if terms[at].key not in asked]
        if term not in found and term.kind is not Kind.WORD and alike:
            swaps.append(([term], alike))
    return swaps


def _contradicts(reference: Reference, ours: list[Term], terms: Terms, theirs: list[int]) -> bool:
    context = reference.context
    shapes = {context.shape(terms, at) for at in theirs}
    for term in set(ours) & set(reference.specifics):
        shape = reference.shape(term)
        if shape in shapes and (shape != NAME or reference.is_statement):
            return True
    return len(theirs) <= len(ours) + 1 and all(reference.is_foreign(terms[at]) for at in theirs)


def _suffices(reference: Reference, sentence: Terms, found: set[Term], share: float) -> bool:
    """Whether what is left out, with nothing in its place, can be done without."""
    specifics = set(reference.specifics)
    if reference.is_statement:
        adds = keys(sentence) - reference.keys - reference.context.asked
        return specifics <= found and (share >= _MOST or (bool(specifics) and not adds))
    return found == set(reference.novel)


def _by_name(reference: Reference, terms: Terms) -> list[int] | bool | None:
    """A name may gain or lose its middle. Its parts within other names count for nothing."""
    first, *_, last = (term.key for term in reference.needed)
    row = "".join("N" if t.capital or t.key in reference.keys else t.kind for t in terms)
    doubt = False
    for stretch in re.finditer("N+(?:f{1,2}N+)*", row):
        name = [term for term in terms[stretch.start() : stretch.end()] if term.kind in CONTENT]
        found = [term.key for term in name]
        others = keys(name) - reference.keys - reference.context.asked
        if not (keys(name) & keys(reference.novel)):
            continue
        ends = first in found and last in found[found.index(first) :] and len(others) < 2
        short = not others and last in found and len(reference.needed) == len(reference.terms)
        short = short and (len(found) > 1 or _is_surname(reference, name[0]))
        if ends or short or (reference.keys <= set(found) and not others):
            return list(range(*stretch.span()))
        # It may be another form of the name, as Bill Clinton is, if the gold has it or none could.
        at_home = any(reference.holders(a, b) & set(reference.homes) for a, b in pairwise(name))
        unknown = last in found and not others & reference.context.vocabulary
        several = len(reference.homes) > 2
        doubt |= not others or unknown or (at_home and not several)
    return None if doubt else False


def _is_surname(reference: Reference, last: Term) -> bool:
    """Whether the documents use it as the end of this name only."""
    uses = [
        (document[at - 1], term)
        for document in reference.context.documents
        for at, term in enumerate(document)
        if term.key == last.key and at
    ]
    return bool(uses) and all(
        term.capital and (before.key in reference.keys or not before.capital)
        for before, term in uses
    )


def _abbreviates(reference: Reference, terms: Terms) -> bool:
    """Whether one holds the initials of the other."""

    def initials(row: Terms) -> str:
        return "".join(term.text[0] for term in content(row) if term.capital)

    def short(row: Terms) -> list[str]:
        return [t.text for t in content(row) if t.capital and 1 < len(t.text) <= 5]

    ours, theirs = initials(reference.terms), initials(terms)
    spelled = len(ours) > 1 and any(
        word.startswith(ours) and len(word) <= len(ours) + 1 for word in [*short(terms), theirs]
    )
    return spelled or any(word in theirs for word in short(reference.terms))
