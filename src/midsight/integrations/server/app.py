"""The routes, their OpenAPI description, and errors as replies."""

import asyncio
from dataclasses import fields
from typing import Any

import midsight
from midsight.core.errors import InputError, MidsightError, needs_extra
from midsight.integrations.server.keys import explained
from midsight.integrations.server.limits import Limits
from midsight.reader import Reader

with needs_extra("serve"):
    from fastapi import APIRouter, Depends, FastAPI, Request
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import JSONResponse
    from fastapi.security import HTTPBearer
    from fastapi_offline import FastAPIOffline

    from midsight.integrations.server import events, schema
    from midsight.integrations.server.gate import Gate
    from midsight.integrations.server.queue import Queue
    from midsight.integrations.server.service import Service

_REFUSALS = {
    401: "The key is missing or wrong.",
    403: "A server with no key was called by another name, or by another site's page.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is not marked as JSON.",
    422: "The request is malformed, or past a limit.",
    429: "The queue is full. Retry-After gives the seconds to wait.",
}


def create_app(
    reader: Reader,
    *,
    key: str | None = None,
    limits: Limits | None = None,
    fix: str | None = None,
    scorer: str | None = None,
) -> FastAPI:
    """The ASGI application. With no `key` it answers only on loopback."""
    limits = limits or Limits()
    service = Service(reader, limits, fix, scorer)
    upstream = reader.model is not None and not reader.is_local
    # A local model's passes take turns, so more threads than one would only hold more memory.
    queue = Queue(limits.queue, reader.concurrency or 1)

    # The docs page asks for the key, so its scripts come from this server and not from a CDN.
    app = FastAPIOffline(
        title="Midsight",
        version=midsight.__version__,
        description=_description(limits),
        redoc_url=None,
    )
    app.add_middleware(Gate, key=key, limits=limits, queue=queue)
    app.include_router(_work_routes(service, queue, keyed=bool(key)))

    @app.get("/health")
    async def health() -> schema.Health:
        """Needs no key, and does not wait for the model."""
        cached = reader.engine.isolated.cached_bytes if reader.engine else 0
        return schema.Health(status="ok", requests=queue.in_hand, cached_bytes=cached)

    @app.exception_handler(MidsightError)
    async def failed(request: Request, error: MidsightError) -> JSONResponse:
        status = 422 if isinstance(error, InputError) else 502 if upstream else 500
        return JSONResponse({"detail": explained(error)}, status)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors()[:4]]
        return JSONResponse({"detail": " ".join(faults)}, 422)

    return app


def _work_routes(service: Service, queue: Queue, *, keyed: bool) -> APIRouter:
    router = APIRouter(
        # The gate checks the key before a body is read. This only tells OpenAPI of it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if keyed else [],
        responses={
            status: {"model": schema.Refusal, "description": cause}
            for status, cause in _REFUSALS.items()
        },
    )

    async def rerank(request: schema.RerankRequest) -> schema.RerankReply | list[schema.BareResult]:
        """Rank the documents. Takes the requests of Cohere (v1 and v2), Jina, vLLM and TEI."""
        checked = await asyncio.to_thread(service.check, request)
        reply = await queue.run(lambda: service.rerank(request, checked))
        if request.texts is None:
            return reply
        return [schema.BareResult(index=r.index, score=r.relevance_score) for r in reply.results]

    for path in ("/v1/rerank", "/v2/rerank", "/rerank"):
        router.post(path, response_model_exclude_unset=True)(rerank)

    @router.post(
        "/v1/answer",
        response_model=schema.AnswerReply,
        responses={200: {"content": {events.MEDIA_TYPE: {}}}},
    )
    async def answer(request: schema.AnswerRequest) -> Any:
        """Answer from the documents. With `stream`, `text` events come before a `done` event."""
        checked = await asyncio.to_thread(service.check, request)

        async def reply(on_text: Any = None) -> schema.AnswerReply:
            return await queue.run(lambda: service.answer(request, checked, on_text))

        return await (events.streamed(reply) if request.stream else reply())

    return router


def _description(limits: Limits) -> str:
    lines = [f"- {getattr(limits, f.name):,} {f.metadata['meaning']}" for f in fields(limits)]
    return "Rerank documents, and answer from them. This server allows:\n\n" + "\n".join(lines)
