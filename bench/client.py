"""Start any MCP server and call it. The client is plain JSON-RPC, so the figures include no SDK overhead."""

import asyncio
import itertools
import json
import shlex
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from bench.backend import Backend, question
from connector.models import Json
from tests.fake import KEY
from tests.harness import environment, free_port, variables

_PROTOCOL_VERSION = "2025-06-18"  # The version that Docker's gateway requests.
_TIMEOUT_SECONDS = 60
_DEFAULT_COMMAND = f"{shlex.quote(sys.executable)} -m mcp_app"
_counter = itertools.count(1)

Exchange = Callable[[Json], Awaitable[Json]]  # Sends a message and returns the reply, or {} for a notification.


class Failed(Exception):
    """The server did not return a correct result."""


@dataclass(frozen=True)
class Server:
    """The options of one `--server` argument."""

    name: str
    command: str = ""
    url: str = ""
    tool: str = "ragflow_retrieval"
    pid: str = ""

    @property
    def started_here(self) -> bool:
        return bool(self.command or not self.url)


class Session:
    """A connection to a running server, with access to the CPU time and memory of its processes."""

    def __init__(self, server: Server, backend: Backend, exchange: Exchange, pid: int | None) -> None:
        self.server, self.backend = server, backend
        self._exchange, self._pid = exchange, pid

    async def request(self, method: str, params: Json) -> Json:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            reply = await self._exchange({"jsonrpc": "2.0", "id": next(_counter), "method": method, "params": params})
        if "result" not in reply:
            raise Failed(str(reply))
        return dict(reply["result"])

    async def has_argument(self, argument: str) -> bool:
        """Check whether the server's search tool has this argument."""
        tools = {tool["name"]: tool for tool in (await self.request("tools/list", {}))["tools"]}
        return argument in tools.get(self.server.tool, {}).get("inputSchema", {}).get("properties", {})

    async def search(self, extra_questions: int = 0, **arguments: object) -> None:
        """Search for newly generated questions."""
        await self.ask([question(next(_counter)) for _ in range(1 + extra_questions)], **arguments)

    async def ask(self, asked: list[str], **arguments: object) -> None:
        """Search for the questions in one call. Raise `Failed` unless the result has a hit for each question."""
        arguments["question"] = asked[0]
        if len(asked) > 1:
            arguments["extra_questions"] = asked[1:]
        result = await self.request("tools/call", {"name": self.server.tool, "arguments": arguments})
        text = "".join(block.get("text", "") for block in result["content"])
        if not all(self.backend.answered(each, text) for each in asked):
            raise Failed(text[:300])

    def processes(self) -> list[psutil.Process]:
        """Return the server's process and its descendants, because the command may be a launcher."""
        process = psutil.Process(self._pid)
        return [process, *process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.processes()) / 1e6


@asynccontextmanager
async def session(server: Server, backend: Backend) -> AsyncIterator[Session]:
    """Start the server unless it runs elsewhere, and complete the handshake. Stop a started server on exit."""
    port = str(free_port())

    def fill_placeholders(text: str) -> str:
        return text.replace("{backend}", backend.url).replace("{key}", KEY).replace("{port}", port)

    async with AsyncExitStack() as stack:
        pid = int(server.pid) if server.pid else None
        if server.started_here:
            command = shlex.split(fill_placeholders(server.command or _DEFAULT_COMMAND))
            child = await stack.enter_async_context(_process(command, backend, stdio=not server.url))
            pid = child.pid
        exchange = await stack.enter_async_context(
            _http(fill_placeholders(server.url)) if server.url else _stdio(child)
        )
        connection = Session(server, backend, exchange, pid)
        handshake = {
            "protocolVersion": _PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        }
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while True:
                try:
                    await connection.request("initialize", handshake)
                    break
                except aiohttp.ClientConnectorError:
                    if not server.started_here or child.returncode is not None:
                        raise Failed(f"Nothing listens at {fill_placeholders(server.url)}.") from None
                    await asyncio.sleep(0.05)
        await exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield connection


@asynccontextmanager
async def _process(command: list[str], backend: Backend, stdio: bool) -> AsyncIterator[asyncio.subprocess.Process]:
    # Run in an empty folder, so that no .env file points the server to a real RAGFlow.
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+b") as log:
        pipe = asyncio.subprocess.PIPE
        env = environment(variables(backend))
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # Allow cached bytecode, as an installed server has.
        child = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe if stdio else log, stderr=log, env=env, cwd=folder, limit=2**26
        )
        assert child.stdin
        try:
            yield child
        finally:
            if child.returncode:
                log.seek(0)
                print(log.read()[-2000:].decode(errors="replace"), file=sys.stderr)
            with suppress(ProcessLookupError):
                if stdio:
                    child.stdin.close()
                else:
                    child.terminate()
            try:
                await asyncio.wait_for(child.wait(), 5)  # Docker's gateway waits equally long.
            except TimeoutError:
                child.kill()
                await child.wait()


@asynccontextmanager
async def _stdio(child: asyncio.subprocess.Process) -> AsyncIterator[Exchange]:
    waiting: dict[int, asyncio.Future[Json]] = {}

    async def read() -> None:
        assert child.stdout
        async for line in child.stdout:
            message = json.loads(line)
            if "method" not in message and (reply := waiting.pop(message.get("id"), None)):
                reply.set_result(message)

    async def exchange(message: Json) -> Json:
        assert child.stdin
        child.stdin.write(json.dumps(message).encode() + b"\n")
        if "id" not in message:
            return {}
        reply = waiting[message["id"]] = asyncio.Future[Json]()
        either: list[asyncio.Future[Any]] = [reply, reader]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            raise Failed(f"The server stopped answering on stdout (exit status {await child.wait()}).")
        return reply.result()

    reader = asyncio.create_task(read())
    try:
        yield exchange
    finally:
        reader.cancel()


@asynccontextmanager
async def _http(url: str) -> AsyncIterator[Exchange]:
    headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {KEY}"}
    headers["MCP-Protocol-Version"] = _PROTOCOL_VERSION
    async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as client:
        yield partial(_post, client, url)


async def _post(client: aiohttp.ClientSession, url: str, message: Json) -> Json:
    async with client.post(url, json=message, raise_for_status=True) as response:
        if session_id := response.headers.get("Mcp-Session-Id"):
            client.headers["Mcp-Session-Id"] = session_id
        body = await response.read()
    if response.content_type == "text/event-stream":
        body = body.rpartition(b"\ndata:")[2] if b"\ndata:" in body else body.removeprefix(b"data:")
    return dict(json.loads(body)) if "id" in message else {}
