"""Running the sidecar, and stopping it without losing a call."""

import asyncio
import logging
import signal
import socket

import uvicorn
from sse_starlette.sse import AppStatus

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
                application(service),
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=int(service.settings.timeout) + _GRACE_SECONDS,
            )
        )
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(super().shutdown(sockets), self._end_streams())

    async def _end_streams(self) -> None:
        """Event streams never end by themselves. End them once the last answer has had time to leave."""
        while True:
            idle = not self._service.calls_in_flight
            await asyncio.sleep(_POLL_SECONDS)
            if idle and not self._service.calls_in_flight:
                AppStatus.should_exit = True
                return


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
    if settings.auth_token and settings.auth_mode != "token":
        logger.warning("MCP_AUTH_TOKEN is not used, because auth is %s.", settings.auth_mode)
    logger.info("Listening on %s:%d at /mcp and /sse, auth %s", host, settings.port, settings.auth_mode)
    AppStatus.enable_automatic_graceful_drain = False  # It would cut streams that still owe an answer.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, sidecar.handle_exit)  # uvicorn raises the signal again at its end, to whatever was here.
    await sidecar.serve([listener])
