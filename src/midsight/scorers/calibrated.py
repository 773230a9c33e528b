"""The paper's calibration: attention minus that of a neutral document in the same slot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from midsight.core.types import Document
from midsight.scorers.attention import Attention, last_row_attention
from midsight.scorers.base import Case, Scores

_NEUTRAL = (
    "This passage is here to fill a place in the list. It describes nothing in particular and "
    "makes no claim about any person, place or event. The sentences follow one another in an "
    "ordinary way, and each of them could be left out without any loss. A reader will find no "
    "fact in them that is worth keeping. They are of usual length and are written in plain words."
)


def neutral_document(case: Case, documents: Sequence[Document]) -> Document:
    """One fixed paragraph, repeated or cut to about the documents' median length in tokens."""
    length = np.median([len(case.local.tokens.plain(document.text)) for document in documents])
    source = _NEUTRAL.split()
    count = round(length * len(source) / len(case.local.tokens.plain(_NEUTRAL)))
    title = "Untitled" if any(document.title for document in documents) else ""
    return Document(" ".join(islice(cycle(source), max(1, count))), title)


def neutral_attention(case: Case, documents: Sequence[Document]) -> np.ndarray:
    """[layers, heads, slots]: the attention on the neutral document when it takes each slot.

    Prompt k shares everything before slot k with the real prompt, which is read first.
    """
    neutral, tokens = neutral_document(case, documents), case.local.tokens
    last_row_attention(case, tokens.encode(case.template.write(case.question, documents)))
    columns = []
    for slot in range(len(documents)):
        swapped = [*documents[:slot], neutral, *documents[slot + 1 :]]
        with case.workspace.scratch():
            prompt = tokens.encode(case.template.write(case.question, swapped))
            columns.append(last_row_attention(case, prompt)[..., slot])
    return np.stack(columns, -1)


@dataclass(frozen=True, kw_only=True)
class Calibrated(Attention):
    """Calibrated attention (Hsieh et al., arXiv 2406.16008): Attn(d_k, k) - Attn(dummy, k)."""

    name = "calibrated"

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        plain = super().score(case, documents)
        assert plain.prompt is not None
        layers = case.local.seeing_layers(len(plain.prompt.ids))
        bias = neutral_attention(case, documents)[layers].mean((0, 1))
        return replace(plain, values=plain.values - bias)
