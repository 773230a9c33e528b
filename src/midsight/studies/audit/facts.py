"""What an audit or a tuning run keeps about the whole run, under the names that the store has."""

from typing import TypedDict

from midsight.endpoint.truncation import Truncation
from midsight.runs.store import FactName
from midsight.studies.audit.results import Spent
from midsight.studies.probe.results import Gap
from midsight.studies.results import Described


class GradedBy(TypedDict):
    metric: str
    judge: Described | None


class Grading(TypedDict):
    settings: GradedBy
    scores: dict[str, float | None]


class FittedGap(TypedDict):
    """`stamp` is a hash of the grades that it was fitted beside."""

    stamp: int
    gap: Gap | None


MARGIN = FactName[float]("margin")
PRICE = FactName[tuple[float, float]]("price")
TRUSTED = FactName[bool]("trusted")
TRUNCATION = FactName[Truncation]("truncation")
TIMING = FactName[list[Spent]]("timing")
GRADES = FactName[Grading]("grades")
GAP = FactName[FittedGap]("gap")
TUNED = FactName[dict[str, str]]("tuned")
"""The fixes that needed tuning, with their settings, by label."""
HELD_OUT = FactName[list[str]]("held out")
"""The keys of the questions that they were tuned on."""
FIRST_QUESTIONS = FactName[int]("first questions")
EXTENDED_FROM = FactName[int]("extended from")
EXHAUSTED = FactName[bool]("exhausted")
"""Whether the data had no further question, so that a higher `--questions` alone adds none."""
STOPPED = FactName[int]("stopped")
"""After how many questions `--until-sure` was sure."""
