"""Tests of `ragflow_code` that start a process or wait for a timeout."""

import asyncio

from tests.code.shop import SHOP, callers, names
from tests.fake import KEY, Account
from tests.fake.files import upload
from tests.harness import connect, run, sidecar, variables
from tests.http_client import assistant_at, bearer


async def test_a_call_that_times_out_keeps_its_downloads(shop_backend):
    slow = shop_backend.shop.documents[2].id

    async def hang(request, seen):
        if seen.path.endswith(slow):
            await asyncio.Event().wait()

    shop_backend.faults.append(hang)
    async with connect(shop_backend, tools="code", timeout=3) as assistant:
        assert "3 of 4 Python files downloaded and 0 parsed" in await assistant.error("code", symbol="rate")
        shop_backend.faults.clear()
        assert names(await callers(assistant)) == ["Cart.total"]
    assert shop_backend.downloads()[3:] == [slow]


async def test_cached_files_are_not_shared_between_credentials(shop_backend):
    shop_backend.accounts["other-key"] = Account()
    same_ids = upload(
        shop_backend.accounts["other-key"].add("Shop"), "shop/tax.py", SHOP["shop/tax.py"].replace("rate", "levy")
    )
    same_ids.updated_ms = shop_backend.shop.documents[1].updated_ms
    async with sidecar(variables(shop_backend, api_key="", tools="code", MCP_AUTH="passthrough")) as process:
        for key, own, other in ((KEY, "rate", "levy"), ("other-key", "levy", "rate")):
            async with assistant_at(f"{process.url}/mcp", bearer(key)) as assistant:
                assert names(await assistant.call("code", symbol=own)) == [own]
                assert "No function" in await assistant.error("code", symbol=other)


async def test_the_graph_is_not_imported_before_the_first_call():
    _, _, err = await run(env={"PYTHONVERBOSE": "1", "RAGFLOW_TOOLS": "all"})
    assert "connector.tools.code" in err
    assert "connector.code" not in err
