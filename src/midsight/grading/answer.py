"""The default metric: does a reply give the reference as its answer, or only mention it?"""

import re

from midsight.core.types import Example
from midsight.grading.context import Context, context_of
from midsight.grading.marking import in_doubt, marked
from midsight.grading.quantities import holds_number
from midsight.grading.reference import Reference
from midsight.grading.rivals import CANDIDATE, LIST, any_of, decide
from midsight.grading.statements import (
    CONTENT,
    Terms,
    conclusions,
    declines,
    keys,
    said,
    spans,
    yes_or_no,
)
from midsight.text.languages import ENGLISH, Kind, language_of
from midsight.text.reading import kinds


def gives_answer(reply: str, example: Example) -> bool | None:
    """Whether `reply` gives any of the example's answers. None where the rules cannot tell."""
    context = context_of(example)
    found = _gives_answer(reply, example, context)
    # English documents may get a reply in the user's language, with its own numbers and negators.
    if context.language is ENGLISH and (spoken := language_of(reply)) is not ENGLISH:
        return (
            found if found == _gives_answer(reply, example, context_of(example, spoken)) else None
        )
    return found


def _gives_answer(reply: str, example: Example, context: Context) -> bool | None:
    references = [Reference(answer, context) for answer in example.answers]
    cited = any(re.search(r"S\(?n", kinds(reference.terms)) for reference in references)
    terms = said(reply, context.language, cited)
    grades = ((reference, _grade(reference, references, terms)) for reference in references)
    return any_of(None if right and in_doubt(r, terms) else right for r, right in grades)


def gives_every_answer(reply: str, example: Example) -> bool | None:
    """For a list: every answer is named, none is denied, and no rival is listed among them."""
    context = context_of(example)
    references = [Reference(answer, context) for answer in example.answers]
    terms = said(reply, context.language)
    found = {_in_list(reference, references, terms) for reference in references}
    return False if False in found else None if None in found else True


def gives_number(reply: str, example: Example) -> bool | None:
    """For a result that was worked out, which may be rounded or negated by brackets."""
    context = context_of(example)
    terms = said(reply, context.language, citations=True)
    exact = any(any(Reference(answer, context).places(terms)) for answer in example.answers)
    if not holds_number(reply, example.answers, context.language):
        return False
    return gives_answer(reply, example) if exact else True


def _in_list(reference: Reference, references: list[Reference], terms: Terms) -> bool | None:
    row = marked(reference, [], terms)
    if not isinstance(row, str) or "R" not in row:
        return decide(reference, terms, row) if isinstance(row, str) else row
    marks = list(row)
    for span in (span for other in references for span in other.places(terms)):
        marks[span] = "R" * (span.stop - span.start)
    lists = [found for found in LIST.findall("".join(marks)) if "R" in found]
    extra = "".join(item for found in lists for item in CANDIDATE.findall(found) if "R" not in item)
    return False if "X" in extra else None if extra else True


def _grade(reference: Reference, others: list[Reference], terms: Terms) -> bool | None:
    context = reference.context
    side = yes_or_no(reference.terms, context.language)
    if side is not None:
        stated = _yes_or_no(terms, context)
        plain = not reference.is_statement or len(keys(terms) - context.asked) <= 1
        if stated is not None and (plain or stated != side):
            return stated == side
        if len(keys(reference.terms)) <= 1:
            return False if declines(terms) else None

    for span in () if reference.is_statement else conclusions(terms):
        verdict = _verdict(reference, others, terms[span])
        if verdict and ">" in kinds(terms[span.stop :]):  # it may take that back
            return _verdict(reference, others, terms[span.start :]) is not False
        named = any(reference.places(terms[span]))
        if verdict or (verdict is False and (named or _is_short(reference, terms[span]))):
            return verdict
    return _verdict(reference, others, terms)


def _verdict(reference: Reference, others: list[Reference], terms: Terms) -> bool | None:
    row = marked(reference, others, terms)
    return decide(reference, terms, row) if isinstance(row, str) else row


def _yes_or_no(terms: Terms, context: Context) -> bool | None:
    """By a bare yes or no, or by a reply that only restates the question, or negates it."""
    for part in (*(terms[span] for span in conclusions(terms)), terms):
        if (stated := yes_or_no(part, context.language)) is not None:
            return stated
    first = terms[next(iter(spans(kinds(terms))), slice(0))]
    restates = keys(first) <= context.asked and len(keys(first)) >= max(1, len(context.asked) / 3)
    if restates and not declines(first) and "!" not in kinds(context.question):
        return "!" not in kinds(first)
    return None


def _is_short(reference: Reference, conclusion: Terms) -> bool:
    """Whether it is an answer itself, unlike "the answer is in the second document"."""
    context = reference.context
    novel = [
        at for at, t in enumerate(conclusion) if t.kind in CONTENT and t.key not in context.asked
    ]
    fits = any(context.shape(conclusion, at) in reference.shapes for at in novel)
    if reference.shapes == {Kind.WORD}:
        fits = bool(novel) and not re.search("[S<]", kinds(conclusion))
    return fits and len(novel) <= len(reference.novel) + 2
