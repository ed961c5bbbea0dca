"""Starting any MCP server and calling it. Plain JSON-RPC, so that an SDK's client is no part of the figures."""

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

_REVISION = "2025-06-18"  # What Docker's gateway offers.
_PATIENCE = 60
_OURS = f"{shlex.quote(sys.executable)} -m mcp_app"
_numbers = itertools.count(1)

Exchange = Callable[[Json], Awaitable[Json]]


class Failed(Exception):
    """The server did not do the job."""


@dataclass(frozen=True)
class Server:
    name: str
    command: str = ""
    url: str = ""
    tool: str = "ragflow_retrieval"
    pid: str = ""

    @property
    def started_here(self) -> bool:
        return bool(self.command or not self.url)


class Session:
    def __init__(self, server: Server, backend: Backend, exchange: Exchange, pid: int | None) -> None:
        self.server, self.backend = server, backend
        self._exchange, self._pid = exchange, pid

    async def request(self, method: str, params: Json) -> Json:
        async with asyncio.timeout(_PATIENCE):
            reply = await self._exchange({"jsonrpc": "2.0", "id": next(_numbers), "method": method, "params": params})
        if "result" not in reply:
            raise Failed(str(reply))
        return dict(reply["result"])

    async def takes(self, argument: str) -> bool:
        """Whether the server's search tool has this argument."""
        tools = {tool["name"]: tool for tool in (await self.request("tools/list", {}))["tools"]}
        return argument in tools.get(self.server.tool, {}).get("inputSchema", {}).get("properties", {})

    async def search(self, extra_questions: int = 0, **arguments: object) -> None:
        await self.ask([question(next(_numbers)) for _ in range(1 + extra_questions)], **arguments)

    async def ask(self, asked: list[str], **arguments: object) -> None:
        arguments |= {"question": asked[0], **({"extra_questions": asked[1:]} if asked[1:] else {})}
        result = await self.request("tools/call", {"name": self.server.tool, "arguments": arguments})
        text = "".join(block.get("text", "") for block in result["content"])
        if not all(self.backend.answered(each, text) for each in asked):
            raise Failed(text[:300])

    def processes(self) -> list[psutil.Process]:
        """With its children, because the command may be a launcher."""
        process = psutil.Process(self._pid)
        return [process, *process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.processes()) / 1e6


@asynccontextmanager
async def session(server: Server, backend: Backend) -> AsyncIterator[Session]:
    """A fresh server after its handshake. On leaving, it has exited."""
    port = str(free_port())

    def filled(text: str) -> str:
        return text.replace("{backend}", backend.url).replace("{key}", KEY).replace("{port}", port)

    async with AsyncExitStack() as stack:
        pid = int(server.pid) if server.pid else None
        if server.started_here:
            command = shlex.split(filled(server.command or _OURS))
            child = await stack.enter_async_context(_process(command, backend, stdio=not server.url))
            pid = child.pid
        exchange = await stack.enter_async_context(_http(filled(server.url)) if server.url else _stdio(child))
        opened = Session(server, backend, exchange, pid)
        hello = {"protocolVersion": _REVISION, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        async with asyncio.timeout(_PATIENCE):
            while True:
                try:
                    await opened.request("initialize", hello)
                    break
                except aiohttp.ClientConnectorError:
                    if not server.started_here or child.returncode is not None:
                        raise Failed(f"Nothing listens at {filled(server.url)}.") from None
                    await asyncio.sleep(0.05)
        await exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield opened


@asynccontextmanager
async def _process(command: list[str], backend: Backend, stdio: bool) -> AsyncIterator[asyncio.subprocess.Process]:
    # An empty folder, so that no .env leads the server to a real RAGFlow.
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+b") as log:
        pipe, env = asyncio.subprocess.PIPE, environment(variables(backend))
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed server has its bytecode.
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
                child.stdin.close() if stdio else child.terminate()
            try:
                await asyncio.wait_for(child.wait(), 5)  # As long as Docker's gateway waits.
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
            raise Failed(f"It stopped answering on stdout (exit status {await child.wait()}).")
        return reply.result()

    reader = asyncio.create_task(read())
    try:
        yield exchange
    finally:
        reader.cancel()


@asynccontextmanager
async def _http(url: str) -> AsyncIterator[Exchange]:
    headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {KEY}"}
    headers["MCP-Protocol-Version"] = _REVISION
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
