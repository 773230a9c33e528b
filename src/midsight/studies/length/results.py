"""What a length run records and sums up. See docs/runs.md."""

from typing import Any, NotRequired, TypedDict

from midsight.runs.store import Store
from midsight.studies.results import Correlation, Estimate, Framed, Identity


class Answer(TypedDict):
    output: str
    estimate: float | None
    via: str | None
    failure: str | None
    too_long: NotRequired[bool]


class Record(Answer):
    """A line of `records.jsonl`: one prefix of a passage, and the count that the model gave."""

    passage: int
    words: int


class Counted(TypedDict):
    """The data of a passage's unit."""

    part: str
    records: list[Record]
    warning: str | None


class Stretched(TypedDict):
    """The data of a unit of the RoPE test."""

    part: str
    text: int | None
    kind: str


class RopeSettings(TypedDict):
    window: int
    model_window: int
    factor: float
    tokens: int
    fitted_tokens: int
    layers: int
    texts: int


class Choices(TypedDict):
    parts: list[str]
    seed: int
    window: int | None
    windows: int
    positions: int
    words: int
    passages: int
    rope: RopeSettings | None
    text: str


class Settings(Identity, Choices):
    pass


class Notes(TypedDict):
    text: str
    notes: list[str]


LengthStore = Store[Settings, Notes, Any]


class Curve(TypedDict):
    """The mean read position, and its 10th and 90th percentile, along the true position."""

    true: list[float]
    read: list[float]
    low: list[float]
    high: list[float]


class Layer(TypedDict):
    layer: int
    r2: Estimate
    error_tokens: Estimate
    validation_r2: float
    in_sample_r2: float
    shuffled_r2: float
    penalty: float


class Position(TypedDict):
    layer: int
    windows: dict[str, int]
    rows: int
    by_layer: list[Layer]
    curve: Curve


class Plateau(TypedDict):
    shape: str
    levels_off_at: int | None
    level: float | None


class Size(TypedDict):
    words: int
    median: float
    n: int


class Counts(Plateau):
    asked: int
    readable: int
    unreadable: int
    failures: dict[str, int]
    too_long: int
    spearman: Correlation
    within_a_quarter: Estimate | None
    words: list[float]
    estimates: list[float]
    by_size: list[Size]
    warning: str


class Shift(TypedDict):
    scaling: str
    region: str
    slope: Estimate
    error_tokens: Estimate
    shift_tokens: Estimate


class Rope(RopeSettings):
    verdict: str
    underestimates: list[str]
    judged_region: str
    layer: int
    r2: Estimate
    rows: list[Shift]
    curves: dict[str, Curve]


class Summary(Framed[Settings, Notes]):
    """A part is None if it was not asked for, or too little of it is done."""

    position_r2: float | None
    position_r2_in_sample: float | None
    position_r2_shuffled: float | None
    position_layer: int | None
    position: Position | None
    counts: Counts | None
    rope: Rope | None
