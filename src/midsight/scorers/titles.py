"""Who mentions whose title. The second document of a two-step question is named by the first."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from midsight.core.types import Document
from midsight.text.matching import words


class Titles:
    """Finds the documents' titles in a text, in time linear in its length."""

    def __init__(self, documents: Sequence[Document]) -> None:
        # "Kiss and Tell (1945 film)" is mentioned as "Kiss and Tell".
        self.of = [tuple(words(re.sub(r"\([^()]*\)", "", d.title))) for d in documents]
        self._known = set(self.of) - {()}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for title in self._known:
            self._lengths[title[0]].add(len(title))

    def within(self, text: str) -> set[tuple[str, ...]]:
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
    titles = Titles(documents)
    named = titles.within(question)
    mentions = [
        sorted(titles.within(document.text) - named - {own})
        for document, own in zip(documents, titles.of, strict=True)
    ]
    held: dict[tuple[str, ...], float] = defaultdict(float)
    citers: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for own, others, probability in zip(titles.of, mentions, probabilities, strict=True):
        held[own] += probability
        for title in others:
            citers[title].append(probability)
    return {
        "named": np.array([float(own in named) for own in titles.of]),
        "cited": np.array([np.mean(citers.get(own, 0.0)) for own in titles.of]),
        "citing": np.array([sum(held[title] for title in others) for others in mentions], float),
    }
