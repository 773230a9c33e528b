"""An answer as server-sent events: `text` for each piece, then `done` or `error`."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from fastapi.responses import StreamingResponse

from midsight.core.errors import MidsightError
from midsight.integrations.server.keys import explained
from midsight.integrations.server.schema import AnswerReply

MEDIA_TYPE = "text/event-stream"

Answering = Callable[[Callable[[str], None]], Awaitable[AnswerReply]]


async def streamed(answer: Answering) -> StreamingResponse:
    """The reply starts with the first piece, so that a failure before it has its own status."""
    events = _events(answer)
    first = await anext(events)

    async def body() -> AsyncIterator[str]:
        try:
            yield first
            async for event in events:
                yield event
        except MidsightError as error:
            yield _event("error", {"detail": explained(error)})

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(body(), media_type=MEDIA_TYPE, headers=headers)


async def _events(answer: Answering) -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    pieces: asyncio.Queue[str | None] = asyncio.Queue()

    def on_text(piece: str) -> None:
        loop.call_soon_threadsafe(pieces.put_nowait, piece)

    work = asyncio.ensure_future(answer(on_text))
    work.add_done_callback(lambda _: pieces.put_nowait(None))
    try:
        while (piece := await pieces.get()) is not None:
            yield _event("text", {"delta": piece})
        yield _event("done", work.result().model_dump())
    finally:
        work.cancel()


def _event(name: str, data: dict[str, Any]) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
