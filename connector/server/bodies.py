"""Reading HTTP bodies within limits: on each one's size and time, and on the memory of all together."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from connector import limits
from connector.server.gate import refusal

Handler = Callable[[bytes, Scope, Receive, Send], Awaitable[None]]


class Bodies:
    def __init__(self) -> None:
        self._held = 0

    def before(self, handler: Handler) -> ASGIApp:
        """An app that hands `handler` the whole body."""

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            with ExitStack() as until_answered:
                try:
                    async with asyncio.timeout(limits.BODY_SECONDS):
                        body = await self._read(Request(scope, receive), until_answered)
                except ClientDisconnect:
                    return
                except TimeoutError:
                    message = f"The body did not arrive within {limits.BODY_SECONDS} seconds. Send it again."
                    body = refusal(408, message, Connection="close")
                if isinstance(body, Response):
                    await body(scope, receive, send)
                else:
                    await handler(body, scope, receive, send)

        return app

    async def _read(self, request: Request, until_answered: ExitStack) -> bytes | Response:
        """The body, or the refusal of it."""
        declared = int(request.headers.get("content-length", 0))
        if declared > limits.MESSAGE_BYTES:
            return _too_large()
        body = bytearray()
        async for part in request.stream():
            body += part
            if len(body) > limits.MESSAGE_BYTES:
                return _too_large()
            if len(body) > limits.SMALL_BODY_BYTES:  # So that large bodies cannot shut out ordinary calls.
                if self._held + len(part) > limits.BODIES_BYTES:
                    return refusal(503, "Too many large requests are in flight. Try again.", Retry_After="5")
                self._held += len(part)
                until_answered.callback(self._release, len(part))
        return bytes(body)

    def _release(self, size: int) -> None:
        self._held -= size


def _too_large() -> Response:
    return refusal(413, f"The body is over {limits.MESSAGE_BYTES // limits.MIB} MiB. Send a shorter one.")


def replaying(body: bytes, receive: Receive) -> Receive:
    """A `receive` for the SDK, which reads the body itself."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
