"""Which documents give an example's answer away?"""

from collections.abc import Sequence

from midsight.core.types import Document, Example
from midsight.text.lexical import terms
from midsight.text.matching import holds_answer, words

VERBATIM = 2.0
SUPPORTED = 0.5
"""A document supports a sentence when it has this share of the words that the sentence adds."""

_YES_OR_NO = frozenset(words("yes no true false ja nein oui non sí sim não 是 否"))
FILLERS = frozenset(
    words(
        "a about also an and answer are as at be been by can did do does for from had has have he "
        "her his in is it its no of on or s she that the their there they this to was were which "
        "who will with yes"
    )
)


def traceable(example: Example) -> bool:
    """Whether holding the answer's words says anything about a document.

    It does not for yes or no, for a computed number, or for a choice that the question offers.
    """
    if example.match not in ("", "all") or not example.answers:
        return False
    if any(" ".join(words(answer)) in _YES_OR_NO for answer in example.answers):
        return False
    return not (" or " in example.question and holds_answer(example.question, example.answers))


class Support:
    """How far a document holds the answers: `VERBATIM`, or a share of a sentence's words."""

    def __init__(self, question: str, answers: Sequence[str], *, every: bool = False) -> None:
        self._answers, self._every = answers, every
        given = FILLERS.union(terms(question))
        sentences = [] if every else filter(_is_sentence, answers)
        self._claims = [claim for answer in sentences if (claim := set(terms(answer)) - given)]

    def __call__(self, document: Document) -> float:
        groups = [[answer] for answer in self._answers] if self._every else [self._answers]
        if all(holds_answer(document.content, group) for group in groups):
            return VERBATIM
        found = set(terms(document.content)) if self._claims else set()
        return max((len(claim & found) / len(claim) for claim in self._claims), default=0.0)


def find_gold(example: Example) -> tuple[int, ...]:
    """The first document that holds the answer best; where all answers are needed, one for each."""
    groups = [(a,) for a in example.answers] if example.match == "all" else [example.answers]
    gold = set()
    for answers in groups:
        strengths = list(map(Support(example.question, answers), example.documents))
        if max(strengths, default=0) < SUPPORTED:
            return ()
        gold.add(strengths.index(max(strengths)))
    return tuple(sorted(gold))


def supported(example: Example, gold: Sequence[Document]) -> bool:
    """Whether `gold`, taken together, holds the answer."""
    together = Document("\n".join(document.content for document in gold))
    return _support(example)(together) >= SUPPORTED


def mislabelled(example: Example, gold: Sequence[Document]) -> bool:
    """Whether the gold lacks an answer that a distractor states."""
    if not traceable(example) or supported(example, gold):
        return False
    return VERBATIM in map(_support(example), example.documents)


def _support(example: Example) -> Support:
    return Support(example.question, example.answers, every=example.match == "all")


class Leaks:
    """Whether a distractor would do in place of the gold, which would flatten the curve."""

    def __init__(self, example: Example, gold: Sequence[Document]) -> None:
        self._copies = {" ".join(document.text.split()) for document in gold}
        self._support = None
        if gold and traceable(example):
            self._support = _support(example)
            # Against a paraphrase, a distractor leaks when it comes close to the gold.
            self._level = max(SUPPORTED, 0.9 * min(1.0, max(map(self._support, gold))))

    def __call__(self, document: Document) -> bool:
        if " ".join(document.text.split()) in self._copies:
            return True
        return self._support is not None and self._support(document) >= self._level


def _is_sentence(answer: str) -> bool:
    return len(words(answer)) >= (3 if answer.endswith((".", "。", "!")) else 6)
