"""Load, faults and oversized input, on loopback. Every server here runs under a memory cap of 512 MB."""

import asyncio
import itertools
import json
import random
import zlib
from collections import Counter
from contextlib import AsyncExitStack, suppress

import psutil
import pytest
from aiohttp import web
from mcp import Client
from mcp.types import INVALID_REQUEST, PARSE_ERROR

from bench.backend import question, serving
from connector import limits
from connector.settings import Settings
from tests.fake import faults
from tests.harness import Assistant, free_port, process, until, variables
from tests.slow.load_rig import CAPPED, MEMORY_CAP, caller, capped, megabytes, message, nginx, tasks

DEADLINE = 4
SLACK = 2  # Seconds that a call may wait at the socket before its deadline starts.
QUICK = 2
OVER_THE_CAP = MEMORY_CAP // limits.MIB + 100  # In MiB. A server that kept such an input would die.
METRICS_TOKEN = "soak-token-0123456789"
FILLER = b" " * limits.MIB


@pytest.fixture
async def backend():
    async with serving(chunk_bytes=300) as backend:
        yield backend


def calls_logged(server):
    return sum("ragflow_retrieval" in line for line in server.log)


async def test_200_callers_while_the_backend_fails(backend):
    answers, numbers, stop = [], itertools.count(), asyncio.Event()

    async def keep_calling(client):
        while not stop.is_set():
            await asyncio.sleep(random.random())
            number = next(numbers)
            answer = await client.call(question=question(number), force_refresh=number % 10 == 0)
            assert answer.failed or json.loads(answer.text)["query_info"]["question"] == question(number)
            answers.append(answer)

    async def misbehave():
        await asyncio.sleep(2)
        throttle = faults.reply("Slow down", 429, headers={"Retry-After": "1"})
        for act in (faults.drop, faults.hang, throttle):
            backend.faults = [faults.on("", act, when=lambda _: random.random() < 0.8)]
            await asyncio.sleep(DEADLINE + 1)
        backend.faults = []
        await backend.stop()
        await asyncio.sleep(3)
        await backend.start(backend.port)
        await asyncio.sleep(2)
        stop.set()

    async with capped(backend, timeout=DEADLINE) as server:
        watched = psutil.Process(server.pid)
        await asyncio.sleep(0.2)
        idle_tasks, idle_files = await tasks(server), watched.num_fds()
        async with caller(server) as client:
            await asyncio.gather(misbehave(), *(keep_calling(client) for _ in range(200)))
            await asyncio.gather(*(client.works() for _ in range(20)))
        await asyncio.sleep(1)
        pooled = sum(link.raddr[1:] == (backend.port,) for link in watched.net_connections())
        assert pooled <= Settings().max_connections
        assert watched.num_fds() - pooled == idle_files
        assert await tasks(server) == idle_tasks
        assert calls_logged(server) == len(answers) + 20
        assert [line for line in server.log if " INFO " not in line and not line.startswith("tasks ")] == []

    causes = ("dropped the connection", "in time", "HTTP 429", "Cannot reach")
    failures = Counter(next((c for c in causes if c in a.text), a.text) for a in answers if a.failed)
    slowest = max(answer.seconds for answer in answers)
    print(f"\n{len(answers)} calls, the slowest {slowest:.1f} s of {DEADLINE}; errors: {dict(failures)}")
    assert set(failures) == set(causes)
    assert slowest < DEADLINE + SLACK


async def test_calls_past_the_limit_are_refused_at_once(backend):
    release = asyncio.Event()

    async def hold(request):
        await release.wait()

    backend.faults = [faults.on("/retrieval", hold)]
    async with capped(backend) as server, caller(server) as client:
        calls = [asyncio.create_task(client.call(question="pump")) for _ in range(limits.CALLS_IN_FLIGHT + 20)]
        await until(lambda: sum(call.done() for call in calls) >= 20)
        refusal = await client.call(question="pump")
        release.set()
        answers = await asyncio.gather(*calls)
        await client.works()
    print(f"\nCall {limits.CALLS_IN_FLIGHT + 1} is refused in {refusal.seconds * 1000:.0f} ms: {refusal.text}")
    assert "busy" in refusal.text
    assert refusal.seconds < QUICK
    assert [answer.text for answer in answers if answer.failed] == [refusal.text] * 20


async def test_streams_past_the_limit_are_refused_and_closed_ones_are_freed(backend):
    async with capped(backend) as server:
        await asyncio.sleep(0.2)
        idle_tasks = await tasks(server)
        async with caller(server) as client:
            streams = [await client.http.get(f"{server.url}/sse") for _ in range(limits.SSE_STREAMS + 1)]
            assert [stream.status for stream in streams] == [200] * limits.SSE_STREAMS + [503]
            await client.works()
        await asyncio.sleep(QUICK)
        assert await tasks(server) <= idle_tasks + 1  # sse-starlette keeps a task that watches for shutdown.
        async with caller(server) as client, client.http.get(f"{server.url}/sse") as stream:
            assert stream.status == 200


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_two_replicas_serve_one_client_while_one_restarts(backend, mode, tmp_path):
    backend.latency, ports, stop = 0.05, (free_port(), free_port()), asyncio.Event()

    async def keep_calling(assistant):
        while not stop.is_set():
            assert await assistant.ids()

    async with AsyncExitStack() as stack:

        async def replica(port):
            return await stack.enter_async_context(capped(backend, port, MCP_AUTH="none"))

        async def restart():
            await until(lambda: calls_logged(first) > 10 and calls_logged(second) > 10)
            first.terminate()
            assert await first.wait() == 0
            third = await replica(ports[0])
            await until(lambda: calls_logged(third) > 10)
            stop.set()

        first, second = [await replica(port) for port in ports]
        url = await stack.enter_async_context(nginx(tmp_path, *ports))
        async with Client(f"{url}/mcp", mode=mode) as client:
            await asyncio.gather(restart(), *(keep_calling(Assistant(client)) for _ in range(4)))


async def metrics(server, client):
    """The value of each series, by its name and labels."""
    async with client.http.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}) as reply:
        assert reply.status == 200
        samples = [line.rsplit(" ", 1) for line in (await reply.text()).splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in samples}


async def test_memory_and_metrics_are_bounded_under_10000_keys():
    # Twenty datasets make each key's list large enough to show if it is kept.
    async with serving(datasets=20, documents=1, chunk_bytes=50) as backend:
        keys = [f"ragflow-{number}" for number in range(10_000)]
        backend.accounts = dict.fromkeys(keys, backend.account)
        readings, series = [], []
        passthrough = capped(backend, api_key="", MCP_AUTH="passthrough", MCP_AUTH_TOKEN=METRICS_TOKEN)
        async with passthrough as server, caller(server) as client:
            for first in range(0, len(keys), 20):
                await asyncio.gather(*map(client.works, keys[first : first + 20]))
                assert len(backend.sent("/datasets")) == 20  # No key is served from another's cache.
                backend.requests.clear()
                readings.append(megabytes(server))
                if first % 1000 == 0:
                    series.append((await metrics(server, client)).keys())
            last = await metrics(server, client)
    print(f"\n{readings[49]:.1f} MB after 1,000 keys, {readings[-1]:.1f} MB after 10,000; {len(last)} series")
    assert readings[-1] - readings[49] < 5
    assert all(earlier == last.keys() for earlier in series)
    assert sum(value for name, value in last.items() if name.startswith("ragflow_mcp_calls_total")) == len(keys)


async def test_oversized_arguments(backend):
    condition = {"name": "year", "comparison_operator": "=", "value": 2010}
    too_deep = json.loads("[" * (limits.NESTING + 1) + "1" + "]" * (limits.NESTING + 1))
    cases = [
        ("question", "q" * (limits.QUESTION_CHARACTERS + 1), limits.QUESTION_CHARACTERS),
        ("rerank_id", "r" * (limits.NAME_CHARACTERS + 1), limits.NAME_CHARACTERS),
        ("dataset_ids", ["d"] * (limits.LIST_ITEMS + 1), limits.LIST_ITEMS),
        ("document_ids", [1] * (limits.MESSAGE_BYTES // 4), limits.LIST_ITEMS),
        ("extra_questions", ["q"] * (limits.EXTRA_QUESTIONS + 1), limits.EXTRA_QUESTIONS),
        ("wordings", ["w"] * (limits.WORDINGS + 1), limits.WORDINGS),
        ("metadata_condition", {"conditions": [condition] * (limits.CONDITIONS + 1)}, limits.CONDITIONS),
        ("metadata_condition", too_deep, limits.NESTING),
        ("metadata_condition", "[" * 200_000 + "]" * 200_000, ""),
        ("page_size", limits.PAGE_SIZE + 1, limits.PAGE_SIZE),
        ("neighbors", limits.NEIGHBORS + 1, limits.NEIGHBORS),
        ("max_bytes", limits.SMALLEST_BUDGET - 1, limits.SMALLEST_BUDGET),
        ("max_bytes", limits.LARGEST_BUDGET + 1, limits.LARGEST_BUDGET),
    ]
    async with capped(backend) as server, caller(server) as client:
        for name, value, limit in cases:
            answer = await client.call(**{"question": "pump", name: value})
            assert answer.failed, name
            assert answer.text.startswith(name), answer.text
            assert str(limit) in answer.text
            assert answer.seconds < QUICK, name
            await client.works()


def nested_message():
    sent = message(question="deep")
    return sent["id"], json.dumps(sent).replace('"deep"', "[" * 200_000 + "]" * 200_000).encode()


async def test_oversized_http_bodies(backend):
    async def chunked():
        for _ in range(OVER_THE_CAP):
            yield FILLER

    async with capped(backend) as server, caller(server) as client:
        for body, status in ((FILLER + b" ", 413), (chunked(), 413), (nested_message()[1], 400)):
            async with (
                asyncio.timeout(QUICK),
                client.http.post(client.url, data=body, headers={"Content-Type": "application/json"}) as response,
            ):
                assert response.status == status
            await client.works()


@pytest.mark.parametrize("kind", ["long", "nested"])
async def test_oversized_stdio_lines(backend, kind):
    async with process(env=variables(backend), command=CAPPED) as server:

        async def send(*parts, wait=QUICK):
            for part in (*parts, b"\n"):
                server.stdin.write(part)
                await server.stdin.drain()
            return json.loads(await asyncio.wait_for(server.stdout.readline(), wait))

        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "soak", "version": "1"}}
        await send(json.dumps(message() | {"method": "initialize", "params": hello}).encode(), wait=30)
        request_id, line = nested_message()
        refusal = await (send(line) if kind == "nested" else send(line[:100], *[FILLER] * OVER_THE_CAP))
        assert refusal["id"] == request_id
        assert refusal["error"]["code"] == (PARSE_ERROR if kind == "nested" else INVALID_REQUEST)
        assert not (await send(json.dumps(message(question="pump")).encode()))["result"]["isError"]


def flood(compressed):
    async def act(request):
        response = web.StreamResponse(headers={"Content-Encoding": "gzip"} if compressed else {})
        await response.prepare(request)
        if compressed:  # After a full flush the same block is valid again, and all of them fit in one write.
            packer = zlib.compressobj(wbits=31)
            head, block = (packer.compress(FILLER) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
        with suppress(ConnectionError):  # The server hangs up at its limit.
            for part in [head + block * OVER_THE_CAP] if compressed else [FILLER] * OVER_THE_CAP:
                await response.write(part)
        return response

    return act


ENDLESS_LIST = faults.reply({"code": 0, "data": [{"id": "d"}], "total_datasets": limits.LISTED_ROWS + 1})
REPLIES = {
    "plain": ("/retrieval", flood(compressed=False), f"{limits.HITS_BYTES // limits.MIB} MiB"),
    "compressed": ("/retrieval", flood(compressed=True), f"{limits.HITS_BYTES // limits.MIB} MiB"),
    "nested": ("/retrieval", faults.reply("[" * 200_000 + "]" * 200_000), "not RAGFlow's API"),
    "rows": ("/datasets", ENDLESS_LIST, f"{limits.LISTED_ROWS:,}"),
}


@pytest.mark.parametrize("kind", REPLIES)
async def test_oversized_replies(backend, kind):
    path, act, words = REPLIES[kind]
    backend.faults = [faults.on(path, act)]  # Every time, because a search then asks for fewer hits.
    async with capped(backend) as server, caller(server) as client:
        answer = await client.call(question="pump")
        backend.faults = []
        await client.works()
    assert answer.failed
    assert words in answer.text
    assert answer.seconds < QUICK


async def test_refused_replies_are_not_kept(backend):
    backend.faults = [faults.on("/retrieval", flood(compressed=False))]
    async with capped(backend) as server, caller(server) as client:
        answers = await asyncio.gather(*(client.call(question="pump") for _ in range(40)))
        backend.faults = []
        await client.works()
    assert [answer.text for answer in answers if "over the limit" not in answer.text] == []


async def test_an_oversized_picture(backend):
    document = backend.account.datasets[0].documents[0]
    (chunk,) = document.chunks
    chunk.image_id = f"{document.dataset.id}-picture"
    backend.faults = [faults.on(chunk.image_id, flood(compressed=False))]
    async with capped(backend, tools="read") as server, caller(server) as client:
        answer = await client.call(tool="read", document_id=document.id, chunk_id=chunk.id)
        await client.works()
    assert not answer.failed
    assert f"{limits.PICTURE_BYTES // limits.MIB} MiB" in answer.text
    assert answer.seconds < QUICK
