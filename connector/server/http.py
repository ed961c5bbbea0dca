"""Running the sidecar, and stopping it without losing a call.

To check at an upgrade: this overrides `handle_exit` and `shutdown` of uvicorn's server, and sets sse-starlette's global
`AppStatus`. Left alone, the two cut an event stream that still owes an answer.
"""

import asyncio
import logging
import os
import signal
import socket
from types import FrameType

import uvicorn
from sse_starlette.sse import AppStatus
from starlette.types import Receive, Scope, Send

from connector import log
from connector.errors import SettingsError
from connector.server.routes import application
from connector.server.service import Service

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 5
_KEEP_ALIVE_SECONDS = 75  # Longer than a proxy's usual 60, so that the proxy is the one to close.
_POLL_SECONDS = 0.1


class _Sidecar(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        super().__init__(
            uvicorn.Config(
                self._counting,
                interface="asgi3",
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=int(service.settings.timeout) + _GRACE_SECONDS,
            )
        )
        self._service = service
        self._app = application(service)
        self._open_posts = 0

    async def _counting(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
            return
        self._open_posts += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._open_posts -= 1

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit and sig == signal.SIGINT:
            os._exit(128 + sig)  # A second Ctrl-C means now.
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(super().shutdown(sockets), self._end_streams())

    async def _end_streams(self) -> None:
        """Event streams never end by themselves. End them once the last answer has had time to leave."""
        while True:
            idle = self._idle()
            await asyncio.sleep(_POLL_SECONDS)
            if idle and self._idle():
                AppStatus.should_exit = True
                return

    def _idle(self) -> bool:
        return not (self._open_posts or self._service.calls_in_flight)


async def serve(service: Service) -> None:
    settings = service.settings
    sidecar = _Sidecar(service)
    host = settings.host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, settings.port), family=family, backlog=sidecar.config.backlog)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except (OSError, TypeError) as error:
        raise SettingsError(f"Cannot listen on {host}:{settings.port}: {error}. Change MCP_HOST or MCP_PORT.") from None
    if settings.auth_token and settings.auth_mode == "none":
        logger.warning("MCP_AUTH_TOKEN is not used, because auth is none.")
    logger.info("Listening on %s:%d at /mcp and /sse, auth %s", host, settings.port, settings.auth_mode)
    AppStatus.enable_automatic_graceful_drain = False
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, sidecar.handle_exit)  # uvicorn raises the signal again at its end, to whatever was here.
    with log.without_blocking(settings):
        await sidecar.serve([listener])
