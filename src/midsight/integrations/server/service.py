"""Requests to calls of the reader, with the limits checked first. Knows nothing of HTTP."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any
from uuid import uuid4

from cachetools import LRUCache, cached

from midsight.core.errors import InputError, PromptTooLong
from midsight.core.types import Document, as_documents
from midsight.fixes.blind import Blind
from midsight.integrations.server import schema
from midsight.integrations.server.limits import Limits
from midsight.reader import Reader

_SLICE = 16_384  # characters counted at a time, so that counting can stop at a limit
_WARM_UP = "Which river flows through the town?", ["The river Olm does.", "Winters are long."]


@dataclass(frozen=True)
class Checked:
    """The documents of a request that is within the limits."""

    documents: tuple[Document, ...]
    usage: schema.Usage


class Service:
    """Making one runs each scorer once, so that no request is the first to load a model."""

    def __init__(self, reader: Reader, limits: Limits, fix: str | None, scorer: str | None) -> None:
        self._reader, self._limits, self._fix = reader, limits, fix
        self._scorer = reader.scorer(scorer)
        self._fix_scorer = scorer
        self._name = getattr(reader.model or reader.engine, "name", reader.profile.model)
        # Counting again would be a large share of the cost of documents that are in the cache.
        self._count = cached(LRUCache(4096), _digest, Lock())(reader.count_tokens)
        answering = reader.fix(fix, scorer=scorer).scorers if reader.model else []
        for each in {self._scorer, *answering}:
            reader.rank(*_WARM_UP, each)

    def check(self, request: schema.DocumentsRequest) -> Checked:
        limits = self._limits
        _within(len(request.documents), limits.documents, "documents", "documents")
        if isinstance(request, schema.AnswerRequest):
            if self._reader.model is None:
                raise InputError("This server only reranks. Start it without --scoring-only.")
            wanted = request.max_new_tokens or 0
            _within(wanted, limits.answer_tokens, "tokens to write", "answer-tokens")
        documents = _documents(request)
        asked = self._tokens([request.query], limits.query_tokens)
        _within(asked, limits.query_tokens, "tokens in its query", "query-tokens")
        total = asked + self._tokens([document.content for document in documents], limits.tokens)
        _within(total, limits.tokens, "tokens", "tokens")
        if isinstance(request, schema.AnswerRequest):
            self._check_window(request, total)
        return Checked(documents, schema.Usage(total_tokens=total))

    def rerank(self, request: schema.RerankRequest, checked: Checked) -> schema.RerankReply:
        read = [self._start(d, request.max_tokens_per_doc) for d in checked.documents]
        ranking = self._reader.rank(request.query, read, self._scorer)
        cut = {*ranking.cut, *(i for i, d in enumerate(read) if d != checked.documents[i])}
        scores = ranking.relevance
        results = []
        for index in ranking.order[: request.top_n or None]:
            results.append(schema.Result(index=index, relevance_score=scores[index]))
            if request.return_documents is not False:
                sent = request.documents[index]
                results[-1].document = {"text": sent} if isinstance(sent, str) else dict(sent)
        warnings = [f"The scorer read only the start of document {index}." for index in sorted(cut)]
        return schema.RerankReply(
            id=str(uuid4()),
            model=self._name,
            scorer=ranking.scorer,
            results=results,
            usage=checked.usage,
            meta=schema.Meta(warnings=warnings),
        )

    def answer(
        self,
        request: schema.AnswerRequest,
        checked: Checked,
        on_text: Callable[[str], None] | None = None,
    ) -> schema.AnswerReply:
        usual = min(self._reader.max_new_tokens, self._limits.answer_tokens)
        answer = self._reader.answer(
            request.query,
            checked.documents,
            request.fix or self._fix,
            max_new_tokens=request.max_new_tokens or usual,
            budget=request.budget,
            on_text=on_text,
            scorer=self._fix_scorer,
        )
        return schema.AnswerReply(
            id=str(uuid4()), model=self._name, usage=checked.usage, **vars(answer)
        )

    def _check_window(self, request: schema.AnswerRequest, tokens: int) -> None:
        """The engine would refuse such a prompt too, but only after scoring every document."""
        reader, window = self._reader, self._reader.window
        if not (fix := request.fix or self._fix) or request.budget:  # these make room
            return
        stack = reader.fix(fix)
        apart = any(isinstance(step, Blind) for step in stack.fixes)
        if window and tokens > window and not (stack.drops or apart):
            raise PromptTooLong(
                f"The request has {tokens:,} tokens, and the model's window is {window:,}. "
                "Send fewer documents, give a budget, or name no fix."
            )

    def _tokens(self, texts: list[str], limit: int) -> int:
        """The tokens in `texts`, counted no further than just past `limit`."""
        total = 0
        for piece in (t[at : at + _SLICE] for t in texts for at in range(0, len(t), _SLICE)):
            total += self._count(piece)
            if total > limit:
                break
        return total

    def _start(self, document: Document, tokens: int | None) -> Document:
        """`document` with no more of its text than has `tokens` tokens."""
        text, count = document.text, self._reader.count_tokens
        if tokens is None or count(text) <= tokens:
            return document
        size = bisect_right(range(1, len(text)), tokens, key=lambda stop: count(text[:stop]))
        return replace(document, text=text[:size])


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _within(count: int, limit: int, what: str, flag: str) -> None:
    if count > limit:
        raise InputError(
            f"The request has more than {limit:,} {what}. "
            f"Ask for less, or start the server with a larger --max-{flag}."
        )


def _documents(request: schema.DocumentsRequest) -> tuple[Document, ...]:
    names = list(dict.fromkeys(request.rank_fields or ()))
    items: list[Any] = list(request.documents)
    for index, item in enumerate(items):
        if isinstance(item, str):
            continue
        found = [name for name in names or ["text"] if item.get(name) is not None]
        if not found:
            raise InputError(
                f"Document {index} has no field {' or '.join(map(repr, names or ['text']))}. "
                "Send a string, or name the fields to read in rank_fields."
            )
        if names == ["text"]:
            items[index] = item["text"]
        elif names:
            items[index] = "\n".join(f"{name}: {item[name]}" for name in found)
    return as_documents(items)
