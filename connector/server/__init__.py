"""The MCP server: its request handlers, and its stdio and HTTP transports."""

import os
import signal

from connector.ragflow import Connector
from connector.server import stdio
from connector.server.service import Service


async def serve(connector: Connector) -> None:
    """Serve MCP on the transport that MCP_MODE selects, until the input ends or a signal arrives."""
    service = Service(connector)
    if connector.settings.mode == "http":
        from connector.server import http

        await http.serve(service)
        return
    # Clients usually stop a stdio server with a signal. There is no state to save, so exit at once with status 0.
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: os._exit(0))
    await stdio.serve(service)
