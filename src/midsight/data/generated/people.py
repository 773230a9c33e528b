"""Invented people and facts about them: the raw material of the generated tasks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

_WOMEN = """Alice Amara Anna Beatriz Carmen Chloe Clara Diana Elena Emma Farah Fatima Grace Hana
Helen Ingrid Irene Julia Keiko Laura Leila Lucy Maya Mei Nadia Nora Olga Priya Rosa Ruth Sofia Vera
Yara Zoe"""
_MEN = """Adam Ahmed Anton Arjun Bruno Carlos Daniel Diego Emil Felix George Hassan Henry Hugo Ivan
Jonas Kenji Kofi Leo Lucas Marco Martin Nikolai Omar Oscar Pablo Peter Rafael Samuel Simon Tariq
Tomas Victor Wei"""
_FAMILIES = """Abbott Adler Alvarez Barros Becker Brandt Castillo Chandra Costa Dalton Duarte Engel
Farouk Ferrari Fischer Garner Haddad Hansen Holm Ibarra Ito Jensen Kaplan Keller Khan Kovacs Lambert
Larsen Lindgren Mendes Mensah Moreau Nakamura Novak Okafor Olsen Ortega Park Petrov Quinn Rahman
Romano Rossi Sandoval Sato Silva Tanaka Torres Varga Vogel Walsh Weber Yilmaz Zhou"""
_JOBS = """baker beekeeper botanist carpenter cellist chemist dentist diver farmer geologist
historian jeweller judge librarian locksmith nurse painter pharmacist photographer pilot poet potter
sculptor surgeon surveyor tailor teacher translator violinist weaver"""
_STARTS = """Al Bel Bran Cal Cor Dar Dor El Fal Fen Gal Gor Hal Har Is Jar Kel Kor Lan Lor Mar Mor
Nar Nor Or Pel Quen Ral Ros Sel Sor Tal Tor Ul Val Ven Wil Yar Zan Zel"""
_MIDDLES = "a e i o en in er an"
_ENDS = "bury dale den dor ford gate holm mere mont ric stead thorn ton vale wick worth"

_OPENINGS = (
    "{name} is a {job}.",
    "{name} works as a {job}.",
    "{name} is a retired {job}.",
    "{name} is a well-known {job}.",
    "{name} has been a {job} for many years.",
)
_ASIDES = (
    "{They} still walks to work.",
    "{They} rarely gives interviews.",
    "Friends describe {them} as patient.",
    "{They} collects old maps.",
    "{They} swims every morning.",
    "Neighbours know {them} as a generous host.",
    "{They} speaks three languages.",
    "On Sundays {they} plays chess.",
    "{They} keeps a small garden.",
    "{They} dislikes long journeys.",
    "Colleagues often ask {them} for advice.",
    "{They} sings in a choir.",
)


@dataclass(frozen=True)
class Fact:
    """Ways to state one thing about a person, and to ask for it."""

    statements: tuple[str, ...]
    questions: tuple[str, ...]
    plural: str
    """The same question about several people."""


FACTS = (
    Fact(
        ("{They} was born in {value}.", "{They} was born in the town of {value}."),
        ("In which town was {who} born?", "Where was {who} born?"),
        "In which towns were {who} born?",
    ),
    Fact(
        ("{They} has a dog named {value}.", "{Their} dog is called {value}."),
        ("What is the name of the dog of {who}?", "What did {who} name the dog?"),
        "What are the names of the dogs of {who}?",
    ),
    Fact(
        ("{They} studied at {value} College.", "{They} graduated from {value} College."),
        ("At which college did {who} study?", "Which college did {who} attend?"),
        "Which colleges did {who} attend?",
    ),
    Fact(
        ("{They} owns a boat called {value}.", "{Their} boat is named {value}."),
        ("What is the name of the boat that {who} owns?", "Which boat does {who} own?"),
        "What are the names of the boats that {who} own?",
    ),
    Fact(
        ("{They} lives on {value} Street.", "{Their} house stands on {value} Street."),
        ("On which street does {who} live?", "What street does {who} live on?"),
        "On which streets do {who} live?",
    ),
    Fact(
        ("{They} won the {value} Prize.", "{They} was awarded the {value} Prize."),
        ("Which prize did {who} win?", "What prize was {who} awarded?"),
        "Which prizes did {who} win?",
    ),
    Fact(
        ("{They} founded a company called {value}.", "{They} started a company named {value}."),
        ("Which company did {who} found?", "What is the name of the company that {who} started?"),
        "Which companies did {who} found?",
    ),
)


@dataclass(frozen=True)
class Person:
    name: str
    job: str
    woman: bool

    def says(self, statement: str, value: object = "", *, by_name: bool = False) -> str:
        they, their, them = ("she", "Her", "her") if self.woman else ("he", "His", "him")
        subject, owner = (self.name, f"{self.name}'s") if by_name else (they.title(), their)
        return statement.format(
            name=self.name,
            job=self.job,
            value=value,
            They=subject,
            Their=owner,
            they=they,
            them=them,
        )


def cast(rng: Random) -> Iterator[Person]:
    """Up to 2,916 people with different names, who share first names, family names and jobs.

    The first 16 fill a grid of 4 first by 4 family names in random order, so that nobody stands out
    as the one whom the others resemble. The grid then grows by a row and a column at a time.
    """
    women, surnames = _WOMEN.split(), _FAMILIES.split()
    families = rng.sample(surnames, len(surnames))
    firsts = rng.sample(women + _MEN.split(), len(families))
    jobs = rng.sample(_JOBS.split(), 4)
    for side in range(4, len(families) + 1):
        new = side - 1 if side > 4 else 0
        cells = [(a, b) for a in range(side) for b in range(side) if max(a, b) >= new]
        for a, b in rng.sample(cells, len(cells)):
            yield Person(f"{firsts[a]} {families[b]}", rng.choice(jobs), firsts[a] in women)


def coin(rng: Random, taken: Sequence[str] = ()) -> str:
    """An invented proper name. It is no part of a `taken` one, nor the reverse."""
    while True:
        name = "".join(rng.choice(parts.split()) for parts in (_STARTS, _MIDDLES, _ENDS))
        if not any(a in b or b in a for a in [name.lower()] for b in map(str.lower, taken)):
            return name


def biography(
    rng: Random,
    person: Person,
    given: Mapping[Fact, str],
    taken: Sequence[str],
    extra: Sequence[str] = (),
) -> str:
    """The `given` facts and `extra` sentences among others, none of which uses a `taken` name."""
    others = [fact for fact in FACTS if fact not in given]
    values = {fact: coin(rng, taken) for fact in rng.sample(others, 3 - len(given) - len(extra))}
    sentences = [
        *(person.says(rng.choice(f.statements), v) for f, v in {**given, **values}.items()),
        *(person.says(aside) for aside in rng.sample(_ASIDES, rng.randint(2, 3))),
        *extra,
    ]
    rng.shuffle(sentences)
    return " ".join([person.says(rng.choice(_OPENINGS)), *sentences])
