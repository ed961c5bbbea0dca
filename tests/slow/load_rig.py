"""What the soak runs: the server under a memory cap, a plain HTTP caller, and nginx."""

import asyncio
import itertools
import shutil
import signal
import sys
import time
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp
import psutil

from connector import limits
from tests.fake import KEY
from tests.harness import free_port, sidecar, until, variables

MEMORY_CAP = 512 * limits.MIB
# The cap is on address space, which is stricter than a container's. SIGUSR1 makes the server log its count of tasks.
_CAPPED = f"""
import asyncio, os, resource, signal, mcp_app
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_CAP}, {MEMORY_CAP}))
signal.signal(signal.SIGUSR1, lambda *_: os.write(2, b"tasks %d\\n" % len(asyncio.all_tasks())))
mcp_app.main()
"""
CAPPED = [sys.executable, "-c", _CAPPED]

# With non_idempotent, a POST that reaches a replica as it closes goes to the other one.
_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{}}
http {{
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  upstream replicas {{ server 127.0.0.1:{} max_fails=0; server 127.0.0.1:{} max_fails=0; }}
  server {{
    listen 127.0.0.1:{};
    location / {{
      proxy_pass http://replicas; proxy_http_version 1.1; proxy_buffering off; proxy_set_header Host $host;
      proxy_next_upstream error non_idempotent;
    }}
  }}
}}
"""
_ids = itertools.count(1)


def capped(backend, port=None, **settings):
    return sidecar(variables(backend, **settings), port=port, command=CAPPED)


async def tasks(server):
    seen = len(server.log)
    server.send_signal(signal.SIGUSR1)
    await until(lambda: any(line.startswith("tasks ") for line in server.log[seen:]))
    return next(int(line.split()[1]) for line in server.log[seen:] if line.startswith("tasks "))


def megabytes(server):
    return psutil.Process(server.pid).memory_info().rss / 1e6


def message(tool="retrieval", **arguments):
    params = {"name": f"ragflow_{tool}", "arguments": arguments}
    return {"jsonrpc": "2.0", "id": next(_ids), "method": "tools/call", "params": params}


class Answer(NamedTuple):
    failed: bool
    text: str
    seconds: float


class Caller(NamedTuple):
    http: aiohttp.ClientSession
    url: str

    async def call(self, key=KEY, **arguments):
        sent, started = message(**arguments), time.monotonic()
        async with self.http.post(self.url, json=sent, headers={"Authorization": f"Bearer {key}"}) as response:
            reply = await response.json()  # It fails on no answer, and on two.
        assert reply.get("id") == sent["id"], reply
        result = reply["result"]
        return Answer(result["isError"], result["content"][0]["text"], time.monotonic() - started)

    async def works(self, key=KEY):
        answer = await self.call(key, question="pump")
        assert not answer.failed, answer.text
        assert '"chunks":[{' in answer.text


@asynccontextmanager
async def caller(server):
    headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {KEY}"}
    options = {"connector": aiohttp.TCPConnector(limit=0), "timeout": aiohttp.ClientTimeout(total=30)}
    async with aiohttp.ClientSession(headers=headers, **options) as http:
        yield Caller(http, f"{server.url}/mcp")


@asynccontextmanager
async def nginx(folder, *replica_ports):
    """An nginx of our own in front of two ports. Gives its address."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "This check needs nginx on PATH."
    port = free_port()
    (folder / "nginx.conf").write_text(_NGINX.format(*replica_ports, port))
    child = await asyncio.create_subprocess_exec(program, "-p", folder, "-c", "nginx.conf", "-e", "stderr")
    try:
        await until(lambda: (folder / "nginx.pid").exists() or child.returncode is not None)
        assert child.returncode is None, "nginx did not start."
        yield f"http://127.0.0.1:{port}"
    finally:
        if child.returncode is None:
            child.terminate()
        await child.wait()
