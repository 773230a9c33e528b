"""What a probe run stores, records and sums up. See docs/runs.md."""

from typing import Any, TypedDict, final

from midsight.runs.store import FactName, Store
from midsight.studies.results import Correlation, DataNotes, Estimate, Framed, Identity

Limits = tuple[float | None, float | None]
"""The ends of a 95% interval."""


class Graded(TypedDict):
    """`cut` marks a reply that the token limit ended before it had given the answer."""

    output: str | None
    correct: bool | None
    cut: bool


class Answer(Graded):
    slot: int
    question: str
    answers: list[str]


class Asked(TypedDict):
    """A unit's data."""

    group: int
    controls: list[str]
    records: list[Answer]


class Record(Answer):
    """A line of `records.jsonl`."""

    unit: int
    group: int


class Choices(TypedDict):
    data: str
    task: str
    documents: int
    questions: int
    slots: list[int]
    gold: str
    answered: int
    controls: dict[str, int]
    metric: str
    seed: int


class Settings(Identity, Choices):
    pass


ProbeStore = Store[Settings, DataNotes, Asked]


FITTING = FactName[dict[str, Any]]("fitting")
"""The fields of a `Fitting`."""


class Slot(TypedDict):
    slot: int
    probe: float | None
    probe_interval: Limits
    generation: float | None
    generation_interval: Limits


class LayeredSlot(Slot):
    peak_layer: int | None
    by_layer: list[float]


class Overall(TypedDict):
    """`intervals` has those of the four accuracies. `gap` is the probe's lead over the answers."""

    probe_accuracy: float | None
    shuffled_accuracy: float | None
    generation_accuracy: float | None
    probe_accuracy_when_wrong: float | None
    intervals: dict[str, Limits]
    gap: Estimate
    chance: float
    layer: int
    questions: int
    prompts: int
    wrong_prompts: int


class Gap(Overall):
    """What an audit has of a probe."""

    by_slot: list[Slot]


class Replies(TypedDict):
    count: int
    cut: int
    unsure: int
    accuracy_if_cut_were_right: float | None


class Control(TypedDict):
    """`reference` is the real probe on the same questions."""

    accuracy: Estimate
    reference: Estimate
    difference: Estimate
    by_layer: list[float]


class Lens(TypedDict):
    """By layer. `lead` is the log-probability of the answer's first token less the foil's."""

    log_probability: list[float]
    foil_log_probability: list[float]
    median_rank: list[float]
    lead: list[Estimate]
    lead_by_slot: list[list[float]]


@final
class Summary(Overall, Framed[Settings, DataNotes]):
    by_slot: list[LayeredSlot]
    fitting: dict[str, float]
    chosen_layers: list[list[int]]
    by_repeat: list[float]
    by_layer: list[Estimate]
    shuffled_by_layer: list[float]
    drop_at_last_layer: Estimate
    peak_correlation: Correlation
    replies: Replies
    controls: dict[str, Control | None]
    lens: Lens | None
    pca_variance: list[float]


@final
class Unfitted(Framed[Settings, DataNotes]):
    """The summary of a run that was stopped after too few questions."""

    probe_accuracy: None
    shuffled_accuracy: None
    generation_accuracy: None
    prompts: int
