"""An HTTP client sets its own defaults in the server's address."""

import aiohttp
import pytest

from tests.fake import KEY
from tests.harness import sidecar, until, variables
from tests.http_client import TOKEN, assistant_at, bearer, status


@pytest.mark.parametrize(("path", "mode"), [("/mcp", "auto"), ("/mcp/", "legacy"), ("/sse", "legacy")])
async def test_the_address_sets_one_clients_defaults(backend, path, mode):
    backend.account.add("Long").add("long.md", [f"pump {n} " + "The seal is dry. " * 150 for n in range(10)])
    async with (
        sidecar(variables(backend)) as server,
        assistant_at(f"{server.url}{path}?format=compact&max_bytes=16000&via=proxy", bearer(KEY), mode) as configured,
        assistant_at(f"{server.url}{path}?format=", bearer(KEY), mode) as plain,
    ):
        search = {"question": "pump", "dataset_ids": ["Long"]}
        text = await configured.text(**search)
        assert text.startswith("Dataset “Long”")
        assert 8000 < len(text.encode()) <= 16000
        assert await configured.text(**search, format="json", max_bytes=8000) == await plain.text(**search)
        for assistant, defaults in ((configured, ("compact.", "16000.")), (plain, ("json.", "8000."))):
            (tool,) = (await assistant.client.list_tools()).tools
            properties = tool.input_schema["properties"]
            assert tuple(properties[name]["description"].split()[-1] for name in ("format", "max_bytes")) == defaults


async def test_an_invalid_default_in_the_address_is_refused_by_name(backend, token_server):
    cases = {
        "format=compakt": "format “compakt” in the server's address is not valid: it should be 'json', 'compact'",
        "format=compact?max_bytes=16000": "format “compact?max_bytes=16000”",
        "Format=compact&max-bytes=16k": "max_bytes “16k”",
        "maxBytes=16,000": "max_bytes “16,000” in the server's address is not valid: it should be a valid integer.",
        "max_bytes=16": "max_bytes “16” in the server's address is not valid: it should be greater than or equal to",
    }
    for query, message in cases.items():
        assert await status(token_server, f"/mcp?{query}") == 401
        for method, path in (("POST", "/mcp"), ("GET", "/sse")):
            async with aiohttp.request(method, f"{token_server.url}{path}?{query}", headers=TOKEN) as response:
                assert response.status == 400
                assert (await response.json())["error"].startswith(message)
    assert backend.requests == []
    await until(lambda: "with HTTP 400: format “compakt”" in "".join(token_server.log))


async def test_the_address_cannot_change_other_settings(backend):
    async with (
        sidecar(variables(backend, datasets="Missing")) as server,
        assistant_at(f"{server.url}/mcp?datasets=Manuals&RAGFLOW_DATASETS=Manuals", bearer(KEY)) as assistant,
    ):
        assert "RAGFLOW_DATASETS" in await assistant.error(question="pump")


async def test_the_tool_list_is_not_for_shared_caches(token_server):
    async with assistant_at(f"{token_server.url}/mcp", TOKEN) as assistant:
        tools = await assistant.client.list_tools()
    assert (tools.cache_scope, tools.ttl_ms) == ("private", 60_000)
