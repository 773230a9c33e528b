"""The attention that a question pays to isolated documents, head by head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from midsight.core.prompt import NULL_QUESTION, as_template
from midsight.core.types import Document

if TYPE_CHECKING:
    from midsight.engine.engine import Engine

# Heads are read under a prompt of their own, so that their weights hold under any template.
_TEMPLATE = as_template().unnumbered()


def default_depth(layers: int) -> int:
    """The heads that find evidence lie in the middle layers."""
    return max(1, round(layers * 0.7))


@dataclass(frozen=True)
class HeadFeatures:
    values: np.ndarray
    """[documents, depth, heads, 2]: the log of the question's mean attention on the document, and
    that minus the same under the null question."""
    lengths: np.ndarray
    """The tokens read of each document."""
    cut: tuple[int, ...]
    """Places of the documents that pass the window even alone."""


def head_features(
    engine: "Engine", question: str, documents: Sequence[Document], depth: int, whole: bool = False
) -> HeadFeatures:
    """With `whole`, the documents' keys are kept for every layer, to answer from."""
    tokens = engine.tokens
    suffixes, asked_from = [], []
    for asked in (question, NULL_QUESTION):
        prompt = tokens.encode(_TEMPLATE.write(asked, [Document("x")]))
        start, stop = prompt.spans[0]
        prefix = tuple(prompt.ids[:start])
        # Each document ends with its own line break, which stands in for the suffix's first token.
        first = min(stop + 1, prompt.question[0])
        suffixes.append(tuple(prompt.ids[first : prompt.question[1]]))
        asked_from.append(prompt.question[0] - first)
    encoded = [tuple(tokens.plain(_TEMPLATE.line(d, 0) + "\n")) for d in documents]
    cut: tuple[int, ...] = ()
    if engine.window:
        room = max(1, engine.window - len(prefix) - max(map(len, suffixes)))
        cut = tuple(place for place, ids in enumerate(encoded) if len(ids) > room)
        encoded = [ids[:room] for ids in encoded]
    readings = engine.isolated.read(prefix, encoded, suffixes, depth, whole)
    real, null = (
        np.log(reading.mass[:, :, row:].mean(2) + 1e-9)
        for reading, row in zip(readings, asked_from, strict=True)
    )
    values = np.stack([real, real - null], -1).transpose(2, 0, 1, 3)
    # A local layer would see only the longest documents, which end nearest to the question.
    seeing = engine.seeing_layers(max(map(len, encoded)) + len(suffixes[0]))
    if seeing[0] < depth:
        values[:, np.setdiff1d(range(depth), seeing)] = 0
    return HeadFeatures(values, np.array([len(ids) for ids in encoded]), cut)
