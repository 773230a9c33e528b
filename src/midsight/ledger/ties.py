"""The model's one job: to order entries that dates, amounts and names leave tied."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from midsight.core.types import Document

if TYPE_CHECKING:
    from midsight.reader import Reader

MOST_TIED = 20
"""More than this stay in date order."""


class TieBreaker:
    """`reader` gives the reader. It is called only when there is a tie."""

    def __init__(self, reader: "Callable[[], Reader] | None", scorer: str | None = None) -> None:
        self._reader, self._scorer = reader, scorer
        self.used: str | None = None
        """The scorer's name, once it has broken a tie."""

    def order(
        self, question: str, documents: Sequence[Document], prior: Sequence[float] | None = None
    ) -> list[int]:
        """Indices, best first. Without a reader, as they are."""
        if self._reader is None or not 1 < len(documents) <= MOST_TIED:
            return list(range(len(documents)))
        ranking = self._reader().rank(question, documents, self._scorer, prior=prior)
        self.used = ranking.scorer
        return ranking.order
