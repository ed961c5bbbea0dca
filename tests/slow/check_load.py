"""Fairness, long lists and memory, each at a usual size and ten times that, under the memory cap of 512 MB."""

import asyncio
import json
import re
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from bench.backend import question, serving
from connector import limits
from tests.fake import KEY, faults
from tests.harness import process, sidecar, until, variables
from tests.slow.load_rig import CAPPED, caller, message

QUICK = 2
LONGEST_PAUSE = 0.25  # Seconds of CPU time, for lists of up to 20,000 documents.
PEAK_MEGABYTES = 400
ONE_YEAR = {"name": "year", "comparison_operator": "=", "value": 2010}
NO_YEAR = ONE_YEAR | {"value": 1900}

# SIGUSR2 makes the server log the CPU time of the event loop's longest step since the last such signal.
_TIMED = """
import asyncio, os, signal, time
steps, run = [0], asyncio.Handle._run
def timed(handle):
    started = time.thread_time()
    run(handle)
    if (taken := time.thread_time() - started) > steps[0]:
        steps[0] = taken
def report(*_):
    os.write(2, b"longest %f\\n" % steps[0])
    steps[0] = 0
asyncio.Handle._run = timed
signal.signal(signal.SIGUSR2, report)
"""

tenfold = pytest.mark.parametrize("scale", [1, 10])


async def longest_pause(server):
    seen = len(server.log)
    server.send_signal(signal.SIGUSR2)
    await until(lambda: any(line.startswith("longest ") for line in server.log[seen:]))
    return next(float(line.split()[1]) for line in server.log[seen:] if line.startswith("longest "))


@asynccontextmanager
async def watched(backend, **settings):
    """Yield a caller of a capped server, and then check the server's peak memory and longest event-loop pause."""
    command = [sys.executable, "-c", _TIMED + CAPPED[-1]]
    async with sidecar(variables(backend, **settings), command=command) as server, caller(server) as client:
        await longest_pause(server)  # Start-up does not count.
        yield client
        longest = await longest_pause(server)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1000
    print(f"\nPeak {peak:.0f} MB, longest pause {longest * 1000:.0f} ms")
    if sum(len(dataset.documents) for dataset in backend.account.datasets) <= 20_000:
        assert longest < LONGEST_PAUSE
    assert peak < PEAK_MEGABYTES


async def retry_until_done(client, key=KEY, **arguments):
    """Repeat a call for as long as it times out, as it can while a long list is read."""
    for _ in range(100):
        answer = await client.call(key, **{"question": "pump", **arguments})
        if "in time" not in answer.text:
            return answer
    pytest.fail("Trying again never helps.")


@tenfold
@pytest.mark.parametrize("slow", ["answers", "searches"])
async def test_slow_work_does_not_stall_a_search(slow, scale):
    async with serving() as backend:
        backend.account.add_chat("Helper", backend.account.datasets)
        backend.faults = [faults.on("", faults.hang, when=lambda seen: "hung" in json.dumps(seen.body))]
        hung = backend.account.add("Other", model="other@Local")
        hung.add("a.md", ["pump"])
        async with watched(backend, tools="answer") as client:
            if slow == "answers":
                calls = [client.call(tool="answer", question="hung") for _ in range(10 * scale)]
            else:
                more = {"extra_questions": [f"hung {number}" for number in range(4)], "dataset_ids": hung.id}
                calls = [client.call(question="hung", **more) for _ in range(2 * scale)]
            tasks = [asyncio.create_task(call) for call in calls]
            await asyncio.sleep(QUICK)
            answer = await client.call(question="pump", dataset_ids=backend.dataset_ids)
            for task in tasks:
                task.cancel()
    assert not answer.failed
    assert answer.seconds < QUICK


@tenfold
async def test_callers_who_come_one_after_another_share_a_cold_list(scale):
    async def call_after(seconds):
        await asyncio.sleep(seconds)
        return await client.call(question="pump", metadata_condition=ONE_YEAR)

    callers = 3 * scale
    timeout = 9 + 0.2 * callers  # Each caller adds two requests to a pool of ten.
    slow = serving(latency=0.7, documents=6000, chunk_bytes=200)
    async with slow as backend, watched(backend, timeout=timeout) as client:
        answers = await asyncio.gather(*(call_after(5 * number / (callers - 1)) for number in range(callers)))
    assert [answer.text for answer in answers if answer.failed] == []
    assert len(backend.sent("/documents")) == 60


@tenfold
async def test_a_long_list_is_read_over_several_calls_and_then_costs_little(scale):
    documents = 20_000 * scale
    slow = serving(latency=0.9 / scale, documents=documents, chunk_bytes=200)
    async with slow as backend, watched(backend, timeout=15) as client:
        answer = await retry_until_done(client, metadata_condition=NO_YEAR)
        assert f"{documents} checked" in answer.text
        assert len(backend.sent("/documents")) < 1.25 * documents / 100
        backend.rank = lambda body, chunks: ([], 0)
        for arguments, expected in (
            ({"metadata_condition": ONE_YEAR}, '"chunks":[]'),
            ({"metadata_condition": NO_YEAR}, "No document matches"),
            ({"document_ids": "manual-12345"}, "Nearest: “manual-12345.md”"),
            ({"document_ids": "mnaual-12345.md"}, "Nearest: “manual-12345.md”"),
        ):
            backend.requests.clear()
            assert expected in (await client.call(question="pump", **arguments)).text
            assert len(backend.requests) <= 6


@tenfold
async def test_a_filter_that_matches_all_of_a_long_list(scale):
    every_year = ONE_YEAR | {"comparison_operator": ">", "value": 0}
    async with serving(documents=20_000 * scale, chunk_bytes=200) as backend, watched(backend, timeout=25) as client:
        answer = await retry_until_done(client, metadata_condition=every_year)
    assert '"chunks":[{' in answer.text


@tenfold
async def test_a_warm_filter_over_many_datasets_takes_a_few_requests(scale):
    async with serving(datasets=200 * scale, documents=11, chunk_bytes=200) as backend, watched(backend) as client:
        await retry_until_done(client, metadata_condition=ONE_YEAR)
        for condition in (ONE_YEAR, NO_YEAR):
            backend.requests.clear()
            assert not (await client.call(question="pump", metadata_condition=condition)).failed
            assert len(backend.requests) <= 6


@pytest.mark.parametrize(("keys", "documents"), [(20, 20_000), (3, limits.LISTED_ROWS)])
async def test_many_keys_filter_long_lists(keys, documents):
    """A list in each row's metadata makes the most work for Python's cycle collector."""
    async with serving(documents=documents, chunk_bytes=200) as backend:
        backend.accounts = {f"ragflow-{number}": backend.account for number in range(keys)}
        for document in backend.account.datasets[0].documents:
            document.metadata |= {"author": f"Author of {document.name}", "tags": ["pump", document.name]}
        async with watched(backend, api_key="", timeout=20) as client:
            calls = (retry_until_done(client, key, metadata_condition=NO_YEAR) for key in backend.accounts)
            answers = await asyncio.gather(*calls)
    assert [answer.text for answer in answers if f"{documents} checked" not in answer.text] == []


@pytest.mark.parametrize("chunk_bytes", [10_000, 100_000])
async def test_one_call_with_large_chunks_four_models_and_five_questions(chunk_bytes):
    large = serving(datasets=4, models=4, documents=100, chunk_bytes=chunk_bytes)
    async with large as backend, watched(backend, timeout=28) as client:
        answer = await client.call(question=question(0), extra_questions=[question(n) for n in range(1, 5)])
    assert not answer.failed, answer.text


@pytest.mark.parametrize("bodies", [40, 400])
async def test_unfinished_bodies(bodies):
    async def start_a_body(port):
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {KEY}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {limits.MESSAGE_BYTES}\r\n\r\n"
        writer.write(head.encode() + b" " * (limits.MESSAGE_BYTES - 1))
        with suppress(ConnectionError, TimeoutError):
            await asyncio.wait_for(writer.drain(), QUICK)
        return writer

    async with serving() as backend, watched(backend) as client:
        port = int(re.search(r":(\d+)/", client.url)[1])
        writers = await asyncio.gather(*(start_a_body(port) for _ in range(bodies)))
        await asyncio.sleep(QUICK)
        for writer in writers:
            writer.transport.abort()
        await asyncio.sleep(0.5)
        await client.works()


@tenfold
@pytest.mark.parametrize("kind", ["parents", "cells"])
async def test_neighbors_of_many_parents_and_of_large_chunks(kind, scale):
    async with serving(documents=0) as backend:
        dataset = backend.account.datasets[0]
        if kind == "parents":
            lines = [[f"Step {parent}.{line} of the pump's service." for line in range(12)] for parent in range(600)]
            chunks = [chunk for chunk in dataset.add_families("a.md", lines).chunks if chunk.is_parent][::10]
            hits, neighbors = chunks[: 6 * scale], limits.NEIGHBORS
        else:
            cells = [f"{'<td>pump</td>' * 7700 * scale}<td>{number}</td>" for number in range(3)]
            hits, neighbors = dataset.add("a.md", cells).chunks[1:2], 1
        backend.rank = lambda body, chunks: ([(hit, 0.9) for hit in hits], len(hits))
        async with watched(backend) as client:
            answer = await client.call(question="pump", neighbors=neighbors, page_size=60)
    assert not answer.failed
    assert "For hits in" not in answer.text


@pytest.mark.parametrize("calls", [1000, 10_000])
async def test_a_client_that_never_reads_the_log(calls):
    async with serving() as backend, process(env=variables(backend), command=CAPPED) as server:
        server.stderr._transport.pause_reading()

        async def send(sent):
            server.stdin.write(json.dumps(sent).encode() + b"\n")
            return json.loads(await asyncio.wait_for(server.stdout.readline(), 30))

        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "soak", "version": "1"}}
        try:
            await send(message() | {"method": "initialize", "params": hello})
            for _ in range(calls):
                assert (await send(message(question="")))["result"]["isError"]
        finally:
            server.stderr._transport.resume_reading()
