"""What changes in RAGFlow shows in the next call, for few requests."""

import asyncio
import gc
import random
import sys

import pytest

from connector.ragflow import Connector, Ragflow, caller, pool
from connector.scope import selection
from connector.settings import Settings
from tests.fake import KEY, faults
from tests.harness import connect, notes, until

NEW = {"name": "tag", "comparison_operator": "=", "value": "new"}
OLD = NEW | {"value": "old"}


def add_archive(backend, count, name="Archive"):
    """Only its first and last documents hold text."""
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


async def test_a_hung_check_of_the_datasets_costs_no_hits(backend, monkeypatch):
    monkeypatch.setattr(selection, "_WAIT_SECONDS", 0.01)
    backend.account.add("Filling")
    async with connect(backend) as assistant:
        await assistant.search()
        backend.faults.append(faults.on("/datasets", faults.hang))
        assert len(await assistant.ids()) == 6


async def test_a_new_dataset_is_searched_long_before_the_list_expires(backend, monkeypatch):
    monkeypatch.setattr(selection, "_TRUSTED_SECONDS", 0)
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


async def test_edited_metadata_is_found_in_a_short_list_and_hinted_at_in_a_long_one(backend):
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
    backend.latency = 0.1  # So that the listing outlasts the patience with a silent fetch, a quarter of the timeout.
    async with connect(backend, timeout=10, max_connections=1) as assistant:
        arguments = {"dataset_ids": "Archive", "metadata_condition": OLD}
        calls = []
        for pages in (0, 5, 15):
            await until(lambda pages=pages: len(backend.sent("/documents")) >= pages)
            calls.append(asyncio.create_task(assistant.files("turbine", **arguments)))
        assert await asyncio.gather(*calls) == [{"0.md", "2999.md"}] * 3
    assert len(backend.sent("/documents")) == 30


async def test_the_call_after_a_timeout_goes_on_with_the_list(backend):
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
async def test_what_a_look_up_by_name_learns_reaches_the_hits(ragflow, cache_ttl):
    add_archive(ragflow, 150).documents[0].enabled = False
    async with connect(ragflow, cache_ttl=cache_ttl) as assistant:
        result = await assistant.search("turbine", document_ids="0.md")
    assert "disabled" in notes(result).lower()
    assert result["chunks"][0]["metadata"] == {"tag": "old"}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("count", [205, 1105])
async def test_uploads_and_deletions_during_a_listing_lose_no_match_and_leave_no_ghost(backend, count, seed):
    chance, dataset = random.Random(seed), add_archive(backend, count)
    before = {document.id for document in dataset.documents}

    async def change(request):
        for kind in chance.choice(["u", "d", "ud", "ud", "uud"]):
            if kind == "u":
                dataset.add(f"{chance.random()}.md", ["turbine"], {"tag": "old"})
            else:
                del dataset.documents[chance.randrange(1, len(dataset.documents))]

    async def searched(assistant):
        await assistant.search("turbine", dataset_ids="Archive", metadata_condition=OLD)
        return set(backend.sent("/retrieval")[-1].body["document_ids"])

    backend.faults += [on_page(number, change) for number in (2, 3)]
    async with connect(backend, max_connections=1) as assistant:
        during = await searched(assistant)
        now = {document.id for document in dataset.documents}
        assert before & now <= during <= now
        assert await searched(assistant) == now


async def test_lists_that_outgrow_the_cache_together_and_each_outlast_a_call_all_end(backend, monkeypatch):
    add_archive(backend, 1000)
    monkeypatch.setattr(pool, "_DOCUMENT_BYTES", 700_000)  # Room for one.
    monkeypatch.setattr(pool, "READING_BYTES", 700_000)
    monkeypatch.setattr(caller, "_SHORT_LIST_BYTES", 0)
    backend.accounts = dict.fromkeys(("ragflow-a", "ragflow-b", "ragflow-c", "ragflow-d"), backend.account)
    connector = Connector(Settings(base_url=backend.url, max_connections=2))

    async def read(key):
        """Each call leaves after a few pages."""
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


async def test_the_cycle_collector_visits_no_row_of_a_list_and_the_rows_are_still_freed(backend):
    backend.account.datasets[0].documents[0].metadata = {"outline": [{"title": ["Seals"]}]}
    connector = Connector(Settings(base_url=backend.url))
    ragflow = Ragflow(connector, KEY)
    documents = await ragflow.documents_of(await ragflow.datasets())
    await connector.close()
    outline = documents[-1].metadata["outline"]
    assert not any(map(gc.is_tracked, [documents, *documents, documents[-1].metadata, outline, outline[0]]))
    held = sys.getrefcount(outline)
    connector.forget()
    del documents
    assert sys.getrefcount(outline) == held - 1
