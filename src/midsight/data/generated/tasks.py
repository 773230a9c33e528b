"""Seeded tasks that need no file: bios, kv, lists and comparisons.

Each question has a generator of its own, so the first n are the same however many are asked for.
Gold and distractors are drawn alike: only the question tells them apart.
"""

import uuid
from collections.abc import Callable, Sequence
from itertools import islice
from random import Random

from midsight.core.errors import InputError
from midsight.core.types import Dataset, Document, Example
from midsight.data.generated.people import FACTS, Person, biography, cast, coin

DEFAULT_QUESTIONS = 100
DEFAULT_DOCUMENTS = 10
MAX_DOCUMENTS = 2000

_MEMBER = ("{They} belongs to the {value} Society.", "{They} is a member of the {value} Society.")
_MEMBERS = (
    "Who are the members of the {value} Society?",
    "List everyone who belongs to the {value} Society.",
    "Which people are in the {value} Society?",
    "Name all members of the {value} Society.",
)
# A statement, its values, and what the people with the least and the greatest value are called.
_MEASURES = (
    ("{They} is {value} years old.", range(31, 90), "the youngest", "the oldest"),
    ("{They} is {value} centimetres tall.", range(150, 200), "the shortest", "the tallest"),
    (
        "{They} has visited {value} countries.",
        range(2, 60),
        "the one who has visited the fewest countries",
        "the one who has visited the most countries",
    ),
)
_AMONG = ("Consider {names}. {question}", "Compare {names}. {question}", "Of {names}: {question}")


def shuffled(
    rng: Random,
    question: str,
    documents: Sequence[Document],
    answers: Sequence[str],
    *,
    gold: int = 1,
    match: str = "",
) -> Example:
    """An example whose first `gold` documents are the gold, with all of them in random order."""
    order = rng.sample(range(len(documents)), len(documents))
    return Example(
        question,
        tuple(documents[index] for index in order),
        tuple(answers),
        tuple(place for place, index in enumerate(order) if index < gold),
        match=match,
    )


def _kv(rng: Random, size: int) -> Example:
    def draw() -> str:
        return str(uuid.UUID(int=rng.getrandbits(128), version=4))

    pairs = [Document(draw(), draw()) for _ in range(size)]
    return shuffled(rng, pairs[0].title, pairs, [pairs[0].text])


def _about(rng: Random, size: int, gold: int) -> Example:
    """One fact about each of `gold` people. Every distractor states that fact of someone else."""
    fact, answers = rng.choice(FACTS), _coins(rng, gold)
    wording = rng.choice(fact.questions) if gold == 1 else fact.plural
    people, documents = [], []
    for index, person in enumerate(islice(cast(rng), size)):
        value = answers[index] if index < gold else coin(rng, answers)
        people.append(person)
        documents.append(Document(biography(rng, person, {fact: value}, answers)))
    question = wording.format(who=_names(people[:gold]))
    return shuffled(rng, question, documents, answers, gold=gold, match="all" * (gold > 1))


def _list(rng: Random, size: int) -> Example:
    gold = _several(rng, size)
    if rng.random() < 0.5:
        return _about(rng, size, gold)
    society, *rivals = _coins(rng, 1 + min(8, -(-size // gold)))
    people, documents = list(islice(cast(rng), size)), []
    for index, person in enumerate(people):
        member = person.says(rng.choice(_MEMBER), society if index < gold else rng.choice(rivals))
        documents.append(Document(biography(rng, person, {}, [society], [member])))
    question = rng.choice(_MEMBERS).format(value=society)
    answers = [person.name for person in people[:gold]]
    return shuffled(rng, question, documents, answers, gold=gold, match="all")


def _comparison(rng: Random, size: int) -> Example:
    """Asks for a fact about the winner, not for a name, which restating the question would give."""
    gold, fact, answer = _several(rng, size), rng.choice(FACTS), coin(rng)
    statement, span, least, most = rng.choice(_MEASURES)
    measures = rng.sample(span, gold) + rng.choices(span, k=size - gold)
    pick, who = rng.choice([(min, least), (max, most)])
    winner = measures.index(pick(measures[:gold]))
    people, documents = list(islice(cast(rng), size)), []
    for index, person in enumerate(people):
        given = {fact: answer if index == winner else coin(rng, [answer])}
        extra = [person.says(statement, measures[index])]
        documents.append(Document(biography(rng, person, given, [answer], extra)))
    asked = rng.choice(fact.questions).format(who=who)
    question = rng.choice(_AMONG).format(names=_names(people[:gold]), question=asked)
    return shuffled(rng, question, documents, [answer], gold=gold)


def _several(rng: Random, size: int) -> int:
    if size < 4:
        raise InputError("Lists and comparisons need at least 4 documents. Raise --documents.")
    return min(rng.randint(3, 5), size - 1)


def _coins(rng: Random, count: int) -> list[str]:
    names: list[str] = []
    for _ in range(count):
        names.append(coin(rng, names))
    return names


def _names(people: Sequence[Person]) -> str:
    *others, last = (person.name for person in people)
    return f"{', '.join(others)} and {last}" if others else last


Maker = Callable[[Random, int], Example]
TASKS: dict[str, Maker] = {
    "bios": lambda rng, size: _about(rng, size, 1),
    "kv": _kv,
    "lists": _list,
    "comparisons": _comparison,
}


def draw_examples(
    name: str, make: Maker, questions: int | None, documents: int | None, seed: int
) -> tuple[Example, ...]:
    size = documents or DEFAULT_DOCUMENTS
    if size > MAX_DOCUMENTS:
        raise InputError(
            f"A generated question has at most {MAX_DOCUMENTS:,} documents. Lower --documents."
        )
    numbers = range(questions or DEFAULT_QUESTIONS)
    return tuple(make(Random(f"{name} {seed} {number}"), size) for number in numbers)


def generate(
    task: str, *, questions: int | None = None, documents: int | None = None, seed: int = 0
) -> Dataset:
    examples = draw_examples(task, TASKS[task], questions, documents, seed)
    return Dataset(task, examples, template="kv" if task == "kv" else None, generated=True)
