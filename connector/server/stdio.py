"""MCP over stdin and stdout.

The SDK's transport (2.4) takes lines of any length, gives no answer to one that is not a JSON object, and drops the
answers still owed when stdin ends. `_Wire` stands in for its two files and guards against each. Given files, the SDK
leaves stdout unguarded, so stray prints are redirected here.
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

_GRACE_SECONDS = 5

# Programs put the id first or last, so the two ends of a line are enough to find it.
_ID = r""" "id" \s*:\s* ( -?\d{1,19}\b | "(?:[^"\\]|\\.)*" ) """
_ID_FIRST = re.compile(
    rf"""
    \s* \{{ \s*
    (?: "(?:jsonrpc|method)" \s*:\s* "[^"]*" \s*,\s* )*  # What may come before it.
    {_ID}
    """,
    re.VERBOSE | re.ASCII,
)
_ID_LAST = re.compile(rf"{_ID} \s* \}} \s* \Z", re.VERBOSE | re.ASCII)


async def serve(service: Service) -> None:
    settings = service.settings
    with log.without_blocking(settings), closing(pipes.Stdout()) as stdout, redirect_stdout(sys.stderr):
        wire: Any = _Wire(stdout, drain_seconds=settings.timeout + _GRACE_SECONDS)
        async with stdio_server(wire, wire) as (incoming, outgoing):
            await service.server.run(incoming, outgoing, service.server.create_initialization_options())


class _Wire:
    """The three methods that the SDK uses of its files."""

    def __init__(self, stdout: pipes.Stdout, drain_seconds: float) -> None:
        self._stdout = stdout
        self._drain_seconds = drain_seconds
        self._owed: set[str] = set()
        self._answered = asyncio.Event()

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in pipes.read_lines():
            if line.text.strip() and self._admit(line):
                yield line.text
        with suppress(TimeoutError):
            async with asyncio.timeout(self._drain_seconds):
                while self._owed:
                    self._answered.clear()
                    await self._answered.wait()

    async def write(self, line: str) -> None:
        self._stdout.send(line)
        self._owed.discard(str(_id(_ID_FIRST.match(line))))
        self._answered.set()

    async def flush(self) -> None:
        """Each line is flushed as it goes out."""

    def _admit(self, line: pipes.Line) -> bool:
        if line.too_long:
            reason = f"The message is over {limits.MESSAGE_BYTES // limits.MIB} MiB. Send a shorter one."
            return self._refuse(line, types.INVALID_REQUEST, reason)
        try:
            message = json.loads(line.text)
        except (ValueError, RecursionError):
            return self._refuse(line, types.PARSE_ERROR, "The line is not JSON, or is nested too deeply.")
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                self._owed.discard(str(request_id))
            case {"method": _, "id": request_id} if type(request_id) in (int, str):
                self._owed.add(str(request_id))
            case _ if not isinstance(message, dict):
                return self._refuse(line, types.INVALID_REQUEST, "Send one JSON-RPC object a line, not a batch.")
        return True

    def _refuse(self, line: pipes.Line, code: int, reason: str) -> bool:
        request_id = _id(_ID_FIRST.match(line.text) or _ID_LAST.search(line.text[-pipes.END_BYTES :]))
        error = {"code": code, "message": reason}
        self._stdout.send(json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}) + "\n")
        return False


def _id(found: re.Match[str] | None) -> object:
    with suppress(ValueError):
        return found and json.loads(found[1])
    return None
