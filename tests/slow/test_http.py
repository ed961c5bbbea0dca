"""The real process in HTTP mode."""

import asyncio
import json
import signal
import sys
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from connector import limits
from tests.fake import KEY, Account, faults
from tests.harness import free_port, notes, run, sidecar, until, variables
from tests.http_client import CALL, TOKEN, assistant_at, bearer, status

ROUTES = [("POST", "/mcp"), ("POST", "/mcp/"), ("GET", "/mcp"), ("GET", "/sse"), ("POST", "/messages/")]
ROUTES += [("POST", "/sse"), ("POST", "/"), ("GET", "/metrics")]


needs_signals = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows has no signal that lets a process finish its work."
)


async def test_a_client_of_ragflows_own_server_connects_unchanged(backend):
    async with sidecar(variables(backend, LOG_LEVEL="DEBUG")) as server:
        for path in ("/mcp", "/mcp/", "/sse"):
            for headers in (bearer(KEY), {"api_key": KEY}, {"X-Api-Key": KEY}):
                for mode in ("auto", "legacy"):
                    async with assistant_at(server.url + path, headers, mode) as assistant:
                        assert len(await assistant.ids()) == 6
        for accept in ("application/json", "application/json, text/event-stream"):
            headers = bearer(KEY) | {"Accept": accept}
            async with aiohttp.request("POST", f"{server.url}/mcp/", json=CALL, headers=headers) as response:
                assert (await response.json())["result"]["isError"] is False
    assert len(backend.sent("/datasets")) == 1
    assert [line for line in server.log if KEY in line or "ERROR" in line] == []


async def test_a_wrong_credential_is_refused_and_logged(backend, token_server):
    for method, path in ROUTES:
        for headers in ({}, bearer("the-tokem"), bearer(KEY), bearer(""), {"api_key": "é"}):
            assert await status(token_server, path, method, headers) == 401, (path, headers)
    assert backend.requests == []
    await until(lambda: "Refused a caller at 127.0.0.1 with HTTP 401: The token is wrong" in "".join(token_server.log))
    assert [line for line in token_server.log if "the-toke" in line or KEY in line] == []


async def test_a_foreign_origin_is_refused(backend, token_server):
    for method, path in ROUTES:
        for origin in ("https://evil.example", "null", "http://localhost.evil.example", "http://["):
            assert await status(token_server, path, method, TOKEN | {"Origin": origin}) == 403
    assert backend.requests == []


async def test_loopback_and_listed_origins_pass(token_server):
    for extra in ({"Host": "ragflow-mcp:9382"}, {"Origin": "http://localhost:6274"}, {"Origin": "https://app.example"}):
        assert await status(token_server, headers=TOKEN | extra) == 200
    preflight = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    assert await status(token_server, method="OPTIONS", headers=preflight) == 200


async def test_bad_bodies_are_refused(token_server):
    async def oversized():
        for _ in range(3):
            yield bytes(limits.MESSAGE_BYTES // 2)

    as_json = TOKEN | {"Content-Type": "application/json"}
    # Without keep-alive, the server closes the connection while the client is still sending, which can reset it.
    assert await status(token_server, headers=as_json | {"Connection": "keep-alive"}, data=oversized()) == 413
    for body in (b"{", b"", b"\xff", b"[]", b"[" * 100_000):
        assert await status(token_server, headers=as_json, data=body) == 400


async def test_unfinished_bodies_are_bounded_and_do_not_block_small_calls(token_server):
    head = f"POST /mcp HTTP/1.1\r\nHost: x\r\napi_key: the-token\r\nContent-Length: {limits.MESSAGE_BYTES}\r\n\r\n"
    max_bodies = limits.BODIES_BYTES // limits.MESSAGE_BYTES

    async def unfinished():
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(token_server.url).port)
        with closing(writer):
            writer.write(head.encode() + bytes(limits.MESSAGE_BYTES - 1))
            return int((await reader.readline()).split()[1])

    posts = [asyncio.create_task(unfinished()) for _ in range(max_bodies + 10)]
    await asyncio.wait(posts, return_when=asyncio.FIRST_COMPLETED)
    assert await status(token_server, headers=TOKEN) == 200
    assert set(await asyncio.gather(*posts)) == {408, 503}
    assert await status(token_server, headers=TOKEN, json=CALL | {"id": "x" * (limits.MESSAGE_BYTES // 2)}) == 200


@pytest.mark.parametrize("path", ["/sse", "/sse/"])
async def test_sse_works_behind_a_proxys_path_prefix(token_server, path):
    async def forward(request):
        url = token_server.url + request.path_qs.removeprefix("/team/rag")
        async with aiohttp.request(request.method, url, headers=request.headers, data=await request.read()) as reply:
            response = web.StreamResponse(status=reply.status, headers={"Content-Type": reply.content_type})
            await response.prepare(request)
            async for part in reply.content.iter_any():
                await response.write(part)
            return response

    proxy = web.Application()
    proxy.router.add_route("*", "/team/rag/{rest:.*}", forward)
    async with TestServer(proxy) as front, assistant_at(str(front.make_url(f"/team/rag{path}")), TOKEN) as assistant:
        assert len(await assistant.ids()) == 6
    assert await status(token_server, path, headers=TOKEN) == 405


@pytest.mark.parametrize("extra", [{"MCP_AUTH": "none"}, {"MCP_ALLOWED_HOSTS": "Sidecar, other:1"}])
async def test_host_is_checked_without_auth_or_with_a_list(backend, extra):
    listed = "MCP_ALLOWED_HOSTS" in extra
    async with sidecar(variables(backend, **extra)) as server:
        expected = {"localhost": 200, "[::1]:9": 200, "evil.example": 421, "other:2": 421}
        expected |= dict.fromkeys(("sidecar", "sidecar:9382", "other:1"), 200 if listed else 421)
        credential = bearer(KEY) if listed else {}
        assert {host: await status(server, headers=credential | {"Host": host}) for host in expected} == expected


async def test_tenants_share_nothing(backend):
    backend.accounts["bobs-key"] = bob = Account()
    bob.add("Secrets", owner="bob").add("plan.md", ["pump plan"])

    async def set_cookie(request):
        response = await backend._datasets(request)
        response.set_cookie("session", "ann")
        return response

    backend.faults.append(faults.on("/datasets", set_cookie, times=1))
    env = variables(backend, api_key="", base_url=backend.url.replace("127.0.0.1", "localhost"))
    async with (
        sidecar(env) as server,
        assistant_at(f"{server.url}/mcp", bearer(KEY)) as ann,
        assistant_at(f"{server.url}/sse", {"api_key": "bobs-key"}) as bob,
    ):
        expected = [{"pump.md", "valve.md"}, {"plan.md"}]
        assert await asyncio.gather(*(caller.files() for caller in (ann, bob) * 20)) == expected * 20
        assert [await ann.files(), await bob.files()] == expected
        assert "Manuals" not in await bob.error(question="pump", dataset_ids="Manual")
        assert "plan.md" not in await ann.error(question="pump", document_ids="plan")
        assert "Secrets" not in notes(await ann.search("fresco"))
        await bob.error(question="pump", document_ids=backend.account.datasets[0].documents[0].id)
        assert await status(server) == 401

        async with aiohttp.request("GET", f"{server.url}/sse", headers=bearer(KEY)) as stream:
            await stream.content.readline()
            endpoint = (await stream.content.readline()).decode().split()[1]
            assert await status(server, endpoint, headers=bearer("bobs-key")) == 404
            assert await status(server, endpoint, headers=bearer(KEY)) == 202
            assert await status(server, f"/messages/{endpoint}", headers=bearer(KEY)) == 202
            assert await status(server, endpoint, headers=bearer(KEY), json=[]) == 400
    assert [line for line in server.log if "ERROR" in line] == []
    assert not any("Cookie" in seen.headers for seen in backend.requests)


@pytest.mark.parametrize(("key", "ready"), [(KEY, 200), ("", 200), ("wrong-key", 503)])
async def test_health_and_readiness_probes(backend, key, ready):
    async with sidecar(variables(backend, api_key=key)) as server:
        assert await status(server, "/health", "GET") == 200
        assert backend.requests == []
        assert await status(server, "/ready", "GET") == ready
        await backend.stop()
        await asyncio.sleep(1.1)
        async with aiohttp.request("GET", f"{server.url}/ready") as response:
            assert (response.status, await response.json()) == (503, {"ready": False})


@needs_signals
async def test_sigterm_lets_calls_finish_and_a_restart_breaks_no_client(backend):
    release, port = asyncio.Event(), free_port()

    async def wait_for_release(request):
        await release.wait()

    async def with_progress(assistant):
        async def ignore(*progress): ...

        result = await assistant.client.call_tool("ragflow_retrieval", {"question": "pump"}, progress_callback=ignore)
        return json.loads(result.content[0].text)["chunks"]

    backend.faults.append(faults.on("/retrieval", wait_for_release))
    async with (
        sidecar(variables(backend), port=port) as server,
        assistant_at(f"{server.url}/mcp", bearer(KEY), "legacy") as streamable,
    ):
        async with assistant_at(f"{server.url}/sse", bearer(KEY)) as sse:
            calls = asyncio.gather(streamable.ids(), with_progress(streamable), sse.ids())
            await until(lambda: len(backend.sent("/retrieval")) == 3)
            server.send_signal(signal.SIGTERM)
            await asyncio.sleep(1)
            release.set()
            assert [len(hits) for hits in await calls] == [6, 6, 6]
            assert await asyncio.wait_for(server.wait(), 30) == 0
        assert [line for line in server.log if "ERROR" in line] == []
        async with sidecar(variables(backend), port=port):
            assert len(await streamable.ids()) == 6


async def test_disconnecting_cancels_the_request_to_ragflow(backend):
    backend.faults.append(faults.on("/retrieval", faults.hang))
    async with sidecar(variables(backend, timeout=600)) as server:
        call = asyncio.create_task(status(server, headers=bearer(KEY)))
        await until(lambda: backend.sent("/retrieval"))
        call.cancel()
        await until(lambda: backend.requests[-1].cancelled and "cancelled" in server.log[-1])
    assert [line for line in server.log if "ERROR" in line] == []


async def test_progress_reaches_an_http_client(backend):
    backend.account.add_chat("Helper", [])
    backend.latency, messages = 0.05, []

    async def listen(progress, total, message):
        messages.append(message)

    async with sidecar(variables(backend, tools="answer")) as server:
        for mode in ("auto", "legacy"):
            async with assistant_at(f"{server.url}/mcp", bearer(KEY), mode) as assistant:
                await assistant.client.call_tool("ragflow_answer", {"question": "Why?"}, progress_callback=listen)
            assert messages.pop().startswith("Waiting for RAGFlow")
            messages.clear()


async def test_start_up_errors_name_the_setting(backend):
    cases = [({"MCP_AUTH": "token"}, "MCP_AUTH_TOKEN"), ({"MCP_AUTH_TOKEN": "token"}, "RAGFLOW_API_KEY")]
    for env, name in (*cases, ({"MCP_PORT": str(backend.port)}, "MCP_PORT")):
        code, _, err = await run("--mcp-mode=http", env=env)
        assert (code, err.count("\n")) == (2, 1)
        assert name in err


@needs_signals
async def test_a_busy_server_is_ready_and_a_second_interrupt_ends_it(backend):
    backend.faults.append(faults.on("/retrieval", faults.hang))
    async with sidecar(variables(backend, max_connections=1, timeout=600)) as server:
        call = asyncio.create_task(status(server, headers=bearer(KEY)))
        await until(lambda: backend.sent("/retrieval"))
        assert await status(server, "/ready", "GET") == 200
        for _ in range(2):
            server.send_signal(signal.SIGINT)
            await asyncio.sleep(0.3)
        assert await asyncio.wait_for(server.wait(), 30) == 130
        await asyncio.gather(call, return_exceptions=True)


@needs_signals
async def test_sigterm_waits_for_a_call_whose_body_is_still_arriving(backend):
    async with sidecar(variables(backend)) as server:

        async def late_body():
            yield b" "
            await asyncio.sleep(0.3)
            server.send_signal(signal.SIGTERM)
            await asyncio.sleep(1)
            yield json.dumps(CALL | {"params": CALL["params"] | {"_meta": {"progressToken": 1}}}).encode()

        backend.latency = 0.5
        headers = bearer(KEY) | {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        async with aiohttp.request("POST", f"{server.url}/mcp", data=late_body(), headers=headers) as response:
            assert "pump step" in await response.text()


async def test_a_callers_own_key_is_masked(backend):
    backend.account.add("Notes").add("setup.md", [f"Gateway key {KEY}"])
    async with (
        sidecar(variables(backend, api_key="")) as server,
        assistant_at(f"{server.url}/mcp", bearer(KEY)) as assistant,
    ):
        assert "Gateway key [masked]" in await assistant.text(question="gateway")


@pytest.fixture
async def two_keys(backend):
    """A server in passthrough mode. RAGFlow accepts KEY and bobs-key."""
    backend.accounts["bobs-key"] = Account()
    backend.accounts["bobs-key"].add("Plans", owner="bob").add("plan.md", ["valve plan"])
    async with sidecar(variables(backend, api_key="", timeout=600)) as server:
        yield server


async def test_a_key_at_the_call_limit_does_not_block_another_key(backend, two_keys):
    release = asyncio.Event()

    async def wait_for_release(request):
        await release.wait()

    async def search():
        async with aiohttp.request("POST", f"{two_keys.url}/mcp", json=CALL, headers=bearer(KEY)) as response:
            return (await response.json())["result"]

    backend.faults.append(faults.on("/retrieval", wait_for_release, when=lambda seen: seen.body["question"] == "pump"))
    calls = [asyncio.create_task(search()) for _ in range(limits.CALLS_IN_FLIGHT + 1)]
    try:
        (refused,), _ = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        assert "busy with 256 calls" in refused.result()["content"][0]["text"]
        async with assistant_at(f"{two_keys.url}/mcp", bearer("bobs-key")) as bob:
            assert await bob.files("valve") == {"plan.md"}
    finally:
        release.set()
        results = await asyncio.gather(*calls)
    assert sum(not result["isError"] for result in results) == limits.CALLS_IN_FLIGHT


async def test_a_key_at_the_stream_limit_does_not_block_another_key_and_the_total_is_bounded(two_keys):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        streams = []

        async def open_streams_until_refused(key):
            before = len(streams)
            while (stream := await session.get(f"{two_keys.url}/sse", headers=bearer(key))).status == 200:
                streams.append(stream)
            assert stream.status == 503
            return len(streams) - before

        assert await open_streams_until_refused(KEY) == limits.SSE_STREAMS
        async with assistant_at(f"{two_keys.url}/sse", bearer("bobs-key")) as bob:
            assert await bob.files("valve") == {"plan.md"}
        for number in range(12):
            await open_streams_until_refused(f"key-{number}")
        assert len(streams) == 2 * limits.SSE_STREAMS


async def test_a_key_at_the_body_limit_does_not_block_another_key(two_keys):
    head = f"POST /mcp HTTP/1.1\r\nHost: x\r\napi_key: {KEY}\r\nContent-Length: {limits.MESSAGE_BYTES}\r\n\r\n"
    large_call = CALL | {"id": "x" * (limits.MESSAGE_BYTES - 1000)}
    with ExitStack() as stack:
        while await status(two_keys, headers=bearer(KEY), json=large_call) == 200:
            _, writer = await asyncio.open_connection("127.0.0.1", urlsplit(two_keys.url).port)
            stack.callback(writer.close)
            writer.write(head.encode() + bytes(limits.MESSAGE_BYTES - 1))
            await writer.drain()
        assert await status(two_keys, headers=bearer("bobs-key"), json=large_call) == 200
