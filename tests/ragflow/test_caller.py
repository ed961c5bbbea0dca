"""Retries, errors and caching, as every route gets them."""

import asyncio
import math
import time

import pytest

from connector.errors import ConnectorError, Missing
from connector.ragflow import Connector, Ragflow
from connector.ragflow.cache import Cache
from connector.ragflow.session import Request
from connector.settings import Settings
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


async def test_a_fetch_that_began_before_a_write_is_not_cached():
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
