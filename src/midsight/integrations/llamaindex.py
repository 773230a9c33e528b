"""Midsight as a LlamaIndex node postprocessor."""

import os
from collections.abc import Sequence
from typing import Any

from midsight.core.errors import InputError, needs_extra
from midsight.core.types import Document
from midsight.integrations.adapter import Adapter
from midsight.integrations.arranger import Arranger, Place, as_document
from midsight.integrations.audit_data import Questions, write_audit_data
from midsight.integrations.threads import in_thread

with needs_extra("llamaindex"):
    from llama_index.core.postprocessor.types import BaseNodePostprocessor
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle


class MidsightPostprocessor(Adapter, BaseNodePostprocessor):
    """Ranks and lays out nodes as the profile says."""

    _arranger: Arranger

    @classmethod
    def class_name(cls) -> str:
        return "MidsightPostprocessor"

    @staticmethod
    def convert(documents: Sequence[NodeWithScore]) -> list[Document]:
        return [as_document(_shown(d), d.metadata) for d in documents]

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if query_bundle is None:
            raise InputError("Ranking needs the question. Pass query_str or query_bundle.")
        places = self._arranger.arrange(query_bundle.query_str, self.convert(nodes))
        return [_placed(nodes[place.index], place) for place in places]

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        return await in_thread(lambda: self._postprocess_nodes(nodes, query_bundle))


def save_audit_data(
    retriever: BaseRetriever, questions: Questions, path: str | os.PathLike[str]
) -> None:
    """Write what `retriever` finds for each question, for `midsight audit`."""
    write_audit_data(
        lambda question: MidsightPostprocessor.convert(retriever.retrieve(question)),
        questions,
        path,
    )


def _shown(scored: NodeWithScore) -> str:
    """The text with the metadata that LlamaIndex shows to a model. The title has its own place."""
    node = scored.node
    if not (text := node.get_content(MetadataMode.NONE)).strip():
        return text
    hidden = {"excluded_llm_metadata_keys": [*node.excluded_llm_metadata_keys, "title"]}
    return node.model_copy(update=hidden).get_content(MetadataMode.LLM)


def _placed(scored: NodeWithScore, place: Place) -> NodeWithScore:
    """A copy. LlamaIndex prints a node's metadata into prompts, so the added keys are excluded."""
    node, added = scored.node, place.metadata
    update: dict[str, Any] = {"metadata": {**node.metadata, **added}}
    for excluded in ("excluded_llm_metadata_keys", "excluded_embed_metadata_keys"):
        update[excluded] = list(dict.fromkeys([*getattr(node, excluded), *added]))
    return NodeWithScore(node=node.model_copy(update=update), score=place.score)
