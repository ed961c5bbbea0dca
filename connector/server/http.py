"""Running the HTTP server, and giving calls in flight time to finish at shutdown.

By default, uvicorn and sse-starlette close event streams at shutdown even if a call has not been answered yet. To
prevent that, this module overrides `handle_exit` and `shutdown` of uvicorn's server, and sets sse-starlette's global
`AppStatus`. Check both when you upgrade either library.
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

from connector import limits, log
from connector.errors import SettingsError
from connector.server.routes import application
from connector.server.service import Service

logger = logging.getLogger(__name__)

_KEEP_ALIVE_SECONDS = 75  # Proxies usually close an idle connection after 60 seconds. They must close first.
_POLL_SECONDS = 0.1


class _GracefulServer(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        super().__init__(
            uvicorn.Config(
                self._handle_request,
                interface="asgi3",
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=int(service.settings.timeout) + limits.SHUTDOWN_GRACE_SECONDS,
            )
        )
        self._service = service
        self._app = application(service)
        self._open_posts = 0

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request to the application, and keep count of the POST requests that are still open."""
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
            os._exit(128 + sig)  # A second Ctrl-C exits without waiting for calls.
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(super().shutdown(sockets), self._end_streams())

    async def _end_streams(self) -> None:
        """End the event streams once the server has been idle for one interval, so that the last answer is sent."""
        while True:
            was_idle = self._is_idle()
            await asyncio.sleep(_POLL_SECONDS)
            if was_idle and self._is_idle():
                AppStatus.should_exit = True
                return

    def _is_idle(self) -> bool:
        return not (self._open_posts or self._service.calls_in_flight)


async def serve(service: Service) -> None:
    settings = service.settings
    server = _GracefulServer(service)
    host = settings.host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, settings.port), family=family, backlog=server.config.backlog)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except (OSError, TypeError) as error:
        raise SettingsError(f"Cannot listen on {host}:{settings.port}: {error}. Change MCP_HOST or MCP_PORT.") from None
    if settings.auth_token and settings.auth_mode == "none":
        logger.warning("MCP_AUTH_TOKEN is not used, because auth is none.")
    logger.info("Listening on %s:%d at /mcp and /sse, auth %s", host, settings.port, settings.auth_mode)
    AppStatus.enable_automatic_graceful_drain = False
    # After shutdown, uvicorn restores the previous handler and raises the signal again.
    # With this handler, SIGTERM then returns normally, and SIGINT exits with status 130.
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, server.handle_exit)
    with log.non_blocking(settings):
        await server.serve([listener])
