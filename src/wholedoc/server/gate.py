"""What is turned away before its body is read: strangers, oversized requests, and any beyond the queue's room."""

import asyncio
import secrets
from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 50_000_000  # in a request

_MOST_BYTES_HELD = 5 * MOST_BYTES
_SILENT_SECONDS = 30  # in the middle of a body, which holds a place in the queue


@dataclass
class Gate:
    app: ASGIApp
    key: str | None
    room: int  # for requests that wait or are being answered
    hosts: Collection[str] | None  # the names to answer to. A web page could point its own at this machine
    requests: int = 0
    held: int = 0  # their bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, is_work = Headers(scope=scope), scope["method"] == "POST"
        size = MOST_BYTES if "transfer-encoding" in headers else int(headers.get("content-length", 0))
        if refusal := self._for_host(headers) or (self._for_work(headers, size) if is_work else None):
            return await refusal(scope, receive, send)
        if not is_work:
            return await self.app(scope, receive, send)

        async def receive_in_time() -> Message:
            try:
                async with asyncio.timeout(_SILENT_SECONDS):
                    return await receive()
            except TimeoutError:
                raise HTTPException(408, "The rest of the request did not come.") from None

        self.requests, self.held = self.requests + 1, self.held + size
        try:
            return await self.app(scope, receive_in_time, send)
        finally:
            self.requests, self.held = self.requests - 1, self.held - size

    def _for_host(self, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self.hosts is None or name in self.hosts:
            return None
        return _refusal(403, "This server answers only to localhost, unless it has an API key.")

    def _for_work(self, headers: Headers, size: int) -> JSONResponse | None:
        given = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
        if self.key and not secrets.compare_digest(given.encode("latin-1"), self.key.encode()):
            return _refusal(401, "Give the API key, as X-API-Key or a Bearer token.", {"WWW-Authenticate": "Bearer"})
        if headers.get("sec-fetch-site") == "cross-site":
            return _refusal(403, "Pages of other sites may not use this server.")
        if size > MOST_BYTES:
            return _refusal(413, f"The request has {size:,} bytes, and the limit is {MOST_BYTES:,}. Send less at once.")
        if self.requests >= self.room or self.held + size > _MOST_BYTES_HELD:
            return _refusal(503, "The queue is full. Try again shortly.", {"Retry-After": "1"})
        return None


def _refusal(status: int, reason: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": reason}, status, headers)
