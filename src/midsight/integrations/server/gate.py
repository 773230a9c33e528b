"""What every request passes before the application sees it."""

import asyncio
import codecs

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from midsight.integrations.server.access import require_key, require_local
from midsight.integrations.server.limits import Limits
from midsight.integrations.server.queue import Queue


class Gate:
    """ASGI middleware. All work is asked for by POST; GET gives only health and the docs."""

    def __init__(self, app: ASGIApp, key: str | None, limits: Limits, queue: Queue) -> None:
        self._app, self._key, self._limits, self._queue = app, key, limits, queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            if not self._key:
                require_local(request)
            if request.method != "POST":
                return await self._app(scope, receive, send)
            if self._key:
                require_key(request, self._key)
            self._queue.refuse_if_full()
            body = await self._body(request)
            with self._queue.place():
                await self._until_disconnect(request, body, send)
        except HTTPException as refusal:
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await reply(scope, receive, send)
        except ClientDisconnect:
            pass
        return None

    async def _body(self, request: Request) -> bytes:
        self._check_size(int(request.headers.get("content-length", 0)))
        # Browsers send other types across sites without asking the server first.
        kind = request.headers.get("content-type", "").partition(";")[0]
        if kind.strip().lower() != "application/json":
            raise HTTPException(415, "Send JSON, with the header 'Content-Type: application/json'.")
        body = bytearray()
        try:
            async with asyncio.timeout(self._limits.upload_seconds):
                async for chunk in request.stream():
                    body += chunk
                    self._check_size(len(body))
        except TimeoutError:
            raise HTTPException(
                408,
                f"The body took more than {self._limits.upload_seconds} s to arrive. Send it "
                "again, or start the server with a larger --max-upload-seconds.",
                {"Connection": "close"},
            ) from None
        try:  # unlike FastAPI's parser, this one refuses lone surrogates, NaN and deep nesting
            from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(422, f"The body is not valid JSON in UTF-8: {error}.") from None
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._limits.body_bytes:
            raise HTTPException(
                413,
                f"The body has more than {self._limits.body_bytes:,} bytes. Send less, or start "
                "the server with a larger --max-body-bytes.",
            )

    async def _until_disconnect(self, request: Request, body: bytes, send: Send) -> None:
        """Run the application, and cancel it if the client goes away."""
        inbox: asyncio.Queue[Message] = asyncio.Queue()
        inbox.put_nowait({"type": "http.request", "body": body})
        working = asyncio.ensure_future(self._app(request.scope, inbox.get, send))
        gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnect comes
        try:
            await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            working.cancel()
            await asyncio.wait([working])
        if not working.cancelled():
            working.result()
