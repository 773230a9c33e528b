"""Mark where a reply names the reference, and where it names rivals.

A reply becomes a row with one character for each term, which the rules read as a pattern. Marks
and words of logic keep their `Kind`. Terms of content become:

    R  the reference       X  a rival from the documents or the question   q  the question's word
    ?  perhaps denied      x  another term of the reference's sort         w  any other word
"""

import re

from midsight.grading.context import NAME
from midsight.grading.overlap import opposes, overlap
from midsight.grading.reference import Reference
from midsight.grading.statements import CONTENT, Terms, keys, spans
from midsight.text.languages import Kind
from midsight.text.reading import kinds

CLAUSE = ".,:;()<>"
_OPEN = re.compile(r"\b(?:whether|if|except|other than|apart from|(?:any|every)\w+ but)\b")


def marked(reference: Reference, others: list[Reference], terms: Terms) -> str | bool | None:
    """The row of a reply that names the reference. For any other reply, its grade."""
    context = reference.context
    mentions = list(reference.places(terms))
    own = [span for span in mentions if not reference.is_other_name(terms, span)]
    if any(term.kind is Kind.NUMBER and term.key not in context.asked for term in terms):
        own = [span for span in own if not (terms[span.start].values and kinds(terms[span]) == "f")]
    named = {at for span in own for at in range(span.start, span.stop)}
    if not named:
        found = False if mentions else overlap(reference, terms)
        if not isinstance(found, list):
            return found
        named = set(found)
    if reference.is_statement:
        held = [s for s in spans(kinds(terms)) if s.stop > min(named) and s.start <= max(named)]
        stretch = terms[held[0].start : held[-1].stop]
        if (opposed := opposes(reference, stretch)) is not False:
            return None if opposed is None else False
    right = set().union(*(other.keys for other in others))

    def mark(at: int) -> str:
        term = terms[at]
        if at in named:
            return "R"
        if term.kind not in CONTENT:
            return term.kind
        if term.key in reference.options:
            return "X"
        if term.key in context.asked or term.key in right:
            return "q"
        shape = context.shape(terms, at)
        if shape == Kind.WORD or (shape == NAME and reference.shapes == {Kind.WORD}):
            return "X" if term.key in reference.stand_ins else "w"
        if shape not in reference.shapes:
            return "w"
        return "X" if reference.is_foreign(term) or term.key in reference.stand_ins else "x"

    row = "".join(map(mark, range(len(terms))))
    if reference.is_statement:
        return row
    if reference.shapes == {Kind.WORD}:  # any word is a rival if it is offered as one
        row = re.sub(r"(?<=R\|)w(?![wq])|(?<![wq])w(?=\|R)", "x", row)
    if re.search("!w?<[fq]*R", row):  # "I cannot confirm that it is"
        row = re.sub(r"(!w?<[fq]*)(R+)", lambda found: found[1] + "?" * len(found[2]), row)
    return _without_denied(row, "!" in kinds(context.question))


def in_doubt(reference: Reference, terms: Terms) -> bool:
    """Whether the reply names the reference, but nowhere plainly asserts it."""
    row, context = kinds(terms), reference.context
    own = " ".join([context.example.question, *(term.text for term in reference.terms)]).lower()

    def doubted(place: slice) -> bool:
        start = max(row.rfind(end, 0, place.start) for end in ".,;)") + 1
        opener = _OPEN.search(" ".join(term.text for term in terms[start : place.start]))
        end = row.find(".", place.stop)
        asks = end >= 0 and terms[end].text == "?" and "." not in kinds(reference.terms)
        stray = reference.shapes == {Kind.NUMBER} and _is_stray(reference, terms, place)
        return asks or stray or bool(opener and opener[0] not in _OPEN.findall(own))

    return set(map(doubted, reference.places(terms))) == {True}


def _is_stray(reference: Reference, terms: Terms, place: slice) -> bool:
    """Whether a bare number is of something that neither the question nor the gold speaks of."""
    context, at = reference.context, place.start
    if place.stop - at > 1 or reference.specifics[0].units or context.example.match == "number":
        return False
    if "concentr-percent" in terms[at].units:
        gold = (term for number in reference.homes for term in context.documents[number])
        alike = any((t.key, t.units) == (terms[at].key, terms[at].units) for t in gold)
        return not (alike or re.search("(?i)%|per ?cent", context.example.question))
    near = terms[max(at - 2, 0) : at + 2]
    labelled = kinds(terms[max(at - 2, 0) : at]) != "Sw" and kinds(terms[at - 1 : at]) == "w"
    known = (keys(near) - reference.keys) & (context.asked | reference.at_home)
    return labelled and not (known or terms[at].units)  # "on page 12"


def _without_denied(row: str, question_negates: bool) -> str:
    """A negator denies the candidates after it in its clause, or else the one just before it."""
    marks = list(row)
    for clause in spans(row, CLAUSE):
        negator = row.find("!", clause.start, clause.stop)
        if negator < 0:
            continue
        after = [at for at in range(negator, clause.stop) if row[at] in "RXx"]
        before = re.search(r"[RXx]+[fq]{0,3}$", row[max(clause.start, negator - 20) : negator])
        if after:
            between = row[negator : after[0]]
            near = "w" not in between or "S" in row[clause.start : negator]
            if "&" in between or (question_negates and between.strip("!f")):
                continue
            for at in after:
                marks[at] = "w" if near or row[at] != "R" else "?"
        elif before and not question_negates:
            near = "w" not in row[negator : clause.stop]
            for at in range(negator - len(before[0]), negator):
                marks[at] = {"R": "w" if near else "?", "X": "w", "x": "w"}.get(row[at], row[at])
    return "".join(marks)
