"""The sidecar's routes: streamable HTTP, legacy SSE and the two probes."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from connector import limits
from connector.errors import ConnectorError
from connector.ragflow import Connector, Ragflow
from connector.ragflow.cache import Cache
from connector.server.gate import Gate, origins, refusal
from connector.server.service import Service

_READY_SECONDS = 3


def application(service: Service) -> Starlette:
    streamable = _Streamable(service)
    sse = _LegacySse(service)
    probe = Connector(service.settings)  # A pool of its own, so that a busy server still counts as ready.

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with streamable.running():
            yield
        await probe.close()

    def gated(paths: tuple[str, ...], app: ASGIApp, methods: list[str] | None = None) -> list[Route]:
        guarded = Gate(RequestBodyLimitMiddleware(app, limits.MESSAGE_BYTES), service.settings)
        return [Route(path, guarded, methods=methods) for path in paths]

    routes = [
        *gated(("/mcp", "/mcp/"), streamable),
        *gated(("/sse", "/sse/"), sse.stream, ["GET"]),
        *gated(("/messages/", "/messages"), sse.transport.handle_post_message),
        Route("/health", _health),
        Route("/ready", _Readiness(probe).answer),
    ]
    allowed = origins(service.settings)
    cors = Middleware(CORSMiddleware, allow_origins=allowed, allow_methods=["GET", "POST"], allow_headers=["*"])
    return Starlette(routes=routes, middleware=[cors] if allowed else [], lifespan=lifespan)


class _Streamable:
    """Plain JSON replies, as RAGFlow's own server gives; an event stream only for a caller that asks for progress."""

    def __init__(self, service: Service) -> None:
        self._json = StreamableHTTPSessionManager(service.server, stateless=True, json_response=True)
        self._events = StreamableHTTPSessionManager(service.server, stateless=True)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._json.run(), self._events.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            body = await request.body()
        except ClientDisconnect:
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        if b'"progressToken"' in body and "text/event-stream" in request.headers.get("accept", ""):
            await self._events.handle_request(scope, replay, send)
            return
        # With JSON replies the SDK runs on after the caller hangs up, and would keep RAGFlow busy for nobody.
        answer = asyncio.ensure_future(self._json.handle_request(scope, replay, send))
        hang_up = asyncio.ensure_future(receive())
        try:
            await asyncio.wait((answer, hang_up), return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            answer.cancel()
        if answer.done():
            answer.result()


class _LegacySse:
    def __init__(self, service: Service) -> None:
        self.transport = SseServerTransport("/messages/")
        self._server = service.server
        self._streams = 0

    async def stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._streams >= limits.SSE_STREAMS:
            message = f"{limits.SSE_STREAMS} SSE streams are open. Try again later, or connect to /mcp."
            await refusal(503, message, Retry_After="5")(scope, receive, send)
            return
        self._streams += 1
        try:
            async with self.transport.connect_sse(scope, receive, send) as (incoming, outgoing):
                await self._server.run(incoming, outgoing, self._server.create_initialization_options())
        finally:
            self._streams -= 1


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


class _Readiness:
    """Anyone may ask, so the answer is only yes or no, and RAGFlow is asked at most once a second."""

    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._answers = Cache(1, ttl=1, patience=2 * _READY_SECONDS)

    async def answer(self, request: Request) -> Response:
        ready = (await self._answers.get("ready", self._probe, -math.inf, time.monotonic() + 60)).result
        return JSONResponse({"ready": ready}, 200 if ready else 503)

    async def _probe(self) -> bool:
        settings = self._connector.settings
        ragflow = Ragflow(self._connector, settings.api_key)
        try:
            async with asyncio.timeout(_READY_SECONDS):
                await (ragflow.check_reach() if settings.auth_mode == "passthrough" else ragflow.check_key())
        except (ConnectorError, TimeoutError):
            return False
        return True
