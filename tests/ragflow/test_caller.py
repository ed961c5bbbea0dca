"""What a route can rely on, whether it reads or writes."""

import asyncio
import math
import time

import pytest

from connector.errors import ConnectorError, Missing
from connector.ragflow import Connector, Ragflow
from connector.ragflow.cache import Cache
from connector.ragflow.session import Request
from connector.server.tools import TOOLS
from connector.settings import WRITING_TOOLS, Settings
from connector.text import decode
from tests.fake import KEY, faults


@pytest.fixture
async def caller(backend):
    connector = Connector(Settings(base_url=backend.url, api_key=KEY))
    yield Ragflow(connector, KEY)
    await connector.close()


@pytest.mark.parametrize(
    ("request_", "times"),
    [(Request.get("/thing"), 3), *((Request("/thing", method=method), 1) for method in ("POST", "PATCH"))],
)
@pytest.mark.parametrize("act", [faults.drop, faults.reply(status=503)])
async def test_only_a_request_that_opts_in_is_retried(backend, caller, request_, times, act):
    backend.faults.append(faults.on("/thing", act))
    with pytest.raises(ConnectorError):
        await caller.json(request_)
    assert min(len(backend.sent("/thing")), 3) == times


async def test_a_denied_write_carries_its_code_and_blames_no_model(backend, caller):
    backend.faults.append(faults.on("/thing", faults.reply({"code": 109, "message": "No authorization."})))
    with pytest.raises(Missing, match="denies this key access") as raised:
        await caller.json(Request("/thing", method="POST", body={"name": "a"}))
    assert raised.value.reply == (200, 109, "No authorization.")


async def test_a_fetch_that_began_before_a_write_is_not_kept():
    cache, answers, written = Cache(8, ttl=60, patience=60), iter(["old", "new"]), asyncio.Event()

    async def fetch():
        answer = next(answers)
        await written.wait()
        return answer

    async def get():
        return (await cache.get("key", fetch, -math.inf, time.monotonic() + 60)).result

    early = asyncio.create_task(get())
    await asyncio.sleep(0.05)
    cache.clear()
    written.set()
    assert [await early, await get(), await get()] == ["old", "new", "new"]


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.key)
def test_a_tool_says_that_it_writes_exactly_if_all_leaves_it_off(tool):
    assert tool.definition(Settings()).annotations.read_only_hint == (tool.key not in WRITING_TOOLS)


@pytest.mark.parametrize(
    ("text", "encoding"), [("轴封每六千小时更换一次。", "gbk"), ("Die Dichtung für die Pumpe.", "cp1252")]
)
def test_a_file_in_a_legacy_encoding_is_read(text, encoding):
    assert decode(f"{text}\r\n".encode(encoding)) == f"{text}\n"


@pytest.mark.parametrize(
    "data", ["Öl für die Pumpe. ".encode() + b"caf\xe9 Ende", "Öl für ".encode() + b"caf\xe9\n", "轴封".encode("gbk")]
)
def test_a_guess_at_the_encoding_is_never_silent(data, caplog):
    decode(data, "notes.md")
    assert "“notes.md” is not valid UTF-8" in caplog.text


@pytest.mark.parametrize(
    "text", ["# coding: latin-1\nfür\n", "\x1b[0m colour\n", "x" * 300_000 + "ü", "±×÷ ©®™ Ã¼"], ids=range(4)
)
def test_utf_8_is_never_taken_for_something_else(text):
    assert decode(text.encode()) == text
