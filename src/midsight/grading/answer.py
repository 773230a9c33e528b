"""The default metric: does a reply give the reference as its answer, or only mention it?

A reply becomes a row with one character for each term, which the rules read as a pattern. Marks
and words of logic keep their `Kind`. Terms of content become:

    R  the reference       X  a rival from the documents or the question   q  the question's word
    ?  perhaps denied      x  another term of the reference's sort         w  any other word
"""

import re
from collections.abc import Iterable

from midsight.core.types import Example
from midsight.grading.overlap import opposes, overlap
from midsight.grading.reference import Reference
from midsight.grading.rivals import CANDIDATE, CLAUSE, weigh
from midsight.grading.setting import NAME, Setting, setting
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
from midsight.text.languages import Kind
from midsight.text.quantities import holds_number
from midsight.text.reading import kinds

_ITEM = r"[fq]{0,2}[RXx]++(?:f[RXx]++)?+q*+(?:S|\([^()]{0,12}\))?"
_LIST = re.compile(rf"(?<![RXx])\|?{_ITEM}(?:(?:,?[|&]|[,;]|\.+\*){_ITEM})+")


def gives_answer(reply: str, example: Example) -> bool | None:
    """Whether `reply` gives any of the example's answers. None where the rules cannot tell."""
    place = setting(example)
    references = [Reference(answer, place) for answer in example.answers]
    cited = any(re.search(r"S\(?n", kinds(reference.terms)) for reference in references)
    terms = said(reply, place.language, cited)
    return _any(_grade(reference, references, terms) for reference in references)


def gives_every_answer(reply: str, example: Example) -> bool | None:
    """For a list: every answer is named, none is denied, and no rival is listed among them."""
    place = setting(example)
    references = [Reference(answer, place) for answer in example.answers]
    terms = said(reply, place.language)
    found = {_in_list(reference, references, terms) for reference in references}
    return False if False in found else None if None in found else True


def gives_number(reply: str, example: Example) -> bool | None:
    """For a result that was worked out, which may be rounded or negated by brackets."""
    place = setting(example)
    terms = said(reply, place.language, citations=True)
    exact = any(any(Reference(answer, place).places(terms)) for answer in example.answers)
    return holds_number(reply, example.answers) and (
        gives_answer(reply, example) if exact else True
    )


def _in_list(reference: Reference, references: list[Reference], terms: Terms) -> bool | None:
    row = _marked(reference, [], terms)
    if not isinstance(row, str) or "R" not in row:
        return _decide(reference, terms, row) if isinstance(row, str) else row
    marks = list(row)
    for span in (span for other in references for span in other.places(terms)):
        marks[span] = "R" * (span.stop - span.start)
    lists = [found for found in _LIST.findall("".join(marks)) if "R" in found]
    extra = "".join(item for found in lists for item in CANDIDATE.findall(found) if "R" not in item)
    return False if "X" in extra else None if extra else True


def _any(found: Iterable[bool | None]) -> bool | None:
    seen = set(found)
    return True if True in seen else None if None in seen else False


def _grade(reference: Reference, others: list[Reference], terms: Terms) -> bool | None:
    place = reference.setting
    side = yes_or_no(reference.terms, place.language)
    if side is not None:
        stated = _yes_or_no(terms, place)
        plain = not reference.is_statement or len(keys(terms) - place.asked) <= 1
        if stated is not None and (plain or stated != side):
            return stated == side
        if len(keys(reference.terms)) <= 1:
            return False if declines(terms) else None

    for span in () if reference.is_statement else conclusions(terms):
        row = _marked(reference, others, terms[span])
        if isinstance(row, str) and (verdict := _decide(reference, terms[span], row)) is not None:
            return verdict
        if row is False and _is_short(reference, terms[span]):
            return False
    row = _marked(reference, others, terms)
    if not isinstance(row, str):
        return row
    return _decide(reference, terms, row)


def _yes_or_no(terms: Terms, place: Setting) -> bool | None:
    """By a bare yes or no, or by a reply that only restates the question, or negates it."""
    for part in (*(terms[span] for span in conclusions(terms)), terms):
        if (stated := yes_or_no(part, place.language)) is not None:
            return stated
    first = terms[next(iter(spans(kinds(terms))), slice(0))]
    restates = keys(first) <= place.asked and len(keys(first)) >= max(1, len(place.asked) / 3)
    if restates and not declines(first) and "!" not in kinds(place.question):
        return "!" not in kinds(first)
    return None


def _is_short(reference: Reference, conclusion: Terms) -> bool:
    """Whether it is an answer itself, unlike "the answer is in the second document"."""
    place = reference.setting
    novel = [
        at for at, t in enumerate(conclusion) if t.kind in CONTENT and t.key not in place.asked
    ]
    fits = any(place.shape(conclusion, at) in reference.shapes for at in novel)
    if reference.shapes == {Kind.WORD}:
        fits = bool(novel) and not re.search("[S<]", kinds(conclusion))
    return fits and len(novel) <= len(reference.novel) + 2


def _marked(reference: Reference, others: list[Reference], terms: Terms) -> str | bool | None:
    """The row of a reply that names the reference. For any other reply, its grade."""
    place = reference.setting
    mentions = list(reference.places(terms))
    own = [span for span in mentions if not reference.is_other_name(terms, span)]
    if any(term.kind is Kind.NUMBER and term.key not in place.asked for term in terms):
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
        if term.key in place.asked or term.key in right:
            return "q"
        shape = place.shape(terms, at)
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
    return _without_denied(row, "!" in kinds(place.question))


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


def _decide(reference: Reference, terms: Terms, row: str) -> bool | None:
    if "R" not in row:
        return None if "?" in row and not declines(terms) else False

    # A list of candidates picks none of them.
    listed: list[bool | None] = []
    if len(reference.needed) == 1 and not reference.shapes & {NAME, Kind.WORD}:
        for found in re.finditer("[RXx]{2,}", row):
            if (
                "R" in found[0]
                and found[0].strip("R")
                and len(set(kinds(terms[slice(*found.span())]))) == 1
            ):
                listed.append(False if len(found[0]) > 2 else None)  # two may be a range
                row = row[: found.start()] + "w" * len(found[0]) + row[found.end() :]
    for found in _LIST.finditer(row):
        if "R" in found[0] and (verdict := _of_list(reference, found[0])) is not True:
            listed.append(verdict)
            row = row[: found.start()] + re.sub("[RXx]", "w", found[0]) + row[found.end() :]
    if "R" not in row:
        return _any(listed)
    if reference.options:  # "A is older than B" picks A
        row = re.sub(r"(?<=R)([Rfqw]*)(X+)|(?<=X)([Xfqw]*)(R+)", _first_option, row)
        if "R" not in row:
            return False
    if not re.search("[Xx]", row):
        return True

    return weigh(reference, terms, row)


def _first_option(match: re.Match[str]) -> str:
    return (match[1] or match[3] or "") + "w" * len(match[2] or match[4])


def _of_list(reference: Reference, found: str) -> bool | None:
    """True where the others may only qualify the reference, as in "Paris, France"."""
    rivals = [item for item in CANDIDATE.findall(found) if "R" not in item]
    if not rivals or reference.is_statement:
        return True
    names = reference.shapes == {NAME}
    if names and set(found) <= set("RXxqf,S()w") and not reference.stand_ins and len(rivals) < 3:
        return True
    if names and "|" not in found and len(rivals) == 1 and "X" in found:
        return None  # the question may have two answers
    if "X" in found or ("|" in found and not (names and reference.setting.documents)):
        return False
    if names and "|" not in found and reference.homes:
        return True  # the gold names them all
    return False if len(rivals) > 2 else None
