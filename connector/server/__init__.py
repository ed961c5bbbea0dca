"""MCP: the tool table, the handlers, and the stdio and HTTP transports."""

import os
import signal

from connector.ragflow import Connector
from connector.server import stdio
from connector.server.service import Service


async def serve(connector: Connector) -> None:
    service = Service(connector)
    if connector.settings.mode == "http":
        from connector.server import http

        await http.serve(service)
        return
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: os._exit(0))  # The usual way for a client to stop us, and nothing is stored.
    await stdio.serve(service)
