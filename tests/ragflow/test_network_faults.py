"""Each failure gives a short, true result, and the next call works."""

import asyncio
import gzip
import json
import logging
import ssl

import pytest
import trustme
from aiohttp import web

from connector import limits
from tests.fake import KEY, FakeRagflow, faults
from tests.harness import connect, free_port, notes, until

PAGE = "<!DOCTYPE html><html><title>RAGFlow</title></html>"


def gzipped_zeros():
    async def act(request):
        return web.Response(body=gzip.compress(bytes(limits.REPLY_BYTES + 1), 1), headers={"Content-Encoding": "gzip"})

    return act


@pytest.mark.parametrize("route", ["/datasets", "/retrieval"])
@pytest.mark.parametrize(
    ("act", "expected"),
    [
        (faults.reply(PAGE, content_type="text/html"), ["a web page", "RAGFLOW_BASE_URL"]),
        (faults.reply("[" * 100_000), ["other than its JSON"]),
        (faults.reply({"code": 0, "data": False, "message": "`Authorization` can't be empty"}), ["no key arrives"]),
        (faults.reply({"code": 0, "data": "surprise"}), ["shape"]),
        (faults.reply({"hello": "world"}), ["shape"]),
        (faults.reply({"code": 100, "message": f"Error for {KEY}\n" + "x" * 84_000}), ["Error for ***", "log"]),
        (faults.reply({"code": 100, "message": "<NotFound '404: Not Found'>"}), ["RAGFLOW_BASE_URL"]),
        (faults.reply(PAGE, 403), ["proxy", "403"]),
        (faults.reply(PAGE, 500), ["HTTP 500"]),
        (gzipped_zeros(), ["over", "MiB"]),
        (faults.reply("[" + "{}," * 1_100_000 + "{}]"), ["2,000,000 values"]),
        (faults.hang, ["in time", "RAGFLOW_TIMEOUT"]),
    ],
)
async def test_a_bad_reply_gives_a_clear_error(backend, route, act, expected, caplog):
    caplog.set_level(logging.DEBUG)
    backend.faults.append(faults.on(route, act))
    async with connect(backend, timeout=1 if act is faults.hang else 50) as assistant:
        message = await assistant.error(question="pump")
        assert [words for words in expected if words not in message] == []
        backend.faults.clear()
        assert len(await assistant.ids()) == 6
    assert KEY not in caplog.text


async def test_a_wrong_key_is_reported(ragflow):
    async with connect(ragflow, api_key="ragflow-wrong-key") as assistant:
        message = await assistant.error(question="pump")
    assert "rejected the API key" in message
    assert "RAGFLOW_API_KEY" in message
    assert "wrong-key" not in message


async def test_a_key_revoked_after_the_cache_filled(ragflow):
    ragflow.account.add("Manuals").add("pump.md", ["pump"])
    async with connect(ragflow) as assistant:
        await assistant.search()
        ragflow.accounts.clear()
        assert "rejected the API key" in await assistant.error(question="pump")


async def test_a_missing_key_still_lists_the_tool(backend):
    async with connect(backend, api_key="<UNKNOWN>") as assistant:
        assert len((await assistant.client.list_tools()).tools) == 1
        assert "RAGFLOW_API_KEY is not set" in await assistant.error(question="pump")
    assert backend.requests == []


async def test_a_providers_401_is_not_blamed_on_our_key(ragflow):
    ragflow.account.add("Manuals").add("pump.md", ["pump"])
    ragflow.account.broken_models.add("minilm@Local")
    async with connect(ragflow) as assistant:
        message = await assistant.error(question="pump")
        assert "accepts our API key" in message
        assert "provider" in message
        ragflow.account.broken_models.clear()
        assert await assistant.ids()


async def test_a_missing_chat_model_names_the_arguments_that_need_it(ragflow):
    ragflow.account.add("Manuals").add("pump.md", ["pump"])
    ragflow.account.has_chat_model = False
    async with connect(ragflow) as assistant:
        assert "without keyword" in await assistant.error(question="pump", keyword=True)


async def test_a_closed_port_is_reported(backend):
    port = free_port()
    async with connect(backend, base_url=f"http://ann:hunter2@127.0.0.1:{port}") as assistant:
        message = await assistant.error(question="pump")
        assert f"Cannot reach RAGFlow at http://127.0.0.1:{port}" in message
        assert "host.docker.internal" in message
        assert "hunter2" not in message
        await backend.stop()
        await backend.start(port)
        assert await assistant.ids()


@pytest.mark.parametrize("format", ["json", "full"])
async def test_nan_and_lone_surrogates_leave_the_result_valid(backend, format):
    dataset = backend.account.datasets[0]
    hit = {"id": "a", "content": "half \ud83d", "document_id": dataset.documents[0].id, "dataset_id": dataset.id}
    backend.extra_hits = [hit | {"similarity": float("nan"), "positions": [[float("nan")] * 5, "x"]}]
    async with connect(backend) as assistant:
        text = await assistant.text(question="pump", format=format)
    (shown,) = (chunk for chunk in json.loads(text, parse_constant=pytest.fail)["chunks"] if chunk["id"] == "a")
    assert (shown["content"], shown["similarity"] or 0) == ("half ?", 0)


TRANSIENT = [faults.drop, faults.reply(status=429), faults.reply(PAGE, 502), faults.reply(status=504)]


@pytest.mark.parametrize("act", TRANSIENT)
async def test_a_transient_fault_is_retried_twice_at_most(backend, act):
    async with connect(backend) as assistant:
        backend.faults = [faults.on("/retrieval", act, times=2)]
        assert "notes" not in await assistant.search()
        backend.faults = [faults.on("/retrieval", act)]
        assert "again" in await assistant.error(question="pump")
    assert len(backend.sent("/retrieval")) == 6


@pytest.mark.parametrize("act", TRANSIENT)
@pytest.mark.parametrize(
    "option", [{"keyword": True}, {"use_kg": True}, {"toc_enhance": True}, {"cross_languages": "de"}]
)
async def test_a_search_that_uses_a_chat_model_is_never_retried(backend, act, option):
    backend.faults.append(faults.on("/retrieval", act, times=1))
    async with connect(backend) as assistant:
        await assistant.error(question="pump", **option)
    assert len(backend.sent("/retrieval")) == 1


@pytest.mark.parametrize("wait", ["120", "Fri, 01 Jan 2100 00:00:00 GMT"])
async def test_a_retry_after_past_the_deadline_ends_the_call(backend, wait):
    backend.faults.append(faults.on("/retrieval", faults.reply(status=429, headers={"Retry-After": wait})))
    async with connect(backend) as assistant:
        assert "429" in await assistant.error(question="pump")
    assert len(backend.sent("/retrieval")) == 1


async def test_the_key_follows_no_redirect(backend):
    other = await FakeRagflow().start()
    target = other.url.replace("//", "//ann:hunter2@")
    backend.faults.append(faults.on("", faults.reply(status=307, headers={"Location": f"{target}/api/v1/datasets"})))
    async with connect(backend) as assistant:
        assert f"redirects to “{other.url}”" in await assistant.error(question="pump")
    await other.stop()
    assert other.requests == []


async def test_tls_is_verified_and_a_private_ca_can_be_trusted(backend, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    async with connect(backend, base_url=backend.url.replace("http", "https")) as assistant:
        assert "use http://" in await assistant.error(question="pump")
    await backend.stop()
    await backend.start(ssl_context=context)
    async with connect(backend) as assistant:
        assert "RAGFLOW_CA_BUNDLE" in await assistant.error(question="pump")
    assert backend.requests == []
    async with connect(backend, ca_bundle=tmp_path / "ca.pem") as assistant:
        assert await assistant.ids()


async def test_the_proxy_variables_apply(backend, monkeypatch):
    closed = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("http_proxy", backend.url)
    async with connect(backend, base_url=closed) as assistant:
        assert "Cannot reach" in await assistant.error(question="pump")
    monkeypatch.setenv("no_proxy", "")
    async with connect(backend, base_url=closed) as assistant:
        assert await assistant.ids()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_cancelling_stops_the_request_and_harms_no_other_call(backend, mode):
    backend.faults.append(faults.on("/datasets", faults.hang, times=1))
    async with connect(backend, mode) as assistant:
        cancelled = asyncio.create_task(assistant.search())
        await until(lambda: backend.requests)
        waiting = asyncio.create_task(assistant.ids())
        await asyncio.sleep(0.05)
        cancelled.cancel()
        await until(lambda: backend.requests[0].cancelled)
        assert len(await waiting) == 6


async def test_a_call_does_not_wait_out_another_calls_hung_fetch(backend):
    backend.faults.append(faults.on("/datasets", faults.hang, times=1))
    async with connect(backend, timeout=2) as assistant:
        hung = asyncio.create_task(assistant.error(question="pump"))
        await until(lambda: backend.requests)
        assert len(await assistant.ids()) == 6
        assert not hung.done()
        await hung


async def test_half_a_listing_is_not_cached(backend):
    for number in range(150):
        backend.account.add(f"Set {number}").add("a.md", [f"marker{number}"])
    failure = faults.reply({"code": 100, "message": "Lost connection to MySQL"})
    backend.faults.append(faults.on("/datasets", failure, times=1, when=lambda seen: seen.query["page"] == "2"))
    async with connect(backend) as assistant:
        assert "MySQL" in await assistant.error(question="pump")
        assert (await assistant.search())["query_info"]["dataset_count"] == 151


async def test_a_listing_without_a_total_is_read_to_its_end(backend):
    async def untotalled(request):
        body = json.loads((await backend._datasets(request)).body)
        return web.json_response({"code": 0, "data": body["data"]})

    for number in range(199):
        backend.account.add(f"Set {number}").add("a.md", ["text"])
    backend.faults.append(faults.on("/datasets", untotalled))
    async with connect(backend) as assistant:
        assert (await assistant.search())["query_info"]["dataset_count"] == 200


async def test_calls_past_the_limit_are_refused(backend, monkeypatch):
    monkeypatch.setattr(limits, "CALLS_IN_FLIGHT", 2)
    backend.faults.append(faults.on("/retrieval", faults.hang, times=2))
    async with connect(backend) as assistant:
        calls = [asyncio.create_task(assistant.search()) for _ in range(2)]
        await until(lambda: len(backend.sent("/retrieval")) == 2)
        assert "busy with 2 calls" in await assistant.error(question="pump")
        for call in calls:
            call.cancel()
        await until(lambda: all(seen.cancelled for seen in backend.sent("/retrieval")))
        assert notes(await assistant.search()) == ""
