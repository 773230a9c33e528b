"""A linear probe on the attention that the question pays to isolated documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsight.data.types import Document
from midsight.prompt import NULL_QUESTION, as_template
from midsight.scorers.base import Case, Scorer, Scores

# The probe has a prompt of its own, so that it holds under any template that the user answers with.
_TEMPLATE = as_template().unnumbered()


def head_features(
    case: Case, documents: Sequence[Document], depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """[documents, depth, heads, features] and [documents] log lengths, centred over documents."""
    tokens = case.local.tokens
    suffixes, rows = [], []
    for question in (case.question, NULL_QUESTION):
        prompt = tokens.encode(_TEMPLATE.write(question, [Document("x")]))
        start, stop = prompt.spans[0]
        prefix = tuple(prompt.ids[:start])
        suffixes.append(tuple(prompt.ids[stop + 1 :]))
        rows.append(slice(prompt.question[0] - stop - 1, prompt.question[1] - stop - 1))
    encoded = [tuple(tokens.plain(_TEMPLATE.line(d, 0) + "\n")) for d in documents]
    real, null = case.local.isolated.read(prefix, encoded, suffixes, depth)
    asked = np.log(real.mass[:, :, rows[0]].mean(2) + 1e-9)
    unasked = np.log(null.mass[:, :, rows[1]].mean(2) + 1e-9)
    features = np.stack([asked, asked - unasked], -1).transpose(2, 0, 1, 3)
    lengths = np.log([len(ids) for ids in encoded])
    return features - features.mean(0), lengths - lengths.mean()


@dataclass(frozen=True, kw_only=True)
class Heads(Scorer):
    """Selected heads (QRHead, arXiv 2506.09944) over isolated documents (APE, arXiv 2502.05431)."""

    name = "heads"

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        probe = case.profile.probe
        if probe is None:
            depth = max(1, case.local.layers * 2 // 3)
            features, _ = head_features(case, documents, depth)
            return Scores(features[:, depth // 2 :, :, 1].mean((1, 2)))
        features, lengths = head_features(case, documents, probe.depth)
        layers, heads = np.transpose(probe.heads)
        values = (features[:, layers, heads] * probe.weights).sum((1, 2)) + probe.length * lengths
        return Scores(values, logits=True)
