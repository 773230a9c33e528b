"""Distractors for questions that have too few: the nearest answer-free passages by BM25."""

from collections.abc import Callable, Collection
from functools import cached_property
from random import Random

from midsight.core.types import Document
from midsight.data.tables.rows import Source
from midsight.text.lexical import Index

MAX_POOL = 20_000
"""A larger file is sampled, so that the time for one question does not grow with the file."""


class Miner:
    """Indexes the passages on first use: most files need no mining."""

    def __init__(self, source: Source, seed: int) -> None:
        self._source, self._seed = source, seed
        self.sampled = False

    @cached_property
    def pool(self) -> list[Document]:
        passages = self._source.corpus or (
            document
            for row in self._source.rows
            for document in (*row.example.documents, *row.unlisted_gold)
        )
        pool = [document for document in dict.fromkeys(passages) if not document.blank]
        self.sampled = len(pool) > MAX_POOL
        return Random(self._seed).sample(pool, MAX_POOL) if self.sampled else pool

    @cached_property
    def _index(self) -> Index:
        return Index([document.content for document in self.pool])

    def mine(
        self,
        question: str,
        count: int,
        taken: Collection[Document],
        leaks: Callable[[Document], bool],
    ) -> list[Document]:
        """Up to `count` passages, the nearest first."""
        found: list[Document] = []
        if count <= 0 or self._source.closed or not self.pool:
            return found
        texts = {document.text for document in taken}
        for index in self._index.nearest(question, len(texts) + 500 + 20 * count):
            document = self.pool[index]
            # A title equal to the question is, in a key-value file, its key with another value.
            if document.text not in texts and document.title != question and not leaks(document):
                texts.add(document.text)
                found.append(document)
                if len(found) == count:
                    break
        return found
