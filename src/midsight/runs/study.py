"""What a study gives the machinery that stores, resumes and spreads its work."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from midsight.reader import Reader
from midsight.runs.store import Result, Store


@dataclass(frozen=True)
class Cost:
    """The work ahead, for a dry run. Tokens are counted before any prefix is shared."""

    calls: int = 0
    prompt_tokens: int = 0
    new_tokens: int = 0
    """At most."""
    room: int = 0
    """The new tokens with which a server is asked again for a cut reply; 0 where none is."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.new_tokens + other.new_tokens,
            max(self.room, other.room),
        )


def charge(price: tuple[float, float], prompt_tokens: int, completion_tokens: int) -> float:
    """`price` is for a million prompt tokens and a million new ones, in any currency."""
    return (price[0] * prompt_tokens + price[1] * completion_tokens) / 1e6


class Task(Protocol):
    """How one unit is worked. A small frozen dataclass, since it travels to every worker."""

    def run(self, reader: Reader, unit: Any, earlier: Any) -> Result:
        """`earlier` is the data of an incomplete attempt, whose good parts still hold, or None."""

    def cost(self, reader: Reader, unit: Any) -> Cost:
        """Runs no model. Raises `PromptTooLong` for a prompt that will not fit."""


@dataclass(frozen=True)
class Study:
    """A planned study. `settings` and the reader's description are the run's identity."""

    name: str
    task: Task
    units: Sequence[Any]
    settings: Mapping[str, object]
    notes: Mapping[str, object] = field(default_factory=dict)
    """JSON for the summary that is no part of the identity, such as the data's name."""
    rounds: Callable[[Store], Iterable[Mapping[int, Any]]] | None = None
    """Units by number, in place of `units`. Each round is saved before the next is asked for."""
    grades_hold: Callable[[Any, Any], bool] | None = None
    """For units that store grades: whether the metric still gives those of this unit's data."""
