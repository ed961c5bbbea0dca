"""The real process in stdio mode."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import pytest

from connector import limits
from tests.fake import KEY, faults
from tests.harness import COMMAND, ROOT, environment, process, run, until, variables

MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def line(method, id=None, **params):
    return (
        json.dumps({"jsonrpc": "2.0", **({} if id is None else {"id": id}), "method": method, "params": params}) + "\n"
    )


def handshake(revision="2025-06-18"):
    hello = line(
        "initialize", 1, protocolVersion=revision, capabilities={}, clientInfo={"name": "pipe", "version": "1"}
    )
    return hello + line("notifications/initialized")


def call(id=2, question="valve", **more):
    return line("tools/call", id, name="ragflow_retrieval", arguments={"question": question}, **more)


async def piped(backend, text, **more):
    """Run the server with `text` as its input. Return the replies by id, and the log."""
    status, out, err = await run(stdin=text.encode(), env=variables(backend, **more))
    assert status == 0, err
    return {reply["id"]: reply for reply in map(json.loads, out.splitlines())}, err


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
async def test_a_piped_handshake_and_call_are_both_answered(backend, revision):
    backend.latency = 0.1
    replies, _ = await piped(backend, handshake(revision) + call())
    assert replies[1]["result"]["protocolVersion"] == revision
    assert "pump and valve" in replies[2]["result"]["content"][0]["text"]


async def test_2026_needs_no_handshake_and_the_log_has_no_key_or_question(backend):
    backend.faults.append(faults.on("/retrieval", faults.reply({"code": 100, "message": f"valve {KEY}"}), times=1))
    replies, log = await piped(backend, call(1, _meta=MODERN) + call(2, _meta=MODERN).rstrip(), LOG_LEVEL="debug")
    assert sorted(reply["result"]["isError"] for reply in replies.values()) == [False, True]
    assert log.count("INFO ragflow_retrieval") == 2
    assert "DEBUG" in log
    assert KEY not in log + str(replies)
    assert "valve" not in log


@pytest.mark.parametrize("attempts", [1, 2])
async def test_initialize_is_accepted_after_a_discover_that_the_client_gave_up_on(backend, attempts):
    """Copilot CLI sends these lines if the server takes over 10 seconds to start."""
    discover = "".join(line("server/discover", f"discover-{n}", _meta=MODERN) for n in range(attempts))
    cancel = line("notifications/cancelled", requestId="discover-0")
    replies, _ = await piped(backend, discover + cancel + handshake("2025-11-25") + call())
    assert "2026-07-28" in replies["discover-0"]["result"]["supportedVersions"]
    assert replies[1]["result"]["protocolVersion"] == "2025-11-25"
    assert "pump and valve" in replies[2]["result"]["content"][0]["text"]


async def test_a_request_after_discover_determines_the_revision(backend):
    discover = line("server/discover", 0, _meta=MODERN)
    replies, _ = await piped(backend, discover + call(2, _meta=MODERN) + handshake() + call(3, _meta=MODERN))
    assert replies[1]["error"]["code"] == -32022
    assert [replies[id]["result"]["isError"] for id in (2, 3)] == [False, False]


async def test_a_request_without_its_revision_does_not_lock_a_2026_client_out(backend):
    replies, _ = await piped(backend, line("server/discover", 0, _meta=MODERN) + line("ping", 1) + call(_meta=MODERN))
    assert replies[1]["error"]["code"] == -32602
    assert replies[2]["result"]["isError"] is False


async def test_a_discover_after_the_handshake_does_not_end_the_session(backend):
    replies, _ = await piped(backend, handshake() + line("server/discover", 0, _meta=MODERN) + call())
    assert replies[2]["result"]["isError"] is False


async def test_bad_lines_do_not_end_the_session(backend):
    huge = call(3, "x" * limits.MESSAGE_BYTES * 3)
    id_last = (
        json.dumps(dict(sorted(json.loads(call("four", "x" * limits.MESSAGE_BYTES)).items(), reverse=True))) + "\n"
    )
    deep = call(5, "deep").replace('"deep"', "[" * 500 + "]" * 500)
    replies, _ = await piped(backend, f"\ufeff{handshake()}\nnot json\n{huge}{id_last}{deep}{call()}")
    assert "over 1 MiB" in replies[3]["error"]["message"]
    assert "over 1 MiB" in replies["four"]["error"]["message"]
    assert replies[None]["error"]["code"] == -32700
    assert replies[5]["error"]["code"] == -32700
    assert replies[2]["result"]["isError"] is False


@pytest.mark.parametrize("request_id", [-1, 'a "b" \\ é', ""])
async def test_the_server_exits_after_answering_any_kind_of_id(backend, request_id):
    replies, _ = await piped(backend, handshake() + call(request_id), timeout=600)
    assert replies[request_id]["result"]["isError"] is False


async def test_a_log_that_nobody_reads_does_not_block_calls():
    unread, stderr = os.pipe()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    child = await asyncio.create_subprocess_exec(*COMMAND, env=environment({}), cwd=ROOT / "tests", **pipes)
    calls = "".join(call(number, "") for number in range(2, 2000))  # Each fails at once, and logs a line.
    try:
        out, _ = await asyncio.wait_for(child.communicate((handshake() + calls).encode()), 120)
    finally:
        os.close(unread)
        os.close(stderr)
    assert (child.returncode, len(out.splitlines())) == (0, 1999)


async def test_a_cancelled_call_does_not_delay_the_exit(backend):
    backend.faults.append(faults.on("/retrieval", faults.hang))
    replies, _ = await piped(backend, handshake() + call() + line("notifications/cancelled", requestId=2), timeout=600)
    assert list(replies) == [1]


async def test_a_closed_stdout_ends_the_process_while_stdin_is_open(backend):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": ROOT / "tests"}
    with subprocess.Popen(COMMAND, env=environment(variables(backend)), **options) as child:
        child.stdout.close()
        child.stdin.write(handshake().encode())
        await until(lambda: child.poll() is not None)
    assert child.returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal that lets a process finish its work.")
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_ends_the_process_while_stdin_is_open(backend, stop):
    backend.faults.append(faults.on("/retrieval", faults.hang))
    async with process(env=variables(backend, timeout=600)) as child:
        child.stdin.write((handshake() + call()).encode())
        await until(lambda: backend.sent("/retrieval"))
        child.send_signal(stop)
        assert await asyncio.wait_for(child.wait(), 30) == 0
