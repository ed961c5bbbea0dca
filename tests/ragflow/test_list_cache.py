"""A change in RAGFlow is visible to the next call, and costs few requests."""

import asyncio
import random
import weakref
from contextlib import suppress

import pytest

from connector.ragflow import Connector, Ragflow, caller, list_cache, pool
from connector.settings import Settings
from tests.fake import KEY, faults
from tests.harness import connect, notes, until

NEW = {"name": "tag", "comparison_operator": "=", "value": "new"}
OLD = NEW | {"value": "old"}


def add_archive(backend, count, name="Archive"):
    """Add a dataset in which only the first and the last document have text."""
    dataset = backend.account.add(name)
    for number in range(count):
        dataset.add(f"{number}.md", [f"turbine {number}"] if number in (0, count - 1) else [], {"tag": "old"})
    return dataset


def on_page(number, act, times=1):
    return faults.on("/documents", act, times, when=lambda seen: seen.query.get("page") == str(number))


async def test_a_dataset_is_searched_once_its_first_file_is_parsed(backend):
    filling = backend.account.add("Filling")
    async with connect(backend) as assistant:
        await assistant.search()
        filling.add("first.md", ["pump first"])
        assert "first.md" in await assistant.files()


async def test_a_hung_check_of_the_datasets_does_not_fail_the_search(backend, monkeypatch):
    monkeypatch.setattr(list_cache, "_OPTIONAL_CHECK_TIMEOUT", 0.01)
    backend.account.add("Filling")
    async with connect(backend) as assistant:
        await assistant.search()
        backend.faults.append(faults.on("/datasets", faults.hang))
        assert len(await assistant.ids()) == 6


async def test_a_new_dataset_is_searched_long_before_the_list_expires(backend, monkeypatch):
    monkeypatch.setattr(list_cache, "_MAX_DATASET_LIST_AGE", 0)
    async with connect(backend) as assistant:
        await assistant.search()
        backend.account.add("New").add("new.md", ["pump new"])
        assert "new.md" in await assistant.files()


async def test_a_chunk_count_that_is_stuck_at_zero_hides_nothing(ragflow):
    dataset = ragflow.account.add("Manuals")
    dataset.add("a.md", ["pump"], {"tag": "old"})
    dataset.stuck_chunk_count = 0
    async with connect(ragflow) as assistant:
        for scope in ({}, {"document_ids": "a.md"}, {"metadata_condition": OLD}):
            assert await assistant.files(**scope) == {"a.md"}


@pytest.mark.parametrize("count", [3, 250, 2000])
async def test_a_filter_finds_an_upload_for_two_more_requests(ragflow, count):
    dataset = add_archive(ragflow, count)
    dataset.add("first.md", ["turbine one"], {"tag": "new"})
    async with connect(ragflow) as assistant:
        await assistant.search("turbine", metadata_condition=NEW)
        dataset.add("second.md", ["turbine two"], {"tag": "new"})
        ragflow.requests.clear()
        assert await assistant.files("turbine", metadata_condition=NEW) == {"first.md", "second.md"}
    assert len(ragflow.requests) == 3


@pytest.mark.parametrize("uploads", [1, 230, 700])
async def test_a_filter_follows_uploads_with_and_without_a_deletion(backend, uploads):
    dataset = add_archive(backend, 150)
    async with connect(backend) as assistant:
        await assistant.search("turbine", metadata_condition=OLD)
        for number in range(uploads):
            dataset.add(f"new{number}.md", [] if number else ["turbine new"], {"tag": "old"})
        assert await assistant.files("turbine", metadata_condition=OLD) == {"0.md", "149.md", "new0.md"}
        del dataset.documents[0]
        dataset.add("last.md", ["turbine last"], {"tag": "old"})
        assert await assistant.files("turbine", metadata_condition=OLD) == {"last.md", "149.md", "new0.md"}


async def test_a_second_document_of_a_name_is_found(backend):
    other = add_archive(backend, 1)
    async with connect(backend) as assistant:
        assert len(await assistant.ids(document_ids="valve.md")) == 1
        other.add("valve.md", ["another pump"])
        assert len(await assistant.ids(document_ids="valve.md")) == 2


async def test_edited_metadata_is_found_in_a_short_list_and_a_long_list_advises_force_refresh(backend):
    short, long = add_archive(backend, 150, "Short"), add_archive(backend, 1500, "Long")
    async with connect(backend) as assistant:

        async def search(dataset, **more):
            return await assistant.search("turbine", dataset_ids=dataset.name, metadata_condition=NEW, **more)

        for dataset in (short, long):
            assert "force_refresh" not in notes(await search(dataset))
            dataset.documents[0].metadata = {"tag": "new"}
        assert (await search(short))["chunks"]
        assert "force_refresh" in notes(await search(long))
        assert (await search(long, force_refresh=True))["chunks"]


@pytest.mark.parametrize("count", [102, 450])
@pytest.mark.parametrize("change", ["deletion", "upload"])
async def test_a_list_that_shifts_between_pages_loses_no_match(ragflow, count, change):
    dataset = ragflow.account.add("Archive")
    for number in range(count):
        dataset.add(f"{number}.md", ["turbine"], {"tag": "old"})
    kept = {document.id for document in dataset.documents[:-1]}

    async def shift(request):
        if change == "deletion":
            dataset.documents.pop()
        else:
            dataset.add("late.md")

    ragflow.faults.append(on_page(2, shift))
    async with connect(ragflow) as assistant:
        await assistant.search("turbine", metadata_condition=OLD)
    assert kept <= set(ragflow.sent("/retrieval")[0].body["document_ids"])


async def test_a_list_that_keeps_shrinking_is_an_error(backend):
    dataset = add_archive(backend, 150)

    async def delete(request):
        del dataset.documents[1]

    backend.faults.append(on_page(2, delete, times=3))
    async with connect(backend) as assistant:
        assert "keeps shrinking" in await assistant.error(question="turbine", metadata_condition=OLD)
        assert await assistant.files("turbine", metadata_condition=OLD) == {"0.md", "149.md"}


async def test_callers_share_a_listing_for_as_long_as_it_makes_progress(backend):
    add_archive(backend, 3000)
    backend.latency = 0.1  # The listing must take longer than the stall timeout, which is a quarter of the timeout.
    async with connect(backend, timeout=10, max_connections=1) as assistant:
        arguments = {"dataset_ids": "Archive", "metadata_condition": OLD}
        calls = []
        for pages in (0, 5, 15):
            await until(lambda pages=pages: len(backend.sent("/documents")) >= pages)
            calls.append(asyncio.create_task(assistant.files("turbine", **arguments)))
        assert await asyncio.gather(*calls) == [{"0.md", "2999.md"}] * 3
    assert len(backend.sent("/documents")) == 30


async def test_the_call_after_a_timeout_continues_the_list(backend):
    add_archive(backend, 1000)
    backend.faults.append(on_page(7, faults.hang))
    arguments = {"question": "turbine", "dataset_ids": "Archive", "metadata_condition": OLD}
    async with connect(backend, timeout=3) as assistant:
        assert "in time" in await assistant.error(**arguments)
        backend.requests.clear()
        assert await assistant.files(**arguments) == {"0.md", "999.md"}
    assert [seen.query["page"] for seen in backend.sent("/documents")] == ["7"]


@pytest.mark.parametrize(("datasets", "documents"), [(1, 5000), (200, 2), (450, 1)])
async def test_a_warm_filter_takes_a_few_requests_with_or_without_hits(backend, datasets, documents):
    for number in range(datasets):
        add_archive(backend, documents, f"Archive {number}")
    async with connect(backend) as assistant:
        await assistant.search("turbine", metadata_condition=OLD)
        for question, condition in (("turbine", OLD), ("fresco", OLD), ("turbine", NEW)):
            backend.requests.clear()
            await assistant.search(question, metadata_condition=condition)
            assert len(backend.requests) <= 6


@pytest.mark.parametrize("cache_ttl", [0, 300])
async def test_hits_get_the_metadata_and_state_from_a_lookup_by_name(ragflow, cache_ttl):
    add_archive(ragflow, 150).documents[0].enabled = False
    async with connect(ragflow, cache_ttl=cache_ttl) as assistant:
        result = await assistant.search("turbine", document_ids="0.md")
    assert "disabled" in notes(result).lower()
    assert result["chunks"][0]["metadata"] == {"tag": "old"}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("count", [205, 1105])
async def test_uploads_and_deletions_during_a_listing_lose_no_match_and_keep_no_deleted_document(backend, count, seed):
    rng, dataset = random.Random(seed), add_archive(backend, count)
    before = {document.id for document in dataset.documents}

    async def change(request):
        for kind in rng.choice(["u", "d", "ud", "ud", "uud"]):
            if kind == "u":
                dataset.add(f"{rng.random()}.md", ["turbine"], {"tag": "old"})
            else:
                del dataset.documents[rng.randrange(1, len(dataset.documents))]

    async def searched(assistant):
        await assistant.search("turbine", dataset_ids="Archive", metadata_condition=OLD)
        return set(backend.sent("/retrieval")[-1].body["document_ids"])

    backend.faults += [on_page(number, change) for number in (2, 3)]
    async with connect(backend, max_connections=1) as assistant:
        during = await searched(assistant)
        now = {document.id for document in dataset.documents}
        assert before & now <= during <= now
        assert await searched(assistant) == now


async def test_slow_lists_that_do_not_fit_in_the_cache_together_all_finish(backend, monkeypatch):
    add_archive(backend, 1000)
    monkeypatch.setattr(pool, "_DOCUMENT_CACHE_BYTES", 700_000)  # Room for one list.
    monkeypatch.setattr(pool, "LIST_BUDGET_BYTES", 700_000)
    monkeypatch.setattr(caller, "_SMALL_LIST_BYTES", 0)
    backend.accounts = dict.fromkeys(("ragflow-a", "ragflow-b", "ragflow-c", "ragflow-d"), backend.account)
    connector = Connector(Settings(base_url=backend.url, max_connections=2))

    async def read(key):
        """Call repeatedly, and cancel each call after a few pages."""
        for _ in range(6):
            ragflow = Ragflow(connector, key)
            call = asyncio.create_task(ragflow.documents(backend.account.datasets[-1].id))
            await until(lambda call=call, ragflow=ragflow: call.done() or ragflow.requests > 5)
            if not call.cancel():
                return len(call.result())
            await asyncio.wait([call])

    backend.latency = 0.05
    try:
        assert await asyncio.gather(*map(read, backend.accounts)) == [1000] * 4
    finally:
        await connector.close()


@pytest.mark.parametrize("count", [1, 450])
async def test_a_long_lived_ragflow_sees_new_datasets_and_documents(backend, count):
    for number in range(count):
        backend.account.add(f"Set {number}")
    connector = Connector(Settings(base_url=backend.url))
    ragflow = Ragflow(connector, KEY)
    try:
        await ragflow.datasets(current=True)
        new = backend.account.add("New")
        assert "New" not in {dataset.name for dataset in await ragflow.datasets()}
        assert "New" in {dataset.name for dataset in await ragflow.datasets(current=True)}
        assert await ragflow.documents(new.id) == []
        new.add("new.md", ["pump"])
        assert [document.name for document in await ragflow.documents(new.id)] == ["new.md"]
    finally:
        await connector.close()


async def test_a_retry_reuses_a_long_list_that_the_cache_has_evicted(backend):
    add_archive(backend, 1500)
    connector = Connector(Settings(base_url=backend.url))
    ragflow = Ragflow.for_one_call(connector, KEY)
    try:
        await ragflow.documents_of(await ragflow.datasets())
        connector.documents.clear()
        ragflow.renew(long_lists=False)
        backend.requests.clear()
        assert len(await ragflow.documents_of(await ragflow.datasets())) == 1502
    finally:
        await connector.close()
    assert backend.requests == []


@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_a_call_releases_its_lists_without_waiting_for_the_garbage_collector(backend, is_cancelled):
    dataset = add_archive(backend, 450)
    if is_cancelled:
        backend.faults += [on_page(number, faults.hang) for number in (3, 4)]
    connector = Connector(Settings(base_url=backend.url))
    ragflow = Ragflow.for_one_call(connector, KEY)
    lists = weakref.ref(ragflow.lists)
    call = asyncio.create_task(ragflow.documents(dataset.id))
    await until(lambda: len(backend.sent("/documents")) == 5)
    if is_cancelled:
        call.cancel()
    with suppress(asyncio.CancelledError):
        await call
    await connector.close()
    del ragflow, call
    assert lists() is None
