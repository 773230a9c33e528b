"""What an audit stores, records and sums up. `tune` shares the first parts. See docs/runs.md."""

from typing import Any, NotRequired, TypedDict, final

from midsight.endpoint.truncation import Truncation
from midsight.runs.store import Store
from midsight.studies.probe.results import Gap
from midsight.studies.results import DataNotes, Described, Estimate, Framed, Identity


class Replied(TypedDict):
    """One prompt and its reply. Grading gives it a `score`."""

    documents: int
    slot: int | None
    fix: str
    output: str | None
    finished: bool
    failure: str | None
    order: list[int]
    apart: NotRequired[bool]
    room: NotRequired[int]
    score: NotRequired[float | None]


class Answer(Replied):
    """As the store has it. Only `tune` keeps the prompt's `tokens`."""

    tokens: NotRequired[int]


class Recalled(TypedDict):
    """`recall` is by scorer, at 1 and 3."""

    slot: int | None
    order: list[int]
    recall: dict[str, list[float]]


class Ranked(Recalled):
    """`attention` is in the prompt's order, and `gold` holds indices into it."""

    attention: NotRequired[list[float]]
    gold: NotRequired[list[int]]


class Spent(TypedDict):
    """`usage` has the counts of `Usage`, and `seconds` one cold answer's time for each fix."""

    usage: dict[str, int]
    seconds: NotRequired[dict[str, float]]


class Question(TypedDict):
    question: str
    answers: list[str]
    kind: str
    gold: list[int]


class StoredDocument(TypedDict):
    text: str
    title: str
    date: str | None


class Stored(Question):
    """All that grading needs of an example. Version 1 of the store has no `match` or `history`."""

    documents: list[StoredDocument]
    match: NotRequired[str]
    history: NotRequired[list[dict[str, str]]]


class Asked(Stored, Spent):
    """A unit's data. `missed` is tune's, and grading adds `same`: do pairs of replies agree?"""

    replies: list[Answer]
    rankings: NotRequired[list[Ranked]]
    missed: NotRequired[bool]
    same: NotRequired[dict[tuple[int, str], list[float | None]]]


class Source(TypedDict):
    version: int
    template: dict[str, str | None]
    documents: list[StoredDocument]
    history: NotRequired[list[dict[str, str]]]


class Line(Question):
    number: int
    source: NotRequired[Source]


class Record(Line, Replied):
    """A line of `records.jsonl`."""

    correct: bool | None


class RankingRecord(Line, Recalled):
    """A line of a ranking audit, which asks for no reply."""

    fix: str
    output: None
    correct: None


class Usage(TypedDict):
    calls: int
    uncounted_calls: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None


class Account(TypedDict):
    """What an audit and a tuning run both report."""

    margin: float
    model: str | None
    data: str
    questions: int
    failures: dict[str, int]
    truncation: Truncation | None
    usage: Usage
    warnings: list[str]


class Asks(TypedDict):
    """What an audit and a tuning run both choose. Grading adds `metric` and `judge`."""

    data: str
    questions: int
    documents: list[int]
    measure: str
    fixes: dict[str, str]
    seed: int
    metric: NotRequired[str | None]
    judge: NotRequired[Described | None]
    dummies: NotRequired[list[str]]
    """Those of `calibrated`, whose name leaves the default one out."""


class Choices(Asks):
    slots: dict[str, list[int]]
    scorers: list[str]
    gap: bool
    until_sure: NotRequired[bool]


class Settings(Identity, Choices):
    pass


class Notes(DataNotes, total=False):
    """`profile` is not in the summary. Version 1 of the store has nothing else."""

    profile: dict[str, Any]
    own_labels: bool
    dropping: list[str]
    positional: list[str]


AuditStore = Store[Settings, Notes, Asked]
GradedStore = Store[Any, Any, Asked]
"""An audit's or a tuning run's."""


class Bias(TypedDict):
    """A run that measures changes has no slots to name."""

    shape: str | None
    size: Estimate
    best_slot: NotRequired[int]
    worst_slot: NotRequired[int]
    p: NotRequired[float]
    level: NotRequired[float]
    detectable: NotRequired[float | None]


class Verdict(TypedDict):
    verdict: str
    headline: str
    explanation: str
    cause: str | None
    bias: Bias | None
    questions_counted: int | None
    questions_needed: int | None


class Effect(TypedDict, total=False):
    """A run that measures changes has `changed` and `difference`, and another all but `changed`."""

    changed: Estimate
    accuracy: Estimate
    by_slot: dict[str, Estimate]
    difference: Estimate | None
    difference_by_slot: dict[str, Estimate]


class Fix(Effect):
    method: str
    drops: bool
    kept_gold: Estimate
    seconds: float | None
    timed_questions: int
    cut_share: float | None


class Choice(TypedDict):
    """`fix` is the one to use: `candidate` if its held-out `gain` is above zero, else the given."""

    fix: str
    reason: str
    candidate: str | None
    chosen_on: int
    gain: Estimate | None
    held_out: dict[str, Estimate]


class Chosen(Choice):
    method: str
    barred: dict[str, str]


class Recall(TypedDict):
    mean: Estimate
    by_slot: dict[str, Estimate]


class Kind(TypedDict):
    questions: int
    in_verdict: bool
    gold_alone: Estimate
    fixes: dict[str, Effect]
    recall: dict[str, dict[str, Recall]]


class Length(Verdict):
    fixes: dict[str, Effect]


class Attention(TypedDict):
    gold: dict[str, Estimate]
    others: dict[str, Estimate]


class Unsure(TypedDict):
    count: int
    by_slot: dict[str, int]
    shown: list[int]


class Explored(TypedDict):
    failed_questions: int
    shown: list[int]


@final
class Summary(Verdict, Account, Framed[Settings, Notes]):
    measure: str
    score_name: str
    until_sure: bool
    documents: int
    slots: list[int]
    accuracy_by_slot: dict[str, float | None]
    closed_book: Estimate
    gold_alone: Estimate
    unsure: Unsure
    fixes: dict[str, Fix]
    choice: Chosen | None
    recall: dict[str, dict[str, Recall]]
    recall_by_chance: dict[str, float]
    attention_by_slot: Attention | None
    by_kind: dict[str, Kind]
    by_length: dict[str, Length]
    gap: Gap | None
    explored: Explored
