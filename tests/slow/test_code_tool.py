"""Tests of `ragflow_code` that start a process or wait for a timeout."""

import asyncio
import re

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
        assert "3 of 4 source files downloaded and 0 parsed" in await assistant.error("code", symbol="rate")
        shop_backend.faults.clear()
        assert names(await callers(assistant)) == ["Cart.total"]
    assert shop_backend.downloads()[3:] == [slow]


async def test_keys_that_list_the_same_files_share_one_copy(shop_backend):
    keys = [f"key-{number}" for number in range(5)]
    shop_backend.accounts |= dict.fromkeys(keys, shop_backend.account)
    async with sidecar(variables(shop_backend, api_key="", tools="code", MCP_AUTH="passthrough")) as process:
        for key in keys:
            async with assistant_at(f"{process.url}/mcp", bearer(key)) as assistant:
                assert names(await callers(assistant)) == ["Cart.total"]
    assert len(shop_backend.downloads()) == 3


async def test_a_key_sees_only_the_files_that_it_lists(shop_backend):
    """The other account's dataset and file have the same ids, names and size. Only the file's update time differs."""
    shop_backend.accounts["other-key"] = Account()
    upload(shop_backend.accounts["other-key"].add("Shop"), "shop/tax.py", SHOP["shop/tax.py"].replace("rate", "levy"))
    async with sidecar(variables(shop_backend, api_key="", tools="code", MCP_AUTH="passthrough")) as process:
        for key, own, other in ((KEY, "rate", "levy"), ("other-key", "levy", "rate")) * 2:
            async with assistant_at(f"{process.url}/mcp", bearer(key)) as assistant:
                assert names(await assistant.call("code", symbol=own)) == [own]
                assert "No function" in await assistant.error("code", symbol=other)


async def test_five_thousand_small_files_and_their_stubs_are_answered(shop_backend):
    for number in range(5000):
        upload(shop_backend.shop, f"many/m{number}.py", f"def f{number}(): ...")
    for number in range(1600):
        upload(shop_backend.shop, f"many/m{number}.pyi.txt", f"def f{number}(): ...")
    async with connect(shop_backend, tools="code", timeout=300) as assistant:
        result = await assistant.call("code", symbol="f7")
    assert [row["file"] for row in result["results"]] == ["many/m7.py"]
    assert "Read 5004 " in result["notes"][0].replace(",", "")


async def test_the_graph_and_the_file_cache_are_not_imported_before_the_first_call():
    _, _, err = await run(env={"PYTHONVERBOSE": "1", "RAGFLOW_TOOLS": "all"})
    assert "connector.tools.code" in err
    assert not re.search(r"connector\.(code|grep|files)", err)


async def test_a_default_start_imports_neither_tool():
    _, _, err = await run(env={"PYTHONVERBOSE": "1"})
    assert "connector.tools.retrieval" in err
    assert not re.search(r"connector\.((tools\.)?(code|grep)|files|output\.row_pages)", err)
