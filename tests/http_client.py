"""Clients for a server that runs in HTTP mode."""

from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.harness import Assistant

CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
CALL["params"] = {"name": "ragflow_retrieval", "arguments": {"question": "pump"}}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


TOKEN = bearer("the-token")


@asynccontextmanager
async def assistant_at(url, headers, mode="auto", timeout=60):
    """Connect an MCP client. It uses legacy SSE if the path ends in /sse, and streamable HTTP otherwise."""
    async with httpx2.AsyncClient(headers=headers, timeout=timeout) as http:
        sse = urlsplit(url).path.rstrip("/").endswith("/sse")
        transport = sse_client(url, headers) if sse else streamable_http_client(url, http_client=http)
        async with Client(transport, mode="legacy" if sse else mode) as client:
            await client.list_tools()
            yield Assistant(client)


async def status(server, path="/mcp", method="POST", headers=None, **body):
    """Send a request and return its HTTP status. By default, the body of a POST is a search."""
    body = body or ({"json": CALL} if method == "POST" else {})
    async with aiohttp.request(method, server.url + path, headers=headers, allow_redirects=False, **body) as response:
        return response.status
