"""Midsight as a LangChain document compressor."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from midsight.data import types
from midsight.errors import needs_extra
from midsight.integrations.arranger import Arranger, as_document
from midsight.integrations.audit_data import Questions, write_audit_data
from midsight.integrations.threads import in_thread
from midsight.reader import Answer

with needs_extra("langchain"):
    from langchain_core.callbacks import Callbacks
    from langchain_core.documents import BaseDocumentCompressor, Document
    from langchain_core.retrievers import RetrieverLike


class MidsightCompressor(BaseDocumentCompressor):
    """Ranks, focuses and lays out documents as the profile says.

    `model` is a `Reader`, or goes to `midsight.load` with `load_options` such as `profile`.
    """

    _arranger: Arranger

    def __init__(
        self,
        model: Any,
        *,
        fix: str | None = None,
        scorer: str | None = None,
        top_n: int | None = None,
        **load_options: Any,
    ) -> None:
        super().__init__()
        self._arranger = Arranger(model, fix, scorer, top_n, load_options)
        self._arranger.open()

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        """Copies of the kept documents, in slot order."""
        result = []
        for place in self._arranger.arrange(query, _converted(documents)):
            document = documents[place.index]
            metadata = {**document.metadata, **place.metadata, "relevance_score": place.score}
            result.append(document.model_copy(update={"metadata": metadata}))
        return result

    async def acompress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        return await in_thread(lambda: self.compress_documents(documents, query))

    def answer(
        self,
        question: str,
        documents: Sequence[Document],
        fix: str | None = None,
        *,
        on_text: Callable[[str], None] | None = None,
    ) -> Answer:
        """Answer with the reader's own model, which is how to apply `steer`."""
        return self._arranger.answer(question, _converted(documents), fix, on_text)


def save_audit_data(
    retriever: RetrieverLike, questions: Questions, path: str | os.PathLike[str]
) -> None:
    """Write what `retriever` finds for each question, for `midsight audit`."""
    write_audit_data(lambda question: _converted(retriever.invoke(question)), questions, path)


def _converted(documents: Sequence[Document]) -> list[types.Document]:
    return [as_document(document.page_content, document.metadata) for document in documents]
