"""MCP over stdin and stdout.

The SDK's transport reads lines of any length, and drops the answers still owed when stdin ends. This adds both guards.
"""

import asyncio
import re
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

import anyio
from mcp import stdio_server, types
from mcp.shared.message import SessionMessage

from connector import limits
from connector.server.service import Service

_GRACE_SECONDS = 5
_LEADING_ID = re.compile(
    rb'\s*\{(?:\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,)*\s*"id"\s*:\s*(?:(\d{1,18})\b|"([\w.-]*)")'
)
_TRAILING_ID = re.compile(rb'"id"\s*:\s*(?:(\d{1,18})|"([\w.-]*)")\s*\}\s*$')


async def serve(service: Service) -> None:
    owed: set[str] = set()
    answered = asyncio.Event()

    async def refuse(ends: bytes) -> None:
        await wire_out.send(SessionMessage(_too_long(ends)))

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
    try:
        async with stdio_server(cast(Any, _lines(refuse))) as (wire_in, wire_out), anyio.create_task_group() as tasks:
            tasks.start_soon(pass_requests)
            tasks.start_soon(pass_answers)
            async with server_out:
                await service.server.run(server_in, server_out, service.server.create_initialization_options())
    except* (BrokenPipeError, anyio.BrokenResourceError):
        pass  # The client has gone.


async def _lines(refuse: Callable[[bytes], Awaitable[None]]) -> AsyncIterator[str]:
    """The lines of stdin. A thread reads them, because stdin may be a file or a Windows pipe."""
    loop = asyncio.get_running_loop()
    queue = asyncio.Queue[tuple[bytes, bool]]()
    wanted = threading.Semaphore(1)

    def read() -> None:
        with suppress(OSError), open(0, "rb", closefd=False) as stdin:
            while wanted.acquire() and (line := stdin.readline(limits.MESSAGE_BYTES + 1)):
                too_long = len(line) > limits.MESSAGE_BYTES and not line.endswith(b"\n")
                if too_long:
                    head, tail = line[:200], line[-200:]
                    while not tail.endswith(b"\n") and (rest := stdin.readline(limits.MESSAGE_BYTES)):
                        tail = (tail + rest)[-200:]
                    line = head + tail
                loop.call_soon_threadsafe(queue.put_nowait, (line, too_long))
        loop.call_soon_threadsafe(queue.put_nowait, (b"", False))

    threading.Thread(target=read, daemon=True).start()
    while (item := await queue.get())[0]:
        line, too_long = item
        if too_long:
            await refuse(line)
        elif line.strip():
            yield line.decode("utf-8-sig", "replace")
        wanted.release()


def _too_long(ends: bytes) -> types.JSONRPCError:
    """Clients put the id first or last, so the two ends of a line are enough to address the refusal."""
    found = _LEADING_ID.match(ends) or _TRAILING_ID.search(ends)
    request_id = found and (int(found[1]) if found[1] else found[2].decode())
    message = f"The message is over {limits.MESSAGE_BYTES // limits.MIB} MiB. Send a shorter one."
    return types.JSONRPCError(
        jsonrpc="2.0", id=request_id, error=types.ErrorData(code=types.INVALID_REQUEST, message=message)
    )
