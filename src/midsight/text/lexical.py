"""BM25 over the words that answer matching uses."""

import logging
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from midsight.text.matching import words


def terms(text: str) -> list[str]:
    """Words, and pairs of neighbouring characters in scripts without spaces."""
    found = words(text)
    pairs = [a + b for a, b in pairwise(found) if len(a + b) == 2 and min(a, b) >= "\u0e00"]
    return found + pairs


class Index:
    """BM25 scores of a fixed list of texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
        self._bm25 = bm25s.BM25()
        # The empty term stands in for a text without words; no query holds it.
        self._bm25.index([terms(text) or [""] for text in texts], show_progress=False)

    def scores(self, query: str) -> np.ndarray:
        known = self._bm25.get_tokens_ids(terms(query))
        return np.asarray(self._bm25.get_scores_from_ids(known), np.float64)

    def nearest(self, query: str, count: int) -> np.ndarray:
        """The indices of the best `count` texts, the best first."""
        return np.argsort(-self.scores(query), kind="stable")[:count]
