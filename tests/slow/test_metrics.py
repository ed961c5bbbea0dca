"""The /metrics route and the log in HTTP mode."""

import re
import sys

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.fake import KEY, Account
from tests.harness import run, sidecar, until, variables
from tests.http_client import CALL, TOKEN, assistant_at, bearer, status


async def scrape(server):
    async with aiohttp.request("GET", f"{server.url}/metrics", headers=TOKEN) as response:
        families = text_string_to_metric_families(await response.text())
    return {(s.name.removeprefix("ragflow_mcp_"), *s.labels.values()): s.value for f in families for s in f.samples}


async def test_calls_are_counted_and_logged_without_questions_names_or_secrets(backend):
    env = variables(backend, MCP_AUTH_TOKEN="the-token", headers="X-Gate=gate-secret", LOG_LEVEL="DEBUG")
    async with sidecar(env) as server, assistant_at(f"{server.url}/mcp", TOKEN) as assistant:
        await assistant.search("pump")
        await assistant.search("fresco")
        await assistant.error(question="pump", dataset_ids="Nowhere")
        samples = await scrape(server)
        await until(lambda: "failed" in "".join(server.log))
    assert samples["calls_total", "ok", "ragflow_retrieval"] == 2
    assert samples["calls_total", "failed", "ragflow_retrieval"] == 1
    assert samples["errors_total", "Missing", "ragflow_retrieval"] == 1
    assert samples["call_duration_seconds_count", "ragflow_retrieval"] == 3
    assert samples["empty_searches_total",] == 1
    assert samples["ragflow_requests_total",] == len(backend.requests)
    assert samples["cache_hits_total",] >= 2
    log = "".join(server.log)
    assert re.search(r"ragflow_retrieval ok, \d+ bytes, \d+ ms, \d+ requests, 6 hits, 1 dataset, caller \w{8}\s", log)
    assert not re.search(f"pump|fresco|Nowhere|Manuals|the-token|gate-secret|{KEY}", f"{log}{samples}")


async def test_in_passthrough_mode_keys_identify_callers_and_add_no_series(backend):
    backend.accounts["bobs-key"] = Account()
    env = variables(backend, api_key="", MCP_AUTH="passthrough", MCP_AUTH_TOKEN="the-token")
    async with sidecar(env) as server:
        for key in (KEY, "bobs-key", KEY, "stranger"):
            await status(server, headers=bearer(key))
        before = await scrape(server)
        for number in range(100):
            await status(server, headers=bearer(f"key-{number}"))
            await status(server, headers=bearer(KEY), json=CALL | {"params": {"name": f"tool-{number}"}})
        assert set(await scrape(server)) == set(before)
        assert await status(server, "/metrics", "GET", bearer(KEY)) == 401
    ann, bob, ann_again, *_ = re.findall(r"caller (\w{8})", "".join(server.log))
    assert ann == ann_again != bob


@pytest.mark.parametrize(("auth", "expected"), [("passthrough", 401), ("none", 200)])
async def test_metrics_without_a_token(backend, auth, expected):
    async with sidecar(variables(backend, MCP_AUTH=auth)) as server:
        assert await status(server, "/metrics", "GET", bearer(KEY)) == expected


async def test_stdio_loads_no_metrics_library():
    _, _, imports = await run(command=[sys.executable, "-X", "importtime", "-m", "mcp_app"])
    assert "connector.server.stdio" in imports
    assert "prometheus_client" not in imports
