"""Held-out guesses of a probe on every layer. A question's prompts always stay together.

Questions are dealt into five folds. Each fold in turn is the test set, the next one chooses the
layer, and the other three fit the probes, so every prompt is tested exactly once in a repeat.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from midsight.studies.softmax import DEFAULT_PENALTY, Design

FOLDS = 5


@dataclass(frozen=True)
class HeldOut:
    """Whether each probe named the slot of each prompt that it was not fitted on."""

    test: np.ndarray  # bool [repeats, layers, prompts]
    validation: np.ndarray  # the same, from the fit for which the prompt's fold chose the layer
    folds: np.ndarray  # [repeats, prompts]

    @cached_property
    def layers(self) -> np.ndarray:
        """[repeats, folds]: the layer that does best on the validation fold of each test fold."""
        return np.array(
            [
                [hits[:, folds == _validating(fold)].sum(1).argmax() for fold in range(FOLDS)]
                for hits, folds in zip(self.validation, self.folds, strict=True)
            ]
        )

    @property
    def layer(self) -> int:
        """The median of the chosen layers."""
        return int(np.quantile(self.layers, 0.5, method="lower"))

    @cached_property
    def hits(self) -> np.ndarray:
        """[repeats, prompts]: the test result at the layer chosen without that prompt."""
        chosen = np.take_along_axis(self.layers, self.folds.astype(int), 1)
        return np.take_along_axis(self.test, chosen[:, None], 1)[:, 0]


def deal(groups: np.ndarray, repeats: int, seed: int) -> np.ndarray:
    """[repeats, prompts]: each prompt's fold, drawn afresh for each repeat."""
    names, member = np.unique(groups, return_inverse=True)
    orders = (_generator(seed, repeat).permutation(len(names)) for repeat in range(repeats))
    return np.array([order[member] % FOLDS for order in orders], np.int8)


def shuffled(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """`labels` permuted within each group, so that every fold keeps its balance of slots."""
    result = np.empty_like(labels)
    noise = _generator(seed, -1).random(len(labels))
    result[np.argsort(groups, kind="stable")] = labels[np.lexsort((noise, groups))]
    return result


def cross_fit(
    layers: Iterable[np.ndarray],
    labellings: Sequence[tuple[np.ndarray, int]],
    groups: np.ndarray,
    *,
    seed: int = 0,
    penalty: float = DEFAULT_PENALTY,
    on_layer: Callable[[], None] = lambda: None,
) -> list[HeldOut]:
    """One result for each pair of labels and number of repeats.

    `layers` gives one [prompts, hidden] array at a time, and only that one is held.
    """
    folds = deal(groups, max(repeats for _, repeats in labellings), seed)
    classes = [np.unique(labels, return_inverse=True)[1] for labels, _ in labellings]
    found: list[list[np.ndarray]] = [[] for _ in labellings]
    for features in layers:
        hits = [np.zeros((2, repeats, len(groups)), bool) for _, repeats in labellings]
        for repeat, fold in np.ndindex(len(folds), FOLDS):
            held = [folds[repeat] == fold, folds[repeat] == _validating(fold)]
            fitted = ~(held[0] | held[1])
            design = Design(features[fitted], penalty)
            for own, labels in zip(hits, classes, strict=True):
                if repeat < own.shape[1]:
                    probe = design.fit(labels[fitted], int(labels.max()) + 1)
                    for role, rows in enumerate(held):
                        own[role, repeat, rows] = probe.predict(features[rows]) == labels[rows]
        for kept, own in zip(found, hits, strict=True):
            kept.append(own)
        on_layer()
    stacks = (np.stack(kept, 2) for kept in found)  # [role, repeats, layers, prompts]
    return [HeldOut(test, validation, folds[: len(test)]) for test, validation in stacks]


def _validating(fold: int) -> int:
    return (fold + 1) % FOLDS


def _generator(seed: int, stream: int) -> np.random.Generator:
    return np.random.default_rng([seed % 2**32, stream + 1])
