"""Tests of `ragflow_code` through an MCP client."""

import asyncio
import gc
import json

import pytest
from aiohttp import web
from inline_snapshot import snapshot

from connector import limits
from connector.code.file_summary import Module
from tests.code.shop import SHOP, callers, names, start_shop
from tests.fake import VERSIONS
from tests.fake.files import upload
from tests.harness import connect, notes


@pytest.fixture(params=VERSIONS)
async def shop_of_each_version(request):
    shop_backend = await start_shop(request.param)
    yield shop_backend
    await shop_backend.stop()


async def test_the_four_relations(shop_of_each_version):
    async with connect(shop_of_each_version, tools="code") as assistant:
        assert await assistant.call("code", symbol="rate") == snapshot(
            {
                "results": [{"file": "shop/tax.py", "name": "rate", "line": 1, "text": "def rate():"}],
                "pagination": {"page": 1, "has_more": False},
                "notes": ["Read 4 Python files."],
            }
        )
        assert (await callers(assistant, "Cart.total"))["results"] == [
            {"file": "shop/pay.py", "name": "pay", "line": 4, "text": "cart.total()"},
            {"file": "shop/pay.py", "name": "log", "line": 7, "text": "x.total()", "possible": True},
        ]
        assert (await assistant.call("code", symbol="total", relation="Callees"))["results"] == [
            {"file": "shop/tax.py", "name": "rate", "line": 1, "text": "def rate():", "called_at": 5}
        ]
        impact = await assistant.call("code", symbol="rate", relation="impact")
        assert [(row["name"], row["calls"], row["depth"]) for row in impact["results"]] == [
            ("Cart.total", "rate", 1),
            ("pay", "Cart.total", 2),
            ("log", "Cart.total", 2),
        ]
        assert names(await assistant.call("code", symbol="rate", relation="impact", depth=1)) == ["Cart.total"]


async def test_an_empty_result_explains_its_limits(shop_backend):
    async with connect(shop_backend, tools="code") as assistant:
        assert (await callers(assistant, "unused"))["notes"] == [
            "No call of “unused” was found.",
            "It may still be called through a decorator, a library's base class or a computed name.",
            "Read 4 Python files.",
        ]
        upload(shop_backend.shop, "hooks.py", "from shop import tax\nregister(tax.unused)")
        assert "as a callback or property: “hooks.py:2”" in notes(await callers(assistant, "unused"))


@pytest.mark.parametrize("use", ["Thread(target=tax.rate)", "def route(x: Annotated[int, Depends(tax.rate)]): ..."])
async def test_a_note_shows_where_the_name_is_used_as_a_callback(shop_backend, use):
    upload(shop_backend.shop, "hooks.py", f"from shop import tax\n{use}")
    async with connect(shop_backend, tools="code") as assistant:
        result = await assistant.call("code", symbol="rate", relation="impact", depth=1)
    assert names(result) == ["Cart.total"]
    assert "“hooks.py:2”" in notes(result)


async def test_the_error_for_an_unknown_name_fits_the_budget(shop_backend):
    for number in range(40):
        upload(shop_backend.shop, f"old/script_{number}.py", "x=1;" * 2000)
    async with connect(shop_backend, tools="code") as assistant:
        error = await assistant.error("code", symbol="rat", max_bytes=1000)
    assert len(error.encode()) <= 1000
    assert "shop/tax.py:rate" in error
    assert "40 more could not be read" in error


async def test_imports_resolve_between_files_uploaded_without_folders(shop_backend):
    loose = shop_backend.account.add("Loose")
    for name, text in SHOP.items():
        upload(loose, name.removeprefix("shop/"), text)
    upload(loose, "job.py", "import shop.money.tax\ndef nightly(): shop.money.tax.rate()")
    async with connect(shop_backend, tools="code") as assistant:
        rows = (await callers(assistant, "shop/tax.py:rate", dataset_id="Loose"))["results"]
    assert [(row["file"], "possible" in row) for row in rows] == [("cart.py", False), ("job.py", True)]


async def test_ambiguous_and_unknown_names(shop_backend):
    upload(shop_backend.shop, "shop/fees.py", "def rate(): ...")
    async with connect(shop_backend, tools="code") as assistant:
        result = await callers(assistant)
        assert [row["file"] for row in result["results"]] == ["shop/fees.py", "shop/tax.py"]
        assert "ambiguous" in notes(result)
        assert names(await callers(assistant, "tax.py:rate")) == ["Cart.total"]
        assert "Nearest: “shop/cart.py:Cart.total”" in await assistant.error("code", symbol="Cart.totl")


async def test_only_changed_files_are_downloaded_again(shop_of_each_version):
    async with connect(shop_of_each_version, tools="code") as assistant:
        await asyncio.gather(callers(assistant), callers(assistant))
        await callers(assistant, dataset_id="Shop")
        assert len(shop_of_each_version.downloads()) == 3  # The fourth file is empty.
        edited = upload(shop_of_each_version.shop, "shop/pay.py", "from .tax import rate\ndef pay(): rate()")
        assert names(await callers(assistant)) == ["Cart.total", "pay"]
        assert shop_of_each_version.downloads()[3:] == [edited.id]
        edited.enabled = False
        assert names(await callers(assistant)) == ["Cart.total"]


async def test_a_new_dataset_is_seen_at_once_and_a_half_synced_file_is_not(shop_backend):
    async with connect(shop_backend, tools="code") as assistant:
        jobs = shop_backend.account.add("Jobs")
        await callers(assistant)
        for name in ("job.py", "mcp_sync_1-upload.py"):
            upload(jobs, name, "from shop.tax import rate\nrate()")
        rows = (await callers(assistant))["results"]
    assert [(row["dataset"], row["file"]) for row in rows] == [("Jobs", "job.py"), ("Shop", "shop/cart.py")]


async def test_a_file_that_a_sync_is_replacing_counts_once(shop_backend):
    shop_backend.shop.documents[1].name = "./shop/tax.py"
    upload(shop_backend.shop, "shop/tax.py", SHOP["shop/tax.py"]).state = "RUNNING"
    async with connect(shop_backend, tools="code") as assistant:
        assert names(await callers(assistant, "shop/tax.py:rate")) == ["Cart.total"]
        assert len((await assistant.call("code", symbol="rate"))["results"]) == 1


UNREADABLE = {
    "minified.js": ("var a=function(){b()};" * 1000, "minified"),
    "functions.ts": ("function f() {\n" * 200 + "}\n" * 200, "nested too deeply"),
    "attributes.py": ("(a" + "\n.b" * 2000 + "())", "nested too deeply"),
    "large.go": ("/" * (limits.SOURCE_FILE_BYTES + 1), "over 1 MiB"),
    "dense.rs": ("const X: [u8] = [" + "1,\n" * limits.SOURCE_FILE_TOKENS + "];", "tokens"),
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_an_unreadable_file_is_reported_and_other_files_still_work(shop_backend, name):
    content, reason = UNREADABLE[name]
    upload(shop_backend.shop, name, content)
    async with connect(shop_backend, tools="code") as assistant:
        result = await callers(assistant)
        assert f"Skipped “{name}”" in await assistant.error("code", symbol="broken")
    assert names(result) == ["Cart.total"]
    assert f"Skipped “{name}”" in notes(result)
    assert reason in notes(result)
    assert len(shop_backend.downloads()) <= 5


async def test_a_file_is_skipped_when_its_time_for_parsing_is_over(shop_backend, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_FILE_SECONDS", 0)
    upload(shop_backend.shop, "long.py", "rate()\n" * 1000)
    async with connect(shop_backend, tools="code") as assistant:
        error = await assistant.error("code", symbol="rate")
    assert "“long.py”" in error
    assert "not parsed within 0 seconds" in error


async def test_a_file_with_a_syntax_error_is_read_and_named(shop_backend):
    upload(shop_backend.shop, "draft.py", "from shop.tax import rate\ndef draft(): rate()\nx = = 1\n")
    async with connect(shop_backend, tools="code") as assistant:
        result = await callers(assistant)
    assert names(result) == ["draft", "Cart.total"]
    assert "syntax error: “draft.py:3”" in notes(result)


async def test_files_that_sync_stores_as_text_are_read_in_their_own_language(shop_backend):
    upload(shop_backend.shop, "web/card.tsx.txt", "export const Card = () => <b />")
    upload(shop_backend.shop, "web/page.jsx.txt", "import { Card } from './card'\nconst Page = () =>\n  <Card />")
    async with connect(shop_backend, tools="code") as assistant:
        result = await callers(assistant, "web/card.tsx:Card")
    assert result["results"] == [{"file": "web/page.jsx", "name": "Page", "line": 3, "text": "<Card />"}]
    assert result["notes"] == ["Read 6 source files."]


async def test_a_note_counts_disabled_source_files(shop_backend):
    for document in shop_backend.shop.documents[2:]:
        document.enabled = False
    async with connect(shop_backend, tools="code") as assistant:
        assert "Left out 2 disabled documents." in (await callers(assistant))["notes"]


async def test_impact_shows_where_a_caller_is_only_passed_on(shop_backend):
    upload(shop_backend.shop, "routes.py", "from shop.pay import pay\n\ndef route(paid=Depends(pay)): ...")
    async with connect(shop_backend, tools="code") as assistant:
        result = await assistant.call("code", symbol="rate", relation="impact")
    assert "“pay” at “routes.py:3”" in notes(result)


@pytest.mark.parametrize(
    ("encoding", "first_line"), [("utf-8-sig", ""), ("cp1252", "# coding: cp1252"), ("utf-8", "# coding: latin-1")]
)
async def test_source_encodings_and_line_endings(shop_backend, encoding, first_line):
    lines = [first_line, "\f", "from shop.tax import rate", "rate('café')"]
    upload(shop_backend.shop, "saved.py", "\r\n".join(lines).encode(encoding))
    async with connect(shop_backend, tools="code") as assistant:
        row = (await callers(assistant))["results"][0]
    assert (row["line"], row["text"]) == (4, "rate('café')")


@pytest.mark.parametrize("reply", [{"status": 500}, {"text": "<html>Sign in</html>", "content_type": "text/html"}])
async def test_a_failed_download_is_reported_and_retried(shop_backend, reply):
    async def fail(request, seen):
        return web.Response(**reply) if seen.path.endswith(shop_backend.shop.documents[2].id) else None

    shop_backend.faults.append(fail)
    async with connect(shop_backend, tools="code") as assistant:
        assert "Skipped “shop/cart.py”: not downloaded" in notes(await callers(assistant))
        shop_backend.faults.clear()
        assert names(await callers(assistant)) == ["Cart.total"]


async def test_a_file_missing_from_storage_is_not_treated_as_empty(shop_backend):
    shop_backend.shop.documents[2].data = b""
    async with connect(shop_backend, tools="code") as assistant:
        assert "Skipped “shop/cart.py”" in notes(await callers(assistant))


async def test_downloads_stop_early_when_an_old_server_serves_only_the_owner(shop_backend):
    shop_backend.version, shop_backend.user = "0.21.1", "bob"
    upload(shop_backend.shop, "large.py", "#" * (limits.SOURCE_FILE_BYTES + 1))  # Skipped without a download.
    for number in range(200):
        upload(shop_backend.shop, f"m{number}.py", "x = 1")
    async with connect(shop_backend, tools="code") as assistant:
        assert "only to the dataset's owner" in await assistant.error("code", symbol="rate")
    assert len(shop_backend.downloads()) < 100


@pytest.mark.parametrize(("limit", "value"), [("SOURCE_FILES", 3), ("SOURCE_BYTES", 100)])
async def test_a_call_over_the_size_limits_is_refused_before_any_download(shop_backend, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    async with connect(shop_backend, tools="code") as assistant:
        assert "the limit is" in await assistant.error("code", symbol="rate")
    assert shop_backend.downloads() == []


@pytest.mark.parametrize("max_bytes", [1000, 8000])
async def test_pages_fit_the_budget_and_contain_each_caller_once(shop_backend, max_bytes):
    functions = "".join(f"def f{number}(): rate('{'泵' * number * 3}')\n" for number in range(60))
    upload(shop_backend.shop, "长" * 80 + ".py", f"from shop.tax import rate\n{functions}")
    upload(shop_backend.shop, "坏" * 80 + ".py", "(")
    seen, page, more = [], 0, True
    async with connect(shop_backend, tools="code") as assistant:
        while more:
            page += 1
            text = await assistant.text("code", symbol="rate", relation="impact", page=page, max_bytes=max_bytes)
            assert len(text.encode()) <= max_bytes
            seen += names(result := json.loads(text))
            more = result["pagination"]["has_more"]
        assert "past the end" in notes(await callers(assistant, page=1000))
    assert sorted(seen) == sorted(["Cart.total", "pay", "log", *(f"f{number}" for number in range(60))])


async def test_datasets_outside_the_allow_list_are_not_read(shop_backend):
    secret = upload(
        shop_backend.account.add("Secret"), "keys.py", "from shop.tax import rate\ndef rate_of_pay(): rate()"
    )
    async with connect(shop_backend, tools="code", datasets="Shop") as assistant:
        assert names(await callers(assistant)) == ["Cart.total"]
        assert "keys.py" not in await assistant.error("code", symbol="rate_of_pay")
        assert "No dataset" in await assistant.error("code", symbol="rate", dataset_id=secret.dataset.id)
    assert secret.id not in shop_backend.downloads()


async def test_the_error_says_when_the_datasets_have_no_python(backend):
    async with connect(backend, tools="code") as assistant:
        assert "contain no source files" in await assistant.error("code", symbol="rate")


@pytest.mark.parametrize(
    ("tools", "file", "is_suggested"),
    [
        ("all", "gasket.py", True),
        ("all", "gasket.go", True),
        ("all", "Gasket.tsx.txt", True),
        ("all", "gasket.md", False),
        ("retrieval", "gasket.py", False),
    ],
)
async def test_a_hit_in_source_code_suggests_the_tool_only_if_it_is_enabled(backend, tools, file, is_suggested):
    backend.account.add("Source").add(file, ["def gasket(): ..."])
    async with connect(backend, tools=tools) as assistant:
        result = await assistant.search("gasket")
    assert result["chunks"]
    assert ("ragflow_code" in notes(result)) == is_suggested


async def test_document_ids_narrow_what_is_downloaded_and_read(shop_backend):
    job = upload(shop_backend.shop, "jobs/nightly.py", "from shop.tax import rate\nrate()")
    async with connect(shop_backend, tools="code") as assistant:
        result = await callers(assistant, document_ids="shop/")
        assert names(result) == ["Cart.total"]
        assert "Read 4 " in notes(result)
        assert "Files outside document_ids were not read" in notes(result)
        assert job.id not in shop_backend.downloads()
        assert len(names(await callers(assistant))) == 2
        assert "outside document_ids" in await assistant.error("code", symbol="rate", document_ids="jobs/")
        assert "no enabled source files" in await assistant.error("code", symbol="rate", document_ids="*.md")


@pytest.mark.parametrize(("limit", "value"), [("SOURCE_FILES", 4), ("SOURCE_TOKENS", 400)])
async def test_the_advice_of_a_refusal_helps(shop_backend, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    upload(shop_backend.shop, "jobs/nightly.py", "x = 1\n" * 50)
    async with connect(shop_backend, tools="code") as assistant:
        assert "document_ids" in await assistant.error("code", symbol="rate")
        assert names(await callers(assistant, document_ids=["shop/"])) == ["Cart.total"]


def modules_in_memory(dataset):
    gc.collect()
    return {item.path for item in gc.get_objects() if isinstance(item, Module) and item.project == dataset.id}


@pytest.mark.parametrize(("limit", "value"), [("FILE_CACHE_BYTES", 1500), ("SOURCE_TOKENS", 100)])
async def test_a_module_leaves_memory_when_other_files_need_the_room(shop_backend, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    dataset = shop_backend.account.add(f"Small {limit}")
    for name in ("first", "second"):
        upload(dataset, f"{name}.py", f"def {name}(): ...")
    async with connect(shop_backend, tools="code") as assistant:
        for name in ("first", "second", "first"):
            assert names(await assistant.call("code", symbol=name, document_ids=f"{name}.py")) == [name]
            assert modules_in_memory(dataset) == {f"{name}.py"}
