"""How a model is asked to write a question, and what makes that question worth keeping."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from random import Random
from typing import NamedTuple

from midsight.core.prompt import Message
from midsight.core.types import Document, Example
from midsight.data.evidence import FILLERS, Leaks, traceable
from midsight.data.mining import MAX_POOL
from midsight.text.chunking import sentences
from midsight.text.languages import Kind, function_words, language_of
from midsight.text.lexical import Index, terms
from midsight.text.matching import holds_answer, words
from midsight.text.reading import read

# One job to a call, and no examples: a small model does half of two jobs, and copies examples.
WRITE = """Text on {topic}: {sentence}

Write one short quiz question about this text that starts with {openings}. \
Do not give the answer."""
_NOT_ENGLISH = " Write in the language of the text, with its words for that start."
ANSWER = """Answer the question from the text, in a few of the text's own words.

Text: {}

Question: {}"""

MAX_ANSWER_WORDS = 5
_VALUES = (Kind.NUMBER, Kind.ORDINAL, Kind.DATE, Kind.TIME, Kind.CODE)
_MIN_FACT_WORDS = 6
_MAX_FACT_CHARACTERS = 300
_QUESTION = re.compile(r"([^\n]*?[?？؟])")
_LABEL = re.compile(r"\A.*\b(?:question|answer)\**:", re.IGNORECASE)
_DRESS = "*\"“”'\t\r .。,;:()"
_HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
_OPENINGS = (
    (Kind.TIME, "What time"),
    (Kind.DATE, "When"),
    (Kind.NUMBER, "How many, How much or How long"),
)
_COUNTED = re.compile(r"\bhow many (\w+)", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*•]|\d+\.) ")
_TABLE = re.compile(r"(\|.*)\n[-|: ]+\n")
# A question that points at its source, or at something that it does not name.
_POINTS = re.compile(
    r"\b(?:(?:the|this) (?:given |provided )?(?:text|passage|fact|sentence|context|excerpt|table)"
    r"|(?:mentioned|described|listed|stated|shown) (?:here|above|below|in)|this|these)\b"
    r"|\b(?:mentioned|above)\?|^(?:\w+ ){1,3}(?:he|she|they)\b",
    re.IGNORECASE,
)


class Fact(NamedTuple):
    """A sentence to ask about."""

    chunk: Document
    topic: str
    sentence: str


def facts(chunks: Sequence[Document], seed: int) -> Iterator[Fact]:
    """Every sentence once: one from each chunk in a seeded order, then a second, and so on."""
    rng = Random(seed)
    later: list[tuple[int, Fact]] = []
    for chunk in rng.sample(chunks, len(chunks)):
        own = list(_facts(chunk))
        rng.shuffle(own)
        own.sort(key=lambda fact: _kinds(fact.sentence).isdisjoint(_VALUES))  # values ask best
        yield from own[:1]
        later += enumerate(own[1:])
    yield from (fact for _, fact in sorted(later, key=lambda pair: pair[0]))


def _facts(chunk: Document) -> Iterator[Fact]:
    topic = re.sub(r"[-_/]+", " ", chunk.title)
    for sentence in sentences(chunk.text):
        if heading := _HEADING.match(sentence):
            topic, sentence = heading[1], sentence[heading.end() :]
        parts = [sentence] if len(sentence) <= _MAX_FACT_CHARACTERS else sentence.split("\n")
        if table := _TABLE.match(sentence):  # a row says nothing without the header
            header = table[1].strip("|").split("|")
            rows = (row.strip("|").split("|") for row in sentence[table.end() :].split("\n"))
            parts = [
                "; ".join(f"{a.strip()}: {b.strip()}" for a, b in zip(header, row, strict=False))
                for row in rows
            ]
        for part in (_BULLET.sub("", part) for part in parts):
            if len(words(part)) >= _MIN_FACT_WORDS and not part.endswith("?"):
                yield Fact(chunk, topic, " ".join(part.split()))


def to_write(fact: Fact) -> Message:
    """The texts are quoted as JSON, so that they cannot pass for the instruction."""
    kinds = _kinds(fact.sentence)
    openings = next((how for kind, how in _OPENINGS if kind in kinds), "Where, Who or Which")
    quoted = {"topic": _quoted(fact.topic), "sentence": _quoted(fact.sentence)}
    english = "the" in words(fact.chunk.text)
    return Message(WRITE.format(openings=openings, **quoted) + _NOT_ENGLISH * (not english))


def to_answer(fact: Fact, question: str) -> Message:
    return Message(ANSWER.format(_quoted(fact.chunk.text), _quoted(question)))


def question_in(reply: str) -> str:
    """The first question of a reply, or nothing."""
    found = next(filter(None, map(_QUESTION.match, reply.split("\n"))), None)
    return _LABEL.sub("", found[0]).strip(_DRESS).replace(" in the text?", "?") if found else ""


def answer_in(reply: str, fact: Fact, question: str) -> str:
    """A short reply as it is. Of a sentence, the number or name that it takes from the fact."""
    said = _LABEL.sub("", reply.strip().partition("\n")[0]).strip(_DRESS)
    if len(said.split()) <= MAX_ANSWER_WORDS and holds_answer(fact.sentence, [said]):
        return said
    language, parts = language_of(fact.sentence), fact.sentence.split()
    new = set(words(said)) - set(words(question)) - function_words(language)
    taken = [at for at, part in enumerate(parts) if new.intersection(words(part))]
    values = [
        at
        for at in taken
        if any(t.kind in _VALUES or (at and t.capital) for t in read(parts[at], language))
    ]
    if not values:
        return said
    last = values[-1]
    unit = last + 1 in taken and parts[last][-1].isalnum() and not parts[last][0].isupper()
    unit &= not _COUNTED.search(question)  # which names the unit itself
    span = " ".join(parts[values[0] : last + 1 + unit]).strip(_DRESS)
    return span if holds_answer(said, [span]) else said


def question_flaw(fact: Fact, question: str) -> str:
    """Why the question is not worth asking, or nothing."""
    if not question:
        return "the reply held no question"
    # Its subject is named if two of its words are the chunk's, however they end.
    asked, given = (
        {term[:5] for term in terms(text) if term not in FILLERS}
        for text in (question, fact.chunk.text)
    )
    if _POINTS.search(question) or len(asked & given) < 2:
        return "the question cannot be understood alone"
    return ""


def answer_flaw(fact: Fact, question: str, answer: str) -> str:
    """Why the question is not worth keeping with this answer, or nothing."""
    if len(answer.split()) > MAX_ANSWER_WORDS or len(words(answer)) > 3 * MAX_ANSWER_WORDS:
        return "the answer is not short"
    if not (holds_answer(fact.sentence, [answer]) and holds_answer(fact.chunk.text, [answer])):
        return "the answer does not stand in the sentence that was asked about"
    if set(words(answer)) - FILLERS <= set(words(question)):
        return "the answer stands in the question"
    if counted := _COUNTED.search(question):
        found, first = words(fact.sentence), words(answer)[0]
        after = (
            word
            for at, at_word in enumerate(found)
            if at_word == first
            for word in found[at : at + 4]
        )
        if counted[1].casefold()[:3] not in {word[:3] for word in after}:
            return "the answer does not count what the question asks for"
    return "" if traceable(Example(question, (), (answer,))) else "the answer is yes or no"


class Retriever:
    """BM25 over the chunks, or over a sample of a large corpus."""

    def __init__(self, chunks: Sequence[Document], seed: int) -> None:
        self.chunks = Random(seed).sample(chunks, MAX_POOL) if len(chunks) > MAX_POOL else chunks

    @cached_property
    def _index(self) -> Index:
        return Index([chunk.content for chunk in self.chunks])

    def example(self, gold: Document, question: str, answer: str, size: int) -> Example | None:
        """The gold and the nearest chunks without the answer, the nearest first.

        A gold that is further away than all of them comes last. None if there are too few.
        """
        found = self._nearest(gold, Example(question, (), (answer,)), size)
        if gold not in found:
            found[size - 1 :] = [gold]
        if len(found) < size:
            return None
        return Example(question, tuple(found), (answer,), (found.index(gold),))

    def missed(self, example: Example) -> bool:
        """Whether the gold of one of its examples stands last only because it was too far away."""
        gold, size = example.documents[example.gold[0]], len(example.documents)
        return example.gold[0] == size - 1 and gold not in self._nearest(gold, example, size)

    def _nearest(self, gold: Document, asked: Example, size: int) -> list[Document]:
        leaks = Leaks(asked, [gold])
        ranked = self._index.nearest(asked.question, 500 + 20 * size)
        chunks = (self.chunks[index] for index in ranked)
        return list(islice((chunk for chunk in chunks if chunk is gold or not leaks(chunk)), size))


def _kinds(text: str) -> set[Kind]:
    return {term.kind for term in read(text, language_of(text))}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
