"""MCP over stdin and stdout.

The SDK's transport (version 2.4) has three problems. It accepts lines of any length, it does not answer a line that is
not a JSON object, and it drops pending responses when stdin is closed. `_StdioAdapter` replaces the SDK's stdin and
stdout files to fix all three. When the SDK is given files, it no longer redirects stray prints away from stdout, so
this module does that too.

In the SDK, a connection's first request determines its protocol revision, so `initialize` is refused after
`server/discover`. Copilot CLI sends exactly that sequence if the server takes over 10 seconds to start. When
`initialize` follows only `server/discover`, this module therefore opens a second SDK connection on the same pipes.
"""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator
from contextlib import closing, redirect_stdout, suppress
from typing import Any

from mcp import stdio_server, types

from connector import limits, log
from connector.server import pipes
from connector.server.service import Service

# Clients write the id near the start or at the end of a message, so it can be found without parsing the whole line.
_ID = r""" "id" \s*:\s* ( -?\d{1,19}\b | "(?:[^"\\]|\\.)*" ) """
_ID_FIRST = re.compile(
    rf"""
    \s* \{{ \s*
    (?: "(?:jsonrpc|method)" \s*:\s* "[^"]*" \s*,\s* )*  # The fields that may precede the id.
    {_ID}
    """,
    re.VERBOSE | re.ASCII,
)
_ID_LAST = re.compile(rf"{_ID} \s* \}} \s* \Z", re.VERBOSE | re.ASCII)


async def serve(service: Service) -> None:
    settings = service.settings
    with log.non_blocking(settings), closing(pipes.Stdout()) as stdout, redirect_stdout(sys.stderr):
        adapter = _StdioAdapter(stdout, drain_seconds=settings.timeout + limits.SHUTDOWN_GRACE_SECONDS)
        await _serve_connection(service, adapter)
        if adapter.deferred_initialize:
            await _serve_connection(service, adapter)


async def _serve_connection(service: Service, adapter: Any) -> None:
    async with stdio_server(adapter, adapter) as (incoming, outgoing):
        await service.server.run(incoming, outgoing, service.server.create_initialization_options())


class _StdioAdapter:
    """Acts as both stdin and stdout for the SDK, which only iterates over one and writes to and flushes the other."""

    def __init__(self, stdout: pipes.Stdout, drain_seconds: float) -> None:
        self.deferred_initialize: pipes.Line | None = None  # The request that opens the second connection.
        self._lines = pipes.read_lines()
        self._stdout = stdout
        self._drain_seconds = drain_seconds
        self._pending_ids: set[str] = set()
        self._response_sent = asyncio.Event()
        self._saw_discover = False
        self._saw_other_request = False

    async def __aiter__(self) -> AsyncIterator[str]:
        """Yield the valid lines of one connection. Then wait until all requests are answered or the timeout passes."""
        if line := self.deferred_initialize:
            self.deferred_initialize, self._saw_discover = None, False
            self._accept(line)
            yield line.text
        async for line in self._lines:
            if line.text.strip() and self._accept(line):
                yield line.text
            if self.deferred_initialize:
                break
        with suppress(TimeoutError):
            async with asyncio.timeout(self._drain_seconds):
                while self._pending_ids:
                    self._response_sent.clear()
                    await self._response_sent.wait()

    async def write(self, line: str) -> None:
        self._stdout.send(line)
        self._pending_ids.discard(str(_parse_id(_ID_FIRST.match(line))))
        self._response_sent.set()

    async def flush(self) -> None:
        """Do nothing, because each line is flushed when it is written."""

    def _accept(self, line: pipes.Line) -> bool:
        """Return whether the SDK should get this line now. Track the id of a request, and answer an invalid line."""
        if line.too_long:
            reason = f"The message is over {limits.MESSAGE_BYTES // limits.MIB} MiB. Send a shorter one."
            return self._refuse(line, types.INVALID_REQUEST, reason)
        try:
            message = json.loads(line.text)
        except (ValueError, RecursionError):
            return self._refuse(line, types.PARSE_ERROR, "The line is not JSON, or is nested too deeply.")
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                self._pending_ids.discard(str(request_id))
            case {"method": "initialize", "id": _} if self._saw_discover and not self._saw_other_request:
                self.deferred_initialize = line
                return False
            case {"method": method, "id": request_id} if type(request_id) in (int, str):
                self._pending_ids.add(str(request_id))
                self._saw_discover |= method == "server/discover"
                self._saw_other_request |= method != "server/discover"
            case _ if not isinstance(message, dict):
                return self._refuse(line, types.INVALID_REQUEST, "Send one JSON object per line, and no batches.")
        return True

    def _refuse(self, line: pipes.Line, code: int, reason: str) -> bool:
        """Send a JSON-RPC error for the line, and return False."""
        request_id = _parse_id(_ID_FIRST.match(line.text) or _ID_LAST.search(line.text[-pipes.END_BYTES :]))
        error = {"code": code, "message": reason}
        self._stdout.send(json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}) + "\n")
        return False


def _parse_id(found: re.Match[str] | None) -> object:
    with suppress(ValueError):
        return found and json.loads(found[1])
    return None
