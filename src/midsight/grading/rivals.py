"""A reply names the reference and other candidates too: which does it give as its answer?

The rules read the row that `answer.py` describes. A reply that goes through the documents in turn
is never graded by the candidate that comes first, or its grade would follow the gold's slot.
"""

import re
from difflib import SequenceMatcher

from midsight.grading.reference import Reference
from midsight.grading.statements import Terms, declines, keys, spans
from midsight.text.languages import Kind

CLAUSE = ".,:;()<>"
CANDIDATE = re.compile(r"[RXx]++(?:f[RXx]++)?+")
_SIMILAR = 0.6


def weigh(reference: Reference, terms: Terms, row: str) -> bool | None:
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
        return len(keys(terms[span]) & reference.setting.asked)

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
