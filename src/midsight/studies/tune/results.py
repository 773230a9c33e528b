"""What a tuning run sums up. Its units and records are an audit's. See docs/runs.md."""

from typing import Any, NotRequired, TypedDict, final

from midsight.runs.store import FactName, Store
from midsight.studies.audit.results import Account, Asked, Asks
from midsight.studies.results import DataNotes, Estimate, Framed, Identity


class Settings(Identity, Asks):
    pass


class Notes(DataNotes):
    """`given` is the label of the user's fix today. `profile` is not in the summary."""

    profile: NotRequired[dict[str, Any]]
    origin: str
    given: str
    longest: int
    limited: bool
    dropping: list[str]


TuneStore = Store[Settings, Notes, Asked]


class Timing(TypedDict):
    """The `seconds` of a few answers for each setting, and the counts of their calls."""

    seconds: list[list[float]]
    usage: dict[str, int]


TIMING = FactName[Timing]("timing")
TRUST_QUESTIONS = FactName[bool]("trust questions")


class Named(TypedDict):
    """A setting."""

    documents: int
    fix: str


class Advice(Named):
    """Unless `confirmed`, it is the user's setting today. `method` is that as the profile's fix.

    `candidate` is a cheaper setting that may be as good, but is not known to be.
    """

    method: str
    status: str
    headline: str
    reason: str
    candidate: Named | None
    questions_needed: int | None


class HeldOut(TypedDict):
    """The leads are paired, over the best on the choosing questions and over today's setting."""

    accuracy: Estimate
    over_best: Estimate | None
    over_given: Estimate | None


class Tried(Named):
    """`accuracy` is on the choosing questions; `outcomes` count all the setting's replies."""

    accuracy: Estimate
    tokens: float | None
    seconds: float | None
    dropped_after: int | None
    failing: bool
    held_out: HeldOut | None
    outcomes: dict[str, int]


class Length(TypedDict):
    """`surplus` is the accuracy less 85% of that with the gold alone, which has no `documents`."""

    documents: int | None
    tokens: int
    accuracy: Estimate
    surplus: Estimate


class EffectiveLength(TypedDict):
    """In prompt tokens. Every length up to `low` is shown to keep the accuracy, and every one from
    `high` on to lose it; `high` is None if the longest is not. `value` is the longest that did.
    """

    value: int
    low: int
    high: int | None
    n: int
    documents: int | None
    lengths: list[Length]


@final
class Summary(Account, Framed[Settings, Notes]):
    advice: Advice
    tried: list[Tried]
    retrieved: dict[str, Estimate]
    effective_length: EffectiveLength | None
