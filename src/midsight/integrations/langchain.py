"""Midsight as a LangChain document compressor."""

import os
from collections.abc import Sequence

from midsight.core import types
from midsight.core.errors import needs_extra
from midsight.integrations.adapter import Adapter
from midsight.integrations.arranger import Arranger, as_document
from midsight.integrations.audit_data import Questions, write_audit_data
from midsight.integrations.threads import in_thread

with needs_extra("langchain"):
    from langchain_core.callbacks import Callbacks
    from langchain_core.documents import BaseDocumentCompressor, Document
    from langchain_core.retrievers import RetrieverLike


class MidsightCompressor(Adapter, BaseDocumentCompressor):
    """Ranks and lays out documents as the profile says."""

    _arranger: Arranger

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        """Copies of the kept documents, in slot order."""
        result = []
        for place in self._arranger.arrange(query, self.convert(documents)):
            document = documents[place.index]
            metadata = {**document.metadata, **place.metadata, "relevance_score": place.score}
            result.append(document.model_copy(update={"metadata": metadata}))
        return result

    async def acompress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        return await in_thread(lambda: self.compress_documents(documents, query))

    @staticmethod
    def convert(documents: Sequence[Document]) -> list[types.Document]:
        return [as_document(document.page_content, document.metadata) for document in documents]


def save_audit_data(
    retriever: RetrieverLike, questions: Questions, path: str | os.PathLike[str]
) -> None:
    """Write what `retriever` finds for each question, for `midsight audit`."""
    write_audit_data(
        lambda question: MidsightCompressor.convert(retriever.invoke(question)), questions, path
    )
