"""Ways to put a real MCP client in front of the server."""

import asyncio
import json
import os
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from mcp import Client

from connector import settings
from connector.ragflow import Connector
from connector.server.service import Service
from tests.fake import KEY

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "mcp_app"]


class Assistant:
    def __init__(self, client):
        self.client = client

    async def text(self, tool="retrieval", **arguments):
        result = await self.client.call_tool(f"ragflow_{tool}", arguments)
        assert not result.is_error, result.content[0].text
        assert result.structured_content is None
        return result.content[0].text

    async def call(self, tool, **arguments):
        return json.loads(await self.text(tool, **arguments))

    async def search(self, question="pump", **arguments):
        return await self.call("retrieval", question=question, **arguments)

    async def ids(self, question="pump", **arguments):
        return [chunk["id"] for chunk in (await self.search(question, **arguments))["chunks"]]

    async def files(self, question="pump", **arguments):
        return {chunk["document_keyword"] for chunk in (await self.search(question, **arguments))["chunks"]}

    async def error(self, tool="retrieval", **arguments):
        result = await self.client.call_tool(f"ragflow_{tool}", arguments)
        (block,) = result.content
        assert result.is_error, block.text
        assert len(block.text) < 1500
        assert KEY not in block.text
        assert "Traceback" not in block.text
        assert "unexpectedly" not in block.text
        return block.text


def notes(result):
    return " ".join(result.get("notes", []))


def variables(backend, **more):
    """The settings that lead to a fake RAGFlow. `timeout=1` stands for RAGFLOW_TIMEOUT=1."""
    named = {name if name.isupper() else f"RAGFLOW_{name.upper()}": str(value) for name, value in more.items()}
    return {"RAGFLOW_BASE_URL": backend.url, "RAGFLOW_API_KEY": KEY, **named}


@asynccontextmanager
async def connect(backend, mode="auto", **more):
    """A client of a server in this process, which reaches the backend over loopback HTTP."""
    connector = Connector(settings.load({}, variables(backend, **more), ROOT / "tests"))
    try:
        async with Client(Service(connector).server, mode=mode) as client:
            yield Assistant(client)
    finally:
        await connector.close()


def environment(given):
    """For a server process: the given settings and none of the developer's own."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("RAGFLOW_", "MCP_", "LOG_"))}
    return inherited | {"PYTHONPATH": str(ROOT), "no_proxy": "127.0.0.1,localhost"} | given


@asynccontextmanager
async def process(*flags, env=None, cwd=ROOT / "tests", command=COMMAND):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    child = await asyncio.create_subprocess_exec(
        *command, *flags, env=environment(env or {}), cwd=cwd, limit=2**24, **pipes
    )
    try:
        yield child
    finally:
        if child.returncode is None:
            child.kill()
        await child.communicate()


async def run(*flags, stdin=b"", **options):
    """Run the program to its end. Gives the status, stdout and stderr."""
    async with process(*flags, **options) as child:
        child_output = asyncio.ensure_future(child.communicate(stdin or b"\n"))
        out, err = await asyncio.wait_for(child_output, 60)
        return child.returncode, out.decode().replace("\r\n", "\n"), err.decode().replace("\r\n", "\n")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def sidecar(env, *flags, port=None, command=COMMAND):
    """A server process in HTTP mode, with its address in `url` and what it has logged in `log`."""
    port = port or free_port()
    async with process(*flags, env={"MCP_MODE": "http", "MCP_PORT": str(port), **env}, command=command) as child:
        child.url, child.log = f"http://127.0.0.1:{port}", []

        async def read_log():
            async for line in child.stderr:
                child.log.append(line.decode())

        reader = asyncio.create_task(read_log())
        try:
            async with asyncio.timeout(60), aiohttp.ClientSession() as session:
                while True:
                    assert child.returncode is None, child.log
                    try:
                        async with session.get(f"{child.url}/health"):
                            break
                    except aiohttp.ClientError:
                        await asyncio.sleep(0.05)
            yield child
        finally:
            reader.cancel()
            await asyncio.wait([reader])
