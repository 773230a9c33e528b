"""A linear probe on the attention that the question pays to isolated documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsight.core.errors import InputError
from midsight.core.prompt import NULL_QUESTION, as_template
from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores

# The probe has a prompt of its own, so that it holds under any template that the user answers with.
_TEMPLATE = as_template().unnumbered()
_UNFITTED_HEADS = 8


def default_depth(layers: int) -> int:
    """The heads that find evidence lie in the middle layers."""
    return max(1, round(layers * 0.7))


def head_features(
    case: Case, documents: Sequence[Document], depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """[documents, depth, heads, 2] and the documents' [documents] lengths in tokens.

    The two features are the log of the question's mean attention on the document, and that minus
    the same under the null question.
    """
    tokens = case.local.tokens
    suffixes, asked_from = [], []
    for question in (case.question, NULL_QUESTION):
        prompt = tokens.encode(_TEMPLATE.write(question, [Document("x")]))
        start, stop = prompt.spans[0]
        prefix = tuple(prompt.ids[:start])
        # Each document ends with its own line break, which stands in for the suffix's first token.
        first = min(stop + 1, prompt.question[0])
        suffixes.append(tuple(prompt.ids[first : prompt.question[1]]))
        asked_from.append(prompt.question[0] - first)
    encoded = [tuple(tokens.plain(_TEMPLATE.line(d, 0) + "\n")) for d in documents]
    readings = case.local.isolated.read(prefix, encoded, suffixes, depth)
    asked, unasked = (
        np.log(reading.mass[:, :, row:].mean(2) + 1e-9)
        for reading, row in zip(readings, asked_from, strict=True)
    )
    features = np.stack([asked, asked - unasked], -1).transpose(2, 0, 1, 3)
    # A local layer would see only the longest documents, which end nearest to the question.
    seeing = case.local.seeing_layers(max(map(len, encoded)) + len(suffixes[0]))
    if seeing[0] < depth:
        features[:, np.setdiff1d(range(depth), seeing)] = 0
    return features, np.array([len(ids) for ids in encoded])


def unfitted_scores(features: np.ndarray) -> np.ndarray:
    """The mean log attention of the heads that this question moves most towards one document."""
    late = features[:, features.shape[1] // 3 :].reshape(len(features), -1, 2)
    gain = np.exp(late[..., 0]) - np.exp(late[..., 0] - late[..., 1])
    return late[:, np.argsort(-gain.max(0))[:_UNFITTED_HEADS], 0].mean(1)


@dataclass(frozen=True, kw_only=True)
class Heads(Scorer):
    """Selected heads (QRHead, arXiv 2506.09944) over isolated documents (APE, arXiv 2502.05431)."""

    name = "heads"
    stops_early = True

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        probe, engine = case.profile.probe, case.local
        if probe is None:
            features, _ = head_features(case, documents, default_depth(engine.all_layers))
            return Scores(unfitted_scores(features))
        if probe.depth > engine.layers or max(head for _, head in probe.heads) >= engine.heads:
            raise InputError("The profile names a head that the model lacks. Run `midsight fit`.")
        values = probe.apply(*head_features(case, documents, probe.depth))
        # A sorted sum does not depend on the order, even in its last bit.
        return Scores(values - np.sort(values).mean(), logits=True)
