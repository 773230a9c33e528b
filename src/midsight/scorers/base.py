"""What a scorer is, and the case that it scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from midsight.core.errors import InputError, ModelError
from midsight.core.method import Method
from midsight.core.model import Need
from midsight.core.profile import Profile
from midsight.core.prompt import Message, Prompt, Template
from midsight.core.types import Document, Turn

if TYPE_CHECKING:
    from midsight.engine.engine import Engine
    from midsight.engine.workspace import Workspace

Order = tuple[int, ...]
"""Indices into the caller's list, one for each slot."""


@dataclass(frozen=True)
class Scores:
    """One value for each document scored, in the same order. Higher is better."""

    values: np.ndarray
    logits: bool = False
    """Whether a softmax of the values is a fitted probability."""
    prompt: Prompt | None = None
    cut: tuple[int, ...] = ()
    """Places of the documents that were too long to be read whole."""
    spread: float | None = None
    """The scorer's own standard deviation, where a prior or a blank document has changed it.
    1 for values that are log-odds by design, but were not fitted to this model."""
    relevance: np.ndarray | None = None
    """From 0 to 1, each document judged on its own, where the scorer can."""

    @property
    def probabilities(self) -> np.ndarray:
        odds = np.exp(self.standard - self.standard.max())
        return np.asarray(odds / odds.sum())

    @property
    def standard(self) -> np.ndarray:
        """The values in comparable units: logits as they are, others as z-scores."""
        return (self.values - self.values.mean()) / self.unit

    @property
    def behind(self) -> np.ndarray:
        """How far each is behind the best, in the same units."""
        return (self.values.max() - self.values) / self.unit

    @property
    def unit(self) -> float:
        return 1.0 if self.logits else self.spread or float(self.values.std()) or 1.0

    def best_first(self) -> list[int]:
        return [int(place) for place in np.argsort(-self.values, kind="stable")]


@dataclass(frozen=True, kw_only=True)
class Scorer(Method):
    """How relevant is each document to the question?"""

    positional: ClassVar[bool] = False
    """Whether the scores depend on the documents' order."""
    needs_engine: ClassVar[bool] = True
    needs: ClassVar[Need] = Need.FAST
    """What that local model must give."""
    stops_early: ClassVar[bool] = False
    """Whether the layers up to the head weights' depth are enough."""

    recency: float = 0.0
    """A prior from the documents' dates: what the newest gains over the oldest."""

    def score(self, case: "Case", documents: Sequence[Document]) -> Scores:
        raise NotImplementedError


@dataclass
class Case:
    """One question with its documents. Scores and prompt prefixes are computed once for it.

    `engine` is the local model that scores, if there is one. `prior` is added to every score, in
    the units of `Scores.standard`. `asked` is the last turn of a conversation with a `history`;
    `question`, which the scorers read, then begins with the user's turn before it.
    """

    question: str
    documents: tuple[Document, ...]
    template: Template
    profile: Profile
    engine: "Engine | None"
    prior: np.ndarray | None = None
    history: tuple[Turn, ...] = ()
    asked: str | None = None
    whole_depth: bool = False
    """Whether documents that are encoded apart for a score will also be answered from."""
    _scores: dict[tuple[Scorer, Order], Scores] = field(default_factory=dict, repr=False)

    @property
    def local(self) -> "Engine":
        assert self.engine is not None, "the reader refuses what needs an engine that it lacks"
        return self.engine

    @cached_property
    def workspace(self) -> "Workspace":
        return self.local.workspace()

    @cached_property
    def filled(self) -> Order:
        """What a scorer that ignores order is given: the documents that are not blank, sorted, so
        that the caller's order cannot change even the last bit of a score."""
        filled = (index for index, document in enumerate(self.documents) if not document.blank)
        return tuple(sorted(filled, key=lambda index: self.documents[index].content))

    def message(self, order: Order, numbered: bool = True) -> Message:
        template = self.template if numbered else self.template.unnumbered()
        shown = [self.documents[index] for index in order]
        return template.write(self.asked or self.question, shown, self.history)

    def scores(self, scorer: Scorer, order: Order) -> Scores:
        """The scores of the documents in `order`, with priors added and blank documents last."""
        blank = np.array([self.documents[index].blank for index in order], bool)
        if blank.all():
            return Scores(np.zeros(len(order)))
        scored = order if scorer.positional else self.filled
        raw = self.raw_scores(replace(scorer, recency=0.0), scored)
        values = np.zeros(len(self.documents))
        values[list(scored)] = raw.values
        if self.prior is not None:
            values += raw.unit * self.prior
        if scorer.recency:
            values += raw.unit * scorer.recency * _newness(self.documents)
        values = values[list(order)]
        values[blank] = values[~blank].min() - raw.unit * (20 if raw.logits else 1)
        cut = {scored[place] for place in raw.cut}
        places = tuple(place for place, index in enumerate(order) if index in cut)
        levels = None
        if raw.relevance is not None:
            levels = np.zeros(len(self.documents))
            levels[list(scored)] = raw.relevance
            levels = levels[list(order)]
        return replace(raw, values=values, cut=places, spread=raw.unit, relevance=levels)

    def raw_scores(self, scorer: Scorer, order: Order) -> Scores:
        if (scorer, order) not in self._scores:
            scores = scorer.score(self, [self.documents[index] for index in order])
            if not np.isfinite(scores.values).all():
                raise ModelError(
                    f"The scorer {scorer} gave a non-finite score. Load the model in float32."
                )
            self._scores[scorer, order] = replace(scores, values=scores.values.astype(np.float64))
        return self._scores[scorer, order]


def _newness(documents: Sequence[Document]) -> np.ndarray:
    """0 for the oldest date and 1 for the newest, evenly by rank. No date counts as the middle."""
    times = {}
    for index, document in enumerate(documents):
        if document.date is not None:
            try:
                moment = datetime.fromisoformat(document.date)
            except (TypeError, ValueError):
                raise InputError(
                    f"The date {document.date!r} of document {index} is not like 2024-03-31."
                ) from None
            times[index] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not times:
        raise InputError("A recency prior needs documents with a `date`, such as 2024-03-31.")
    distinct, ranks = np.unique(list(times.values()), return_inverse=True)
    newness = np.full(len(documents), 0.5)
    if len(distinct) > 1:
        newness[list(times)] = ranks / (len(distinct) - 1)
    return newness
