"""Midsight as a Haystack ranker."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from midsight.core import types
from midsight.core.errors import needs_extra
from midsight.integrations.adapter import Adapter
from midsight.integrations.arranger import Arranger, as_document
from midsight.integrations.audit_data import Questions, write_audit_data
from midsight.integrations.threads import in_thread

with needs_extra("haystack"):
    from haystack import Document, component, default_to_dict


@component
class MidsightRanker(Adapter):
    """Ranks and lays out documents as the profile says.

    `model` is a `Reader`, or goes to `midsight.load` with `load_options` such as `profile`. It is
    loaded at `warm_up`, or on first use.
    """

    def __init__(
        self,
        model: Any,
        *,
        fix: str | None = None,
        scorer: str | None = None,
        top_k: int | None = None,
        budget: int | None = None,
        **load_options: Any,
    ) -> None:
        self._arranger = Arranger(model, fix, scorer, top_k, budget, load_options)

    def warm_up(self) -> None:
        self._arranger.open()

    def to_dict(self) -> dict[str, Any]:
        own = self._arranger
        return default_to_dict(
            self, fix=own.fix, scorer=own.scorer, top_k=own.top_n, budget=own.budget, **own.saved()
        )

    @component.output_types(documents=list[Document])
    def run(
        self, query: str, documents: list[Document], top_k: int | None = None
    ) -> dict[str, list[Document]]:
        """Copies of the kept documents, in slot order."""
        result = []
        for place in self._arranger.arrange(query, self.convert(documents), top_k):
            document = documents[place.index]
            result.append(replace(document, score=place.score, meta=document.meta | place.metadata))
        return {"documents": result}

    @component.output_types(documents=list[Document])
    async def run_async(
        self, query: str, documents: list[Document], top_k: int | None = None
    ) -> dict[str, list[Document]]:
        return await in_thread(lambda: self.run(query, documents, top_k))

    @staticmethod
    def convert(documents: Sequence[Document]) -> list[types.Document]:
        return [as_document(document.content, document.meta) for document in documents]


def save_audit_data(retriever: Any, questions: Questions, path: str | os.PathLike[str]) -> None:
    """Write what `retriever.run(query=...)` finds for each question, for `midsight audit`."""
    write_audit_data(
        lambda question: MidsightRanker.convert(retriever.run(query=question)["documents"]),
        questions,
        path,
    )
