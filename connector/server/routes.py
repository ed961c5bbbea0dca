"""The HTTP routes: streamable HTTP, legacy SSE, metrics, and the health and readiness probes."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from urllib.parse import urlencode

from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from connector import limits
from connector.errors import ConnectorError, SettingsError
from connector.ragflow import Connector, Ragflow
from connector.ragflow.cache import Cache
from connector.server import client_defaults
from connector.server.gate import Gate, client_id, log_and_refuse, origins, refusal
from connector.server.metrics import Metrics
from connector.server.quota import Quota
from connector.server.service import Service
from connector.settings import Settings

_READY_SECONDS = 3

_BodyHandler = Callable[[bytes, Scope, Receive, Send], Awaitable[None]]


def application(service: Service) -> Starlette:
    settings = service.settings
    streamable = _StreamableHttp(service)
    sse = _LegacySse(service)
    body_reader = _BodyReader()
    # The readiness probe has its own connection pool, so that a busy server still reports that it is ready.
    probe_connector = Connector(settings)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with streamable.running():
            yield
        await probe_connector.close()

    def gated(paths: tuple[str, ...], app: ASGIApp, methods: list[str] | None = None) -> list[Route]:
        return [Route(path, Gate(_with_client_defaults(app), settings), methods=methods) for path in paths]

    routes = [
        *gated(("/mcp", "/mcp/"), body_reader.wrap(streamable.handle)),
        *gated(("/sse", "/sse/"), sse.stream, ["GET"]),
        *gated(("/sse", "/sse/", "/", "/messages/", "/messages"), body_reader.wrap(sse.post), ["POST"]),
        Route("/metrics", Gate(Metrics(service), _metrics_auth_settings(settings)), methods=["GET"]),
        Route("/health", _health),
        Route("/ready", _Readiness(probe_connector).handle),
    ]
    middleware = []
    if allowed := origins(settings):
        middleware.append(
            Middleware(CORSMiddleware, allow_origins=allowed, allow_methods=["GET", "POST"], allow_headers=["*"])
        )
    return Starlette(routes=routes, middleware=middleware, lifespan=lifespan)


def _metrics_auth_settings(settings: Settings) -> Settings:
    """Require MCP_AUTH_TOKEN for /metrics in passthrough mode, where the Gate would otherwise accept any key.

    If no token is set, /metrics refuses every request in that mode.
    """
    if settings.auth_mode == "passthrough":
        return settings.model_copy(update={"auth": "token", "api_key": ""})
    return settings


def _with_client_defaults(app: ASGIApp) -> ASGIApp:
    """Return an ASGI app that stores the client's defaults in `scope["client_defaults"]`, or refuses a bad value."""

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            scope["client_defaults"] = client_defaults.parse(Request(scope).query_params)
        except SettingsError as error:
            await log_and_refuse(scope, 400, str(error))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return wrapper


class _BodyReader:
    """Reads request bodies within limits on the size of a body, its time to arrive, and the memory of all bodies."""

    def __init__(self) -> None:
        self._quota = Quota(limits.BODIES_BYTES)

    def wrap(self, handler: _BodyHandler) -> ASGIApp:
        """Return an ASGI app that reads the whole body and then passes it to `handler`."""

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            with ExitStack() as cleanup:
                try:
                    async with asyncio.timeout(limits.BODY_SECONDS):
                        body_or_error = await self._read(Request(scope, receive), cleanup)
                except ClientDisconnect:
                    return
                except TimeoutError:
                    message = f"The body did not arrive within {limits.BODY_SECONDS} seconds. Send it again."
                    body_or_error = refusal(408, message, Connection="close")
                if isinstance(body_or_error, Response):
                    await body_or_error(scope, receive, send)
                else:
                    await handler(body_or_error, scope, receive, send)

        return app

    async def _read(self, request: Request, cleanup: ExitStack) -> bytes | Response:
        """Return the body, or an error response. The body counts against the quota until `cleanup` is closed."""
        if int(request.headers.get("content-length", 0)) > limits.MESSAGE_BYTES:
            return _body_too_large()
        client = client_id(request.scope)
        body = bytearray()
        async for part in request.stream():
            body += part
            if len(body) > limits.MESSAGE_BYTES:
                return _body_too_large()
            # Small bodies are exempt from the quota, so that large bodies cannot block ordinary calls.
            if part and len(body) > limits.SMALL_BODY_BYTES:
                if not self._quota.acquire(client, len(part)):
                    return refusal(503, "Too many large requests are in flight. Try again.", Retry_After="5")
                cleanup.callback(self._quota.release, client, len(part))
        return bytes(body)


def _body_too_large() -> Response:
    return refusal(413, f"The body is over {limits.MESSAGE_BYTES // limits.MIB} MiB. Send a shorter one.")


def _replay_body(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` function that delivers the body again, because the SDK expects to read the body itself."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


class _StreamableHttp:
    """Replies with plain JSON, as RAGFlow's own server does. A caller that asks for progress gets an event stream."""

    def __init__(self, service: Service) -> None:
        self._json = StreamableHTTPSessionManager(service.server, stateless=True, json_response=True)
        self._events = StreamableHTTPSessionManager(service.server, stateless=True)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._json.run(), self._events.run():
            yield

    async def handle(self, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        if _asks_for_progress(body) and "text/event-stream" in Headers(scope=scope).get("accept", ""):
            await self._events.handle_request(scope, _replay_body(body, receive), send)
            return
        # With JSON replies, the SDK does not cancel a call when the client disconnects. Cancel it here to free RAGFlow.
        answer = asyncio.ensure_future(self._json.handle_request(scope, _replay_body(body, receive), send))
        disconnect = asyncio.ensure_future(receive())
        try:
            await asyncio.wait((answer, disconnect), return_when=asyncio.FIRST_COMPLETED)
        finally:
            disconnect.cancel()
            answer.cancel()
        if answer.done():
            answer.result()


def _asks_for_progress(body: bytes) -> bool:
    try:
        return "progressToken" in json.loads(body)["params"]["_meta"]
    except (ValueError, LookupError, TypeError, RecursionError):  # The SDK reports a malformed body.
        return False


class _LegacySse:
    """The HTTP+SSE transport of older MCP clients.

    A stream tells its client to post messages to the relative URL `?session_id=...`. That URL has no path, so it also
    works behind a proxy that adds a path prefix. Some clients append the URL to the host name, and so post to `/`.
    """

    def __init__(self, service: Service) -> None:
        self._transport = SseServerTransport("/")
        self._server = service.server
        self._quota = Quota(limits.SSE_STREAMS)

    async def stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        client = client_id(scope)
        if not self._quota.acquire(client):
            message = f"{self._quota.total} SSE streams are open. Try again later, or connect to /mcp."
            await refusal(503, message, Retry_After="5")(scope, receive, send)
            return

        async def send_with_new_endpoint(message: Message) -> None:
            """Remove the path from the endpoint URL that the SDK writes, and add the client's defaults to its query."""
            if message.get("body", b"").startswith(b"event: endpoint"):
                defaults = urlencode(scope["client_defaults"])
                url_start = f"?{defaults}&" if defaults else "?"
                message = {**message, "body": message["body"].replace(b"/?", url_start.encode())}
            await send(message)

        try:
            async with self._transport.connect_sse(scope, receive, send_with_new_endpoint) as (incoming, outgoing):
                await self._server.run(incoming, outgoing, self._server.create_initialization_options())
        finally:
            self._quota.release(client)

    async def post(self, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        if b"session_id=" in scope["query_string"]:
            await self._transport.handle_post_message(scope, _replay_body(body, receive), send)
        else:  # A client that tries streamable HTTP first falls back to SSE when it gets a 405.
            await refusal(405, "Post to /mcp, or first open /sse with GET.", Allow="GET")(scope, receive, send)


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


class _Readiness:
    """The `/ready` route. It needs no credential, so it gives no details and asks RAGFlow at most once a second."""

    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._answers = Cache(1, ttl=1, patience=2 * _READY_SECONDS)

    async def handle(self, request: Request) -> Response:
        # Accept a cached answer of any age, since the cache expires it. The probe has a timeout of its own.
        ready = (await self._answers.get("ready", self._probe, since=-math.inf, deadline=math.inf)).result
        return JSONResponse({"ready": ready}, 200 if ready else 503)

    async def _probe(self) -> bool:
        settings = self._connector.settings
        ragflow = Ragflow(self._connector, settings.api_key)
        try:
            async with asyncio.timeout(_READY_SECONDS):
                if settings.auth_mode == "passthrough":
                    await ragflow.check_reach()
                else:
                    await ragflow.check_key()
        except (ConnectorError, TimeoutError):
            return False
        return True
