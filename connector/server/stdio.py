"""MCP over stdin and stdout.

The SDK's transport takes lines of any length, ignores those that it cannot parse, and drops the answers still owed
when stdin ends. This adds a guard for each.
"""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator
from contextlib import closing, redirect_stdout
from typing import Any, cast

import anyio
from mcp import stdio_server, types
from mcp.shared.message import SessionMessage

from connector import limits
from connector.server import pipes
from connector.server.service import Service

_GRACE_SECONDS = 5
# Clients put the id first or last, so the two ends of a line are enough to address a refusal.
_ID = r'"id"\s*:\s*(\d{1,18}\b|"[\w.-]*")'
_ID_AT_AN_END = re.compile(
    rf'\A\s*\{{(?:\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,)*\s*{_ID}|{_ID}\s*\}}\s*\Z', re.ASCII
)


async def serve(service: Service) -> None:
    owed: set[str] = set()
    answered = asyncio.Event()

    async def pass_requests() -> None:
        async with requests:
            async for item in wire_in:
                message = getattr(item, "message", None)
                if isinstance(message, types.JSONRPCRequest):
                    owed.add(str(message.id))
                elif isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
                    owed.discard(str((message.params or {}).get("requestId")))
                await requests.send(item)
            with anyio.move_on_after(service.settings.timeout + _GRACE_SECONDS):
                while owed:
                    answered.clear()
                    await answered.wait()

    async def pass_answers() -> None:
        async with wire_out:
            async for item in answers:
                await wire_out.send(item)
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    owed.discard(str(item.message.id))
                    answered.set()

    requests, server_in = anyio.create_memory_object_stream[SessionMessage | Exception]()
    server_out, answers = anyio.create_memory_object_stream[SessionMessage]()
    with closing(pipes.Stdout()) as stdout, redirect_stdout(sys.stderr):
        transport = stdio_server(cast(Any, _messages(stdout)), cast(Any, stdout))
        async with transport as (wire_in, wire_out), anyio.create_task_group() as tasks, server_out:
            tasks.start_soon(pass_requests)
            tasks.start_soon(pass_answers)
            await service.server.run(server_in, server_out, service.server.create_initialization_options())


async def _messages(stdout: pipes.Stdout) -> AsyncIterator[str]:
    async for line in pipes.read_lines():
        if not line.text.strip():
            continue
        if (error := _fault(line)) is None:
            yield line.text
            continue
        found = _ID_AT_AN_END.search(line.text)
        given = found and (found[1] or found[2])
        request_id = given and (int(given) if given.isdigit() else given.strip('"'))
        await stdout.write(json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}) + "\n")


def _fault(line: pipes.Line) -> dict[str, object] | None:
    if line.too_long:
        message = f"The message is over {limits.MESSAGE_BYTES // limits.MIB} MiB. Send a shorter one."
        return {"code": types.INVALID_REQUEST, "message": message}
    try:
        if isinstance(json.loads(line.text), dict):
            return None
    except (ValueError, RecursionError):
        return {"code": types.PARSE_ERROR, "message": "The line is not JSON, or is nested too deeply."}
    return {"code": types.INVALID_REQUEST, "message": "Send one JSON-RPC object a line. Batches are not supported."}
