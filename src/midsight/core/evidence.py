"""A measured figure, and what a profile says that its choices rest on."""

from collections.abc import Mapping
from typing import TypedDict


class Estimate(TypedDict):
    """A value with its 95% interval, from `n` questions."""

    value: float | None
    low: float | None
    high: float | None
    n: int


class Reasoned(TypedDict):
    """What an audit's choice and a tuning run's advice both have."""

    fix: str
    reason: str


class Promise(TypedDict):
    """All the gold is expected to be kept on the share `recall` of new questions."""

    recall: float
    questions: int
    text_kept: Estimate


class Evidence(TypedDict, total=False):
    """A shipped profile has its `credit`, and counts `fitted_on` by data set."""

    audit: Mapping[str, object]
    choice: Reasoned
    tune: Mapping[str, object]
    advice: Reasoned
    data: str
    left_out: dict[str, int]
    fitted_on: int | dict[str, int]
    verdict: str
    recall_at_1: dict[str, Estimate]
    promise: Promise
    credit: str
