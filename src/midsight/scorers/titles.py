"""Who mentions whose title. The second document of a two-step question is named by the first."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from midsight.core.types import Document
from midsight.text.matching import words


class Titles:
    """Which titles the question and the documents mention, found in time linear in their length."""

    def __init__(self, question: str, documents: Sequence[Document]) -> None:
        # "Kiss and Tell (1945 film)" is mentioned as "Kiss and Tell".
        self.of = [tuple(words(re.sub(r"\([^()]*\)", "", d.title))) for d in documents]
        self._known = set(self.of) - {()}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for title in self._known:
            self._lengths[title[0]].add(len(title))
        self.named = self._within(question)
        self.citers: dict[tuple[str, ...], list[int]] = defaultdict(list)
        """For each title that the question does not name, the other documents that mention it."""
        for place, (document, own) in enumerate(zip(documents, self.of, strict=True)):
            for title in sorted(self._within(document.text) - self.named - {own}):
                self.citers[title].append(place)

    def _within(self, text: str) -> set[tuple[str, ...]]:
        found = words(text) if self._known else []
        return self._known & {
            tuple(found[start : start + length])
            for start, word in enumerate(found)
            for length in self._lengths.get(word, ())
        }


def title_signals(
    question: str, documents: Sequence[Document], probabilities: np.ndarray
) -> dict[str, np.ndarray]:
    """For each document: is it `named` by the question, `cited` by a likely document, and is it
    `citing` a likely one? A title that many documents mention counts for little.
    """
    titles = Titles(question, documents)
    held: dict[tuple[str, ...], float] = defaultdict(float)
    for own, probability in zip(titles.of, probabilities, strict=True):
        held[own] += probability
    cited, citing = {}, np.zeros(len(documents))
    for title, places in titles.citers.items():
        cited[title] = probabilities[places].mean()
        citing[places] += held[title]
    return {
        "named": np.array([float(own in titles.named) for own in titles.of]),
        "cited": np.array([cited.get(own, 0.0) for own in titles.of]),
        "citing": citing,
    }
