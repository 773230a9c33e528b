"""From saved features to the weights of the heads and of the fusions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsight.core.profile import HeadWeights
from midsight.core.types import Example
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Cost
from midsight.scorers.base import Case, Scores
from midsight.scorers.bm25 import Bm25
from midsight.scorers.cross_encoder import CrossEncoder
from midsight.scorers.fusion import UNFITTED_FUSIONS, cheap_signals, cross_encoder_signal
from midsight.scorers.head_features import head_features
from midsight.studies.softmax import fit_ranker
from midsight.studies.sweep import case_of

_FOLDS = 3
# Chosen on tuning questions for about 400 to fit on. Noise falls as the root of their number.
_L1_AT_400, _L2 = 0.02, 0.03


def extract(case: Case, depth: int, cross_encoder: bool) -> dict[str, np.ndarray]:
    """All that fitting needs from a model for one question, none of whose documents is blank."""
    found = head_features(case.local, case.question, case.documents, depth)
    arrays = {"features": found.values, "lengths": found.lengths}
    arrays["bm25"] = Bm25().score(case, case.documents).values
    if cross_encoder and (values := cross_encoder_signal(case, case.documents)) is not None:
        arrays[CrossEncoder.name] = values
    return arrays


class OnePass:
    """A task that reads each document of a question once."""

    def cost(self, reader: Reader, unit: Example) -> Cost:
        return Cost(1, sum(reader.count_tokens(document.content) for document in unit.documents))


@dataclass(frozen=True)
class Features(OnePass):
    """The task that saves one question's features."""

    depth: int
    cross_encoder: bool

    def run(self, reader: Reader, unit: Example, earlier: None) -> Result:
        return Result({}, extract(case_of(reader, unit), self.depth, self.cross_encoder))


@dataclass(frozen=True)
class Sample:
    """One question with what `extract` gave. `source` names its data set."""

    example: Example
    arrays: dict[str, np.ndarray]
    source: str = ""

    @property
    def gold(self) -> np.ndarray:
        return np.isin(np.arange(len(self.example.documents)), self.example.gold)

    def heads(self, weights: HeadWeights) -> np.ndarray:
        return weights.apply(self.arrays["features"], self.arrays["lengths"])

    def signals(self, weights: HeadWeights) -> dict[str, np.ndarray]:
        question, documents = self.example.question, self.example.documents
        heads = Scores(self.heads(weights), logits=True)
        found = cheap_signals(question, documents, heads, self.arrays["bm25"])
        return found | {
            name: self.arrays[name] for name in self.arrays.keys() & {CrossEncoder.name}
        }


def fit_head_weights(samples: Sequence[Sample], start: HeadWeights | None = None) -> HeadWeights:
    """Sparse weights, which depart from `start` only as far as the questions justify."""
    shape = samples[0].arrays["features"].shape[1:]
    before = np.zeros(shape)
    if start:
        before[tuple(np.transpose(start.heads))] = start.weights
    tables = [
        np.column_stack(
            [s.arrays["features"].reshape(len(s.gold), -1), np.log(s.arrays["lengths"])]
        )
        for s in samples
    ]
    found = fit_ranker(
        tables,
        [sample.gold for sample in samples],
        _shares(samples),
        l1=_L1_AT_400 * (400 / len(samples)) ** 0.5,
        l2=_L2,
        start=np.append(before, start.length if start else 0.0),
    ).round(4)
    weights = found[:-1].reshape(shape)
    heads = np.argwhere(weights.any(-1)) if weights.any() else np.zeros((1, 2), int)
    return HeadWeights(heads.tolist(), weights[tuple(heads.T)].tolist(), float(found[-1]))


def fit_fusions(
    samples: Sequence[Sample],
    start: HeadWeights | None = None,
    before: Sequence[dict[str, float]] = (),
) -> list[dict[str, float]]:
    """Weights with the cross-encoder, where enough questions have it, and then without.

    The heads' scores come from folds that left the question out, or they would be over-trusted.
    """
    folds = [
        fit_head_weights([s for number, s in enumerate(samples) if number % _FOLDS != fold], start)
        for fold in range(_FOLDS)
    ]
    signals = [sample.signals(folds[number % _FOLDS]) for number, sample in enumerate(samples)]
    fusions = []
    for default in UNFITTED_FUSIONS:
        prior = next((old for old in before if old.keys() == default.keys()), default)
        usable = [number for number, found in enumerate(signals) if prior.keys() <= found.keys()]
        if len(usable) < len(samples) / 4:
            continue
        weights = fit_ranker(
            [np.column_stack([signals[number][name] for name in prior]) for number in usable],
            [samples[number].gold for number in usable],
            np.ones(len(usable)),
            l2=(10 if before else 1) / len(usable),
            start=np.array(list(prior.values())),
            positive=True,
        )
        fusions.append(dict(zip(prior, weights.round(3).tolist(), strict=True)))
    return fusions


def _shares(samples: Sequence[Sample]) -> np.ndarray:
    """A data set counts by the root of its size, so that a large one does not set the habits."""
    sizes = Counter(sample.source for sample in samples)
    return np.array([sizes[sample.source] ** -0.5 for sample in samples])
