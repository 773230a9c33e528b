"""Midsight as a LlamaIndex node postprocessor."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from midsight.data.types import Document
from midsight.errors import InputError, needs_extra
from midsight.integrations.arranger import Arranger, Place, as_document
from midsight.integrations.audit_data import Questions, write_audit_data
from midsight.integrations.threads import in_thread
from midsight.reader import Answer

with needs_extra("llamaindex"):
    from llama_index.core.postprocessor.types import BaseNodePostprocessor
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle


class MidsightPostprocessor(BaseNodePostprocessor):
    """Ranks, focuses and lays out nodes as the profile says.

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

    @classmethod
    def class_name(cls) -> str:
        return "MidsightPostprocessor"

    def answer(
        self,
        question: str,
        nodes: Sequence[NodeWithScore],
        fix: str | None = None,
        *,
        on_text: Callable[[str], None] | None = None,
    ) -> Answer:
        """Answer with the reader's own model, which is how to apply `steer`."""
        return self._arranger.answer(question, _converted(nodes), fix, on_text)

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if query_bundle is None:
            raise InputError("Ranking needs the question. Pass query_str or query_bundle.")
        places = self._arranger.arrange(query_bundle.query_str, _converted(nodes))
        return [_placed(nodes[place.index], place) for place in places]

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        return await in_thread(lambda: self._postprocess_nodes(nodes, query_bundle))


def save_audit_data(
    retriever: BaseRetriever, questions: Questions, path: str | os.PathLike[str]
) -> None:
    """Write what `retriever` finds for each question, for `midsight audit`."""
    write_audit_data(lambda question: _converted(retriever.retrieve(question)), questions, path)


def _converted(nodes: Sequence[NodeWithScore]) -> list[Document]:
    return [as_document(node.get_content(MetadataMode.NONE), node.metadata) for node in nodes]


def _placed(scored: NodeWithScore, place: Place) -> NodeWithScore:
    """A copy. LlamaIndex prints a node's metadata into prompts, so the added keys are excluded."""
    node, added = scored.node, place.metadata
    update: dict[str, Any] = {"metadata": {**node.metadata, **added}}
    for excluded in ("excluded_llm_metadata_keys", "excluded_embed_metadata_keys"):
        update[excluded] = list(dict.fromkeys([*getattr(node, excluded), *added]))
    return NodeWithScore(node=node.model_copy(update=update), score=place.score)
