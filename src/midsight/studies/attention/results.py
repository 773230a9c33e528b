"""What an attention run stores, records and sums up. See docs/runs.md."""

from typing import NotRequired, TypedDict, final

from midsight.runs.store import Store
from midsight.studies.results import DataNotes, Estimate, Framed, Identity


class Answer(TypedDict):
    """`source` is the index of the document that the reply took its words from."""

    output: str | None
    correct: bool | None
    source: int | None


class Placed(TypedDict):
    question: str
    answers: list[str]
    gold: list[int]
    order: list[int]


class Asked(Placed):
    """A unit's data. Only a question that the report shows keeps its `documents`."""

    layers: list[int]
    replies: list[Answer]
    documents: list[str] | None


class Record(Placed, Answer):
    """A line of `records.jsonl`."""

    number: int
    attention: list[float]
    source_rank: int | None


class Choices(TypedDict):
    data: str
    documents: int
    questions: int
    metric: str | None
    seed: int
    dummy: NotRequired[str]


class Settings(Identity, Choices):
    pass


AttentionStore = Store[Settings, DataNotes, Asked]


class Ends(TypedDict):
    first: Estimate
    last: Estimate


class Profiles(TypedDict):
    by_slot: dict[str, list[Estimate]]
    ends_over_middle: dict[str, Ends]
    gold_over_others: Estimate | None


class GoldFirst(TypedDict):
    attention: Estimate
    calibrated: Estimate
    gain: Estimate
    chance: float


class WrongAnswers(TypedDict):
    replies: int
    cut_short: int
    wrong: int
    traced: int
    most_attended: Estimate | None
    most_attended_chance: float
    upper_half: Estimate | None
    upper_half_chance: float
    by_rank: list[Estimate]


class Shown(TypedDict):
    """One prompt. Its lists are by slot, but for `answers`."""

    question: str
    answers: list[str]
    output: str | None
    documents: list[str]
    gold: list[bool]
    attention: list[float]
    calibrated: list[float]


@final
class Summary(Profiles, Framed[Settings, DataNotes]):
    questions: int
    gold_first: GoldFirst | None
    additivity: dict[str, Estimate]
    wrong_answers: WrongAnswers | None
    layers: list[int]
    by_layer: dict[str, list[list[float]]]
    by_head: dict[str, list[list[float]]]
    shown: list[Shown]


@final
class Empty(Framed[Settings, DataNotes]):
    """The summary of a run that was stopped before its first question."""

    questions: int
