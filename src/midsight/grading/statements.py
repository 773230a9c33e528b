"""The part of a reply that answers: without citations, and only its conclusion if it marks one."""

import re
from collections.abc import Iterator, Sequence

from midsight.text.languages import ENGLISH, Kind, Language
from midsight.text.reading import Term, kinds, read

Terms = Sequence[Term]
CONTENT = frozenset({Kind.WORD, Kind.CODE, Kind.NUMBER, Kind.ORDINAL, Kind.DATE, Kind.TIME})

# These patterns read a row of kinds: see `Kind`.
_NUMBERS = r"(?:n|\(n(?:,n){0,50}\))"
_CITATION = re.compile(
    r"S?\(S:?n(?:[,&]S?n){0,50}\)"  # (Source: 3)
    rf"|S(?:!\.)?{_NUMBERS}(?:(?:,{_NUMBERS}){{0,50}},?[&|]{_NUMBERS})?"  # Documents 1, 2 and 3
    r"|o(?:[,&]f?o){0,9}w?S"  # the third search result
)
_CUE = re.compile(r"A(?:f{0,4}(?::[.*]{0,3}|(?=[wcnodt!|(]))|\.(?=[wcnodt]))")
_BRACKETED = re.compile(r"[\[【]\^?\d{1,3}(?:[,;–-] ?\d{1,3}){0,50}[\]】]")
_SET_APART = re.compile(r"<answer>|\\boxed\{(?:\\text\{)?")
# A model that has answered may go on to write the next question of a quiz.
_NEXT_QUESTION = re.compile(r"(?<=\S)\s{0,9}\n(?:Question|Q):")


def said(reply: str, language: Language, citations: bool = False) -> list[Term]:
    """The terms of a reply. Unless `citations` are wanted, each becomes a bare SOURCE."""
    text = _SET_APART.sub("\nAnswer: ", reply).replace("</answer>", "\n")
    answered, *_ = _NEXT_QUESTION.split(text, maxsplit=1)
    text = answered if "Answer:" in answered or len(answered) < len(text) / 2 else text
    if citations:
        return list(read(text, language))
    terms = list(read(_BRACKETED.sub(" (source 0) ", text), language))
    for match in reversed(list(_CITATION.finditer(kinds(terms)))):
        terms[match.start() : match.end()] = [Term(Kind.SOURCE, "", "")]
    for match in reversed(list(re.finditer(r"(?<=S\()w:", kinds(terms)))):  # [1](Title: ...)
        del terms[match.start() : match.end()]
    return terms


def conclusions(terms: Terms) -> Iterator[slice]:
    """What follows each "the answer is" to the end of its sentence, the last one first."""
    row = kinds(terms)
    for cue in reversed(list(_CUE.finditer(row))):
        # "I cannot answer" concludes nothing.
        if not re.search(r"![fw]{0,3}$", row[max(0, cue.start() - 4) : cue.start()]):
            listed = re.compile(r"[^.]*(?:\.+\*[^.]*)*").match(row, cue.end())
            assert listed
            yield slice(*listed.span())


def spans(row: str, ends: str = ".") -> list[slice]:
    """The stretches of `row` between the kinds in `ends`."""
    return [slice(*match.span()) for match in re.finditer(f"[^{re.escape(ends)}]+", row)]


def content(terms: Terms) -> list[Term]:
    return [term for term in terms if term.kind in CONTENT]


def keys(terms: Terms) -> set[str]:
    return {term.key for term in content(terms)}


def negated(terms: Terms) -> set[str]:
    """The first term of content after each negator, within its clause."""
    return {terms[match.end() - 1].key for match in re.finditer(r"!f*[wcnodt]", kinds(terms))}


def declines(terms: Terms) -> bool:
    """Whether a reply ends by saying that it, or the documents, cannot tell."""
    row = kinds(terms)
    last = next((span for span in reversed(spans(row)) if content(terms[span])), slice(0, None))
    sentence = terms[last]
    for span in spans(row[last], ",;:>"):
        clause = kinds(sentence[span])
        about_itself = {"i", "information", "idea"} & {term.text for term in sentence[span]}
        # "If I am not mistaken" is an aside, and no refusal.
        if "!" in clause.partition("<")[0] and (about_itself or re.search("[SA]", clause)):
            return True
    return False


def yes_or_no(terms: Terms, language: Language) -> bool | None:
    """What the clauses that are a bare yes or no say, if they agree."""
    sides = {
        word: side
        for each in (ENGLISH, language)
        for side, listed in ((True, each.yes), (False, each.no))
        for word in ("".join(t.text for t in read(w, language)) for w in listed.split())
    }
    parts = [terms[span] for span in spans(kinds(terms), ".,:;()><*")]
    parts += [terms[span][:1] for span in conclusions(terms) if len(terms[span]) == 1]
    found = {sides.get("".join(term.text for term in part)) for part in parts} - {None}
    if not found and len(terms) > 1 and sides.get(terms[0].text) and terms[1].kind is Kind.FUNCTION:
        return True  # "Yes it is". "No one knows" is no such case.
    return found.pop() if len(found) == 1 else None
