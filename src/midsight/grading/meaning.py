"""Do two replies to one question mean the same, where there is no reference answer?"""

from dataclasses import dataclass
from difflib import SequenceMatcher

from midsight.core.types import Example
from midsight.grading.context import Context, context_of
from midsight.grading.statements import (
    CONTENT,
    Terms,
    conclusions,
    declines,
    keys,
    negated,
    said,
    spans,
    yes_or_no,
)
from midsight.text.languages import Kind
from midsight.text.reading import kinds
from midsight.text.reasoning import final_answer


@dataclass(frozen=True)
class _Claim:
    """What a reply states, without the question's words and without what it denies."""

    terms: Terms
    lead: Terms
    """The first sentence that states a fact. What follows may be commentary."""
    shapes: dict[str, str]
    """Of each term that it adds to the question, by key."""
    facts: set[str]
    """Its names, numbers, dates and codes, and the words that it takes from the documents."""


def same_meaning(example: Example, a: str, b: str) -> bool | None:
    """None where the rules cannot tell. The order of the two does not matter."""
    context = context_of(example)
    first, second = final_answer(a), final_answer(b)
    if first is None or second is None:
        return None
    one, other = (_claim(said(text, context.language), context) for text in sorted((first, second)))
    if _wording(one.terms) == _wording(other.terms):
        return True

    refusing = [claim for claim in (one, other) if declines(claim.lead)]
    if refusing:  # "I am not sure, but it is K70" refuses nothing
        names = any(c.shapes[key] != Kind.WORD for c in refusing for key in c.facts & keys(c.lead))
        if not names:
            return len(refusing) == 2
        if len(refusing) == 2 or _same_facts(one, other) is not True:
            return None
    sides = {yes_or_no(claim.terms, context.language) for claim in (one, other)}
    if sides == {True, False}:
        return False
    shared = keys(one.lead) & keys(other.lead)
    if (negated(one.lead) ^ negated(other.lead)) & shared:
        return None if negated(one.lead) and negated(other.lead) else False
    if None not in sides:
        return True
    return _same_facts(one, other)


def _claim(terms: Terms, context: Context) -> _Claim:
    concluded = (terms[span] for span in conclusions(terms))
    terms = next((part for part in concluded if keys(part) - context.asked), terms)
    left_out = context.asked | negated(terms)
    shapes = {
        term.key: context.shape(terms, at)
        for at, term in enumerate(terms)
        if term.kind in CONTENT and term.key not in left_out
    }
    facts = {
        key for key, shape in shapes.items() if shape != Kind.WORD or key in context.vocabulary
    }
    sentences = [terms[span] for span in spans(kinds(terms))]
    telling = (part for part in sentences if keys(part) & facts or declines(part))
    return _Claim(terms, next(telling, terms), shapes, facts)


def _wording(terms: Terms) -> list[object]:
    return [(t.key, t.units) for t in terms if t.kind in CONTENT or t.kind is Kind.NOT or t.values]


def _same_facts(one: _Claim, other: _Claim) -> bool | None:
    ours, theirs = (claim.facts & keys(claim.lead) for claim in (one, other))
    units = [{term.key: term.units for term in claim.lead if term.units} for claim in (one, other)]
    if any(not units[0][key] & units[1][key] for key in units[0].keys() & units[1].keys()):
        return False
    swaps = _swaps(one, other)
    if any(
        a & one.facts and b & other.facts
        for a, b in swaps
        if len(a) + len(b) <= 8 and _alike(one, a, other, b)
    ):
        return False
    if not ours or not theirs:
        return None
    if ours.isdisjoint(other.shapes) and theirs.isdisjoint(one.shapes):
        return False
    specifics = [
        {k for k in facts if claim.shapes[k] != Kind.WORD}
        for claim, facts in ((one, ours), (other, theirs))
    ]
    if specifics[0] != specifics[1] and all(specifics):
        apart = specifics[0].isdisjoint(other.shapes) or specifics[1].isdisjoint(one.shapes)
        return False if apart else None
    # Words of the model's own may be a swap of meaning too, as "rose" for "fell".
    return True if (ours <= theirs or theirs <= ours) and not swaps else None


def _alike(one: _Claim, a: set[str], other: _Claim, b: set[str]) -> bool:
    return bool(
        {one.shapes[key] for key in a & one.facts} & {other.shapes[key] for key in b & other.facts}
    )


def _swaps(one: _Claim, other: _Claim) -> list[tuple[set[str], set[str]]]:
    """The terms that stand for each other where the two replies are otherwise worded alike."""
    a, b = (
        [term.key for term in claim.terms[:400] if term.kind is not Kind.END]
        for claim in (one, other)
    )
    matcher = SequenceMatcher(None, a, b, autojunk=False)
    leads = keys(one.lead) | keys(other.lead)
    found = [
        (
            set(a[i:j]) & one.shapes.keys() - other.shapes.keys(),
            set(b[k:m]) & other.shapes.keys() - one.shapes.keys(),
        )
        for change, i, j, k, m in matcher.get_opcodes()
        if change == "replace"
    ]
    return [(x, y) for x, y in found if x & leads and y & leads] if matcher.ratio() >= 0.5 else []
