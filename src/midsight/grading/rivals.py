"""A reply names the reference and other candidates too: which does it give as its answer?

The rules read the row that `marking.py` describes. A reply that goes through the documents in turn
is never graded by the candidate that comes first, or its grade would follow the gold's slot.
"""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from midsight.grading.context import NAME
from midsight.grading.marking import CLAUSE
from midsight.grading.reference import Reference
from midsight.grading.statements import Terms, declines, keys, spans
from midsight.text.languages import Kind
from midsight.text.reading import kinds

_ITEM = r"[fq]{0,2}[RXx]++(?:f[RXx]++)?+q*+(?:S|\([^()]{0,12}\))?"
# After a comma, a word of the question and a function word open a clause: ", closed in 1987".
LIST = re.compile(rf"(?<![RXx])\|?{_ITEM}(?:(?:,?[|&]|[,;](?!qf)|\.+\*){_ITEM})+")
CANDIDATE = re.compile(r"[RXx]++(?:f[RXx]++)?+")
_UNDONE = re.compile(r"![fw]{0,3}<?[fq]++\.*$")
_SIMILAR = 0.6


def any_of(found: Iterable[bool | None]) -> bool | None:
    seen = set(found)
    return True if True in seen else None if None in seen else False


def decide(reference: Reference, terms: Terms, row: str) -> bool | None:
    """Whether a marked reply gives the reference as its answer."""
    if "R" not in row:
        return None if "?" in row and not declines(terms) else False
    # It names the reference, and then says that the question itself cannot be answered.
    if (undone := _UNDONE.search(row)) and ("<" in undone[0] or declines(terms)):
        asked = reference.context.asked
        if len(keys(terms[undone.start() :]) & asked) > len(asked) / 2:
            return None

    # A list of candidates picks none of them.
    listed: list[bool | None] = []
    if len(reference.needed) == 1 and not reference.shapes & {NAME, Kind.WORD}:
        for found in re.finditer("[RXx]{2,}", row):
            alike = len(set(kinds(terms[found.start() : found.end()]))) == 1
            if alike and "R" in found[0] and found[0].strip("R"):
                listed.append(False if len(found[0]) > 2 else None)  # two may be a range
                row = row[: found.start()] + "w" * len(found[0]) + row[found.end() :]
    for found in LIST.finditer(row):
        if "R" in found[0] and (verdict := _of_list(reference, found[0])) is not True:
            listed.append(verdict)
            row = row[: found.start()] + re.sub("[RXx]", "w", found[0]) + row[found.end() :]
    if "R" not in row:
        return any_of(listed)
    if reference.options:  # "A is older than B" picks A
        row = re.sub(r"(?<=R)([Rfqw]*)(X+)|(?<=X)([Xfqw]*)(R+)", _first_option, row)
        if "R" not in row:
            return False
    if not re.search("[Xx]", row):
        return True

    return _weigh(reference, terms, row)


def _first_option(match: re.Match[str]) -> str:
    return (match[1] or match[3] or "") + "w" * len(match[2] or match[4])


def _of_list(reference: Reference, found: str) -> bool | None:
    """True where the others may only qualify the reference, as in "Paris, France"."""
    rivals = [item for item in CANDIDATE.findall(found) if "R" not in item]
    if not rivals or reference.is_statement:
        return True
    names = reference.shapes == {NAME}
    if names and set(found) <= set("RXxqf,S()w") and not reference.stand_ins and len(rivals) < 2:
        return True
    if names and "|" not in found and len(rivals) == 1 and "X" in found:
        return None  # the question may have two answers
    if "X" in found or ("|" in found and not (names and reference.context.documents)):
        return False
    if names and "|" not in found and reference.homes:
        return True  # the gold names them all
    return False if len(rivals) > 2 else None


def _weigh(reference: Reference, terms: Terms, row: str) -> bool | None:
    sentences, clauses = (
        [span for span in spans(row, ends) if CANDIDATE.search(row, span.start, span.stop)]
        for ends in (".", CLAUSE.replace(":", "&"))
    )
    ours = [span for span in clauses if "R" in row[span]]
    echoes = [
        span for span in clauses if span not in ours and _is_echo(terms[span], terms[ours[0]])
    ]
    last = clauses[-1]

    # It ends on one candidate, and on nothing that belongs to another document.
    foreign = any(
        reference.is_foreign(t)
        for t, mark in zip(terms[last], row[last], strict=True)
        if mark == "w"
    )
    picks = len(CANDIDATE.findall(row[last])) == 1 and not foreign and last not in echoes
    picks = picks and "S" not in row[last] and bool(re.search("[RX]q?$", row[last]))
    led = ">" in row[clauses[-2].stop : last.start] if len(clauses) > 1 else False
    if led and (drawn := _bare(row[last])) is not None:
        return drawn
    if picks and echoes and last != ours[0]:
        return "R" in row[last]
    if len(echoes) > 1 and len(ours) == 1:
        return False if declines(terms) else None  # it goes through them, and concludes nothing

    bare = [_bare(row[span]) for span in sentences]
    if False in bare:
        strong = "X" in row[sentences[bare.index(False)]]
        if True not in bare:
            return False if strong and False in (bare[0], bare[-1]) else None
        return False if None not in bare and len(bare) > 2 and strong else None
    if True in bare:
        return True

    def topic(span: slice) -> int:
        return len(keys(terms[span]) & reference.context.asked)

    best = max(ours, key=topic)
    direct = bool(_bare(row[best]))
    if reference.options:
        return True if direct and best == clauses[0] and not echoes else None
    if picks and "R" not in row[last] and not direct and topic(best) <= topic(last):
        return False if led else None
    if "X" in row[clauses[0]] and _bare(row[clauses[0]]) is False and not direct:
        return None
    for span in clauses:
        answers = _bare(row[span]) is False and topic(span) > topic(best)
        if answers and not (direct and best.start < span.start):
            return None
    return True


def _bare(row: str) -> bool | None:
    """Whether the one candidate of a stretch that says nothing else is the reference."""
    found = CANDIDATE.findall(row)
    return "R" in found[0] if len(found) == 1 and "w" not in row else None


def _is_echo(a: Terms, b: Terms) -> bool:
    """Whether two clauses have one form, as quotations of like documents do."""

    def form(terms: Terms) -> list[str]:
        return [t.key if t.kind in (Kind.WORD, Kind.FUNCTION) else t.kind for t in terms[:40]]

    return min(len(a), len(b)) > 1 and SequenceMatcher(None, form(a), form(b)).ratio() >= _SIMILAR
