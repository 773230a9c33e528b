"""Scores of which some are unsure, and estimates that hold whatever those turn out to be."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from midsight.studies import stats
from midsight.studies.audit.results import Answer


@dataclass(frozen=True)
class Bounds:
    """[questions] or [questions, slots]: the least and the most that each score can be.

    They differ where a grade is unsure, and are NaN where there is no reply. Within a question,
    replies with the same `text` above 0 are word for word the same, so they share one grade.
    """

    low: np.ndarray
    high: np.ndarray
    text: np.ndarray

    @classmethod
    def of(cls, given: "Bounds | ArrayLike") -> "Bounds":
        if isinstance(given, Bounds):
            return given
        values = np.asarray(given, float)
        return cls(values, values.copy(), np.zeros(values.shape, int))

    @staticmethod
    def graded(reply: Answer, text: int) -> tuple[float, float, int]:
        """The entry for a stored reply with its `score`."""
        if reply["failure"]:
            return np.nan, np.nan, 0
        return (0, 1, text) if reply["score"] is None else (reply["score"], reply["score"], text)

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, index: Any) -> "Bounds":
        return Bounds(self.low[index], self.high[index], self.text[index])

    def __setitem__(self, index: Any, value: tuple[float, float, int]) -> None:
        self.low[index], self.high[index], self.text[index] = value

    @property
    def unsure(self) -> np.ndarray:
        return self.low < self.high

    @property
    def settled(self) -> np.ndarray:
        """NaN in place of what is unsure."""
        return np.where(self.unsure, np.nan, self.low)

    @property
    def whole(self) -> np.ndarray:
        """[questions]: whether there is a reply in every slot."""
        return ~np.isnan(self.low).any(tuple(range(1, self.low.ndim)))

    @property
    def likely(self) -> np.ndarray:
        """An unsure score counts as the mean of its column's settled ones."""
        usual = np.nan_to_num(stats.present_mean(self.settled, 0), nan=0.5)
        return np.clip(usual, self.low, self.high)

    def least_over(self, other: "Bounds") -> np.ndarray:
        """The least that each of these scores can lead the other's by."""
        return np.where((self.text > 0) & (self.text == other.text), 0, self.low - other.high)


def share(scores: Bounds) -> stats.Interval:
    """The mean, over slots first. The interval runs from all unsure wrong to all unsure right."""
    low, likely, high = (
        stats.proportion(_by_question(table)) for table in (scores.low, scores.likely, scores.high)
    )
    return _spanning(low, likely, high)


def gain(a: Bounds, b: Bounds) -> stats.Interval:
    """The paired mean of a - b, with an interval that holds however the unsure are graded."""
    least, most = a.least_over(b), -b.least_over(a)
    tables = least, np.clip(a.likely - b.likely, least, most), most
    return _spanning(*(stats.difference(_by_question(table), 0) for table in tables))


def _by_question(table: np.ndarray) -> np.ndarray:
    return table.mean(1) if table.ndim > 1 else table


def _spanning(*estimates: stats.Interval) -> stats.Interval:
    low, high = min(e.low for e in estimates), max(e.high for e in estimates)
    return replace(estimates[1], low=low, high=high)
