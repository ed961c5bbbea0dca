"""The sidecar's routes: streamable HTTP, legacy SSE, the metrics and the two probes."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from connector import limits
from connector.errors import ConnectorError
from connector.ragflow import Connector, Ragflow
from connector.ragflow.cache import Cache
from connector.server.bodies import Bodies, replaying
from connector.server.gate import Gate, origins, refusal
from connector.server.metrics import Metrics
from connector.server.service import Service
from connector.settings import Settings

_READY_SECONDS = 3


def application(service: Service) -> Starlette:
    settings = service.settings
    streamable = _Streamable(service)
    sse = _LegacySse(service)
    bodies = Bodies()
    probe = Connector(settings)  # A pool of its own, so that a busy server still counts as ready.

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with streamable.running():
            yield
        await probe.close()

    def gated(paths: tuple[str, ...], app: ASGIApp, methods: list[str] | None = None) -> list[Route]:
        return [Route(path, Gate(app, settings), methods=methods) for path in paths]

    routes = [
        *gated(("/mcp", "/mcp/"), bodies.before(streamable.answer)),
        *gated(("/sse", "/sse/"), sse.stream, ["GET"]),
        *gated(("/sse", "/sse/", "/", "/messages/", "/messages"), bodies.before(sse.post), ["POST"]),
        Route("/metrics", Gate(Metrics(service), _for_operators(settings)), methods=["GET"]),
        Route("/health", _health),
        Route("/ready", _Readiness(probe).answer),
    ]
    middleware = []
    if allowed := origins(settings):
        middleware.append(
            Middleware(CORSMiddleware, allow_origins=allowed, allow_methods=["GET", "POST"], allow_headers=["*"])
        )
    return Starlette(routes=routes, middleware=middleware, lifespan=lifespan)


def _for_operators(settings: Settings) -> Settings:
    """In passthrough mode any key passes the gate, so only the token proves an operator."""
    if settings.auth_mode == "passthrough":
        return settings.model_copy(update={"auth": "token", "api_key": ""})
    return settings


class _Streamable:
    """Plain JSON replies, as RAGFlow's own server gives; an event stream only for a caller that asks for progress."""

    def __init__(self, service: Service) -> None:
        self._json = StreamableHTTPSessionManager(service.server, stateless=True, json_response=True)
        self._events = StreamableHTTPSessionManager(service.server, stateless=True)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._json.run(), self._events.run():
            yield

    async def answer(self, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        if _asks_for_progress(body) and "text/event-stream" in Headers(scope=scope).get("accept", ""):
            await self._events.handle_request(scope, replaying(body, receive), send)
            return
        # With JSON replies the SDK runs on after the caller hangs up, and would keep RAGFlow busy for nobody.
        answer = asyncio.ensure_future(self._json.handle_request(scope, replaying(body, receive), send))
        hang_up = asyncio.ensure_future(receive())
        try:
            await asyncio.wait((answer, hang_up), return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            answer.cancel()
        if answer.done():
            answer.result()


def _asks_for_progress(body: bytes) -> bool:
    try:
        return "progressToken" in json.loads(body)["params"]["_meta"]
    except (ValueError, LookupError, TypeError, RecursionError):  # The SDK says what is wrong with it.
        return False


class _LegacySse:
    """A stream tells its client to post to `?session_id=...`. With no path, that holds behind a proxy's prefix too.

    Some clients append it to the host, and so post to `/`.
    """

    def __init__(self, service: Service) -> None:
        self._transport = SseServerTransport("/")
        self._server = service.server
        self._streams = 0

    async def stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._streams >= limits.SSE_STREAMS:
            message = f"{limits.SSE_STREAMS} SSE streams are open. Try again later, or connect to /mcp."
            await refusal(503, message, Retry_After="5")(scope, receive, send)
            return

        async def without_path(message: Message) -> None:  # The SDK can only write an address that starts with one.
            if message.get("body", b"").startswith(b"event: endpoint"):
                message = {**message, "body": message["body"].replace(b"/?", b"?")}
            await send(message)

        self._streams += 1
        try:
            async with self._transport.connect_sse(scope, receive, without_path) as (incoming, outgoing):
                await self._server.run(incoming, outgoing, self._server.create_initialization_options())
        finally:
            self._streams -= 1

    async def post(self, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        if b"session_id=" in scope["query_string"]:
            await self._transport.handle_post_message(scope, replaying(body, receive), send)
        else:  # A client that tries streamable HTTP first takes 405 as its cue to open a stream.
            await refusal(405, "Post to /mcp, or first open /sse with GET.", Allow="GET")(scope, receive, send)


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
