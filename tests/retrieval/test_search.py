"""Which datasets and documents a search covers, and how many requests it takes."""

import asyncio
import unicodedata
from contextlib import asynccontextmanager

import pytest

from connector.retrieval import fetch
from tests.fake import faults
from tests.harness import connect, notes


def mixed_account(account):
    for number in range(130):
        dataset = account.add(f"Set {number}", model="bge@Local" if number % 2 else "minilm@Local")
        dataset.add(f"file{number}.md", [f"pump marker{number}"])
    account.add("Empty", model="other@Local")
    account.add("Shared", owner="bob").add("shared.md", ["pump markershared"])


async def test_two_models_an_empty_dataset_and_130_datasets_are_searched_whole(ragflow):
    mixed_account(ragflow.account)
    async with connect(ragflow) as assistant:
        result = await assistant.search("marker0 marker1 marker128 marker129 markershared")
    files = {chunk["document_keyword"] for chunk in result["chunks"]}
    assert files == {"file0.md", "file1.md", "file128.md", "file129.md", "shared.md"}
    assert result["query_info"]["dataset_count"] == 131
    assert "notes" not in result
    assert len(ragflow.sent("/retrieval")) == 3


async def test_a_broken_model_loses_only_its_own_datasets(ragflow):
    mixed_account(ragflow.account)
    ragflow.account.broken_models.add("bge@Local")
    async with connect(ragflow) as assistant:
        result = await assistant.search("marker0 marker1")
    assert [chunk["document_keyword"] for chunk in result["chunks"]] == ["file0.md"]
    assert "Partial result: hits from “Set 1”, “Set 3”" in notes(result)
    assert "and 60 more are missing" in notes(result)
    assert "provider" in notes(result)


async def test_a_hung_group_does_not_hold_back_the_rest(backend):
    slow = backend.account.add("Slow", model="slow@Local")
    slow.add("slow.md", ["pump"])
    backend.faults.append(faults.on("/retrieval", faults.hang, when=lambda seen: slow.id in seen.body["dataset_ids"]))
    async with connect(backend, timeout=1) as assistant:
        result = await assistant.search()
    assert len(result["chunks"]) == 6
    assert "“Slow”" in notes(result)
    assert "RAGFLOW_TIMEOUT" in notes(result)


async def test_requests_that_are_all_slow_get_the_whole_timeout(backend, monkeypatch):
    monkeypatch.setattr(fetch, "_WAIT_FRACTION", 0.02)  # About a second of the default timeout.
    backend.faults.append(faults.on("/retrieval", lambda request: asyncio.sleep(1.2)))
    async with connect(backend) as assistant:
        result = await assistant.search(extra_questions=["valve"])
    assert (len(result["chunks"]), notes(result)) == (6, "")


async def test_hits_of_different_models_and_owners_are_merged_by_score(backend):
    backend.account.datasets.clear()
    weak = backend.account.add("Weak", model="bge@Local")
    weak.add("weak.md", [f"pump {n}" for n in range(3)])
    backend.account.add("Strong").add("strong.md", [f"red pump {n}" for n in range(3)])
    async with connect(backend, cache_ttl=0) as assistant:
        two_models = [chunk["dataset_name"] for chunk in (await assistant.search("red pump"))["chunks"]]
        weak.model, weak.owner = "minilm@Local", "bob"
        two_owners = [chunk["dataset_name"] for chunk in (await assistant.search("red pump"))["chunks"]]
    assert two_models == two_owners == ["Strong"] * 3 + ["Weak"] * 3


async def test_a_cold_search_is_two_requests_and_twenty_use_one_connection(ragflow):
    dataset = ragflow.account.add("Manuals")
    for number in range(500):
        dataset.add(f"{number}.md", [f"pump {number}"])
    async with connect(ragflow) as assistant:
        await assistant.client.list_tools()
        assert ragflow.requests == []
        await assistant.search()
        assert len(ragflow.requests) == 2
        for _ in range(19):
            await assistant.search()
    assert len(ragflow.requests) == 21
    assert len(ragflow.sent("/datasets")) == 1
    assert len({seen.peer for seen in ragflow.requests}) == 1


async def test_a_hundred_cold_calls_share_one_listing(backend):
    backend.latency = 0.02
    async with connect(backend, max_connections=4) as assistant:
        await asyncio.gather(*(assistant.search() for _ in range(100)))
    assert len(backend.sent("/datasets")) == 1
    assert len({seen.peer for seen in backend.requests}) == 3  # One model may use four fifths of them.


@pytest.mark.parametrize("others", [0, 450])
async def test_a_document_needs_no_dataset(ragflow, others):
    ragflow.account.add("Other", model="bge@Local").add("other.md", ["pump elsewhere"])
    dataset = ragflow.account.add("Manuals")
    for number in range(others):
        dataset.add(f"{number}.md", [f"pump {number}"])
    wanted = dataset.add(unicodedata.normalize("NFD", "Café Übersicht.md"), ["pump here"])
    for reference in (wanted.id, wanted.id.upper(), wanted.name, "CAFÉ ÜBERSICHT.MD"):
        ragflow.requests.clear()
        async with connect(ragflow) as assistant:
            assert await assistant.ids(document_ids=[reference]) == [wanted.chunks[0].id]
        assert len(ragflow.requests) == 4


async def test_the_id_of_a_hit_needs_no_look_up(backend):
    async with connect(backend) as assistant:
        hit = (await assistant.search("valve"))["chunks"][0]
        assert await assistant.files(document_ids=hit["document_id"]) == {"valve.md"}
    assert backend.sent("/documents") == []


async def test_documents_with_the_same_name_are_all_searched_unless_a_dataset_is_named(backend):
    backend.account.add("Archive").add("valve.md", ["old pump"])
    async with connect(backend) as assistant:
        assert len(await assistant.ids(document_ids="valve.md")) == 2
        assert len(await assistant.ids(document_ids="valve.md", dataset_ids="ＡＲＣＨＩＶＥ")) == 1


async def test_an_unknown_name_is_an_error_that_suggests_the_nearest(backend):
    async with connect(backend) as assistant:
        assert "Nearest: “Manuals”" in await assistant.error(question="pump", dataset_ids=["Manuls"])
        assert "There are: “Manuals”" in await assistant.error(question="pump", dataset_ids=["xyz"])
        assert "Nearest: “valve.md”" in await assistant.error(question="pump", document_ids=["pump.md", "valve"])
        assert "No document has the id" in await assistant.error(question="pump", document_ids=["a" * 32])
    assert backend.sent("/retrieval") == []


@asynccontextmanager
async def warm(ragflow):
    """An assistant whose server has cached the lists of one full and one empty dataset."""
    old = ragflow.account.add("Old")
    old.add("old.md", ["pump old"])
    filling = ragflow.account.add("Filling")
    async with connect(ragflow) as assistant:
        await assistant.search(document_ids="old.md")
        yield assistant, old, filling


async def test_a_new_dataset_is_found_by_name(ragflow):
    async with warm(ragflow) as (assistant, _, _):
        ragflow.account.add("Named").add("named.md", ["pump named"])
        assert await assistant.files(dataset_ids="Named") == {"named.md"}


async def test_a_new_dataset_is_searched_when_the_old_ones_have_no_hit(ragflow):
    async with warm(ragflow) as (assistant, _, _):
        ragflow.account.add("Unnamed").add("unnamed.md", ["turbine"])
        assert await assistant.files("turbine") == {"unnamed.md"}


async def test_a_named_dataset_that_was_empty_is_searched(ragflow):
    async with warm(ragflow) as (assistant, _, filling):
        filling.add("filled.md", ["pump filled"])
        assert await assistant.files(dataset_ids=["Old", "Filling"]) == {"old.md", "filled.md"}


async def test_a_new_document_is_found_by_name(ragflow):
    async with warm(ragflow) as (assistant, old, _):
        old.add("later.md", ["pump later"])
        assert await assistant.files(document_ids="later.md") == {"later.md"}


async def test_a_deleted_document_is_said_to_be_gone(ragflow):
    async with warm(ragflow) as (assistant, old, _):
        old.add("later.md", ["pump later"])
        gone = old.documents.pop(0)
        assert "No document has the id" in await assistant.error(question="pump", document_ids=gone.id)


async def test_a_deleted_dataset_does_not_fail_the_search(ragflow):
    async with warm(ragflow) as (assistant, old, filling):
        filling.add("filled.md", ["pump filled"])
        ragflow.account.datasets.remove(old)
        result = await assistant.search()
    assert [chunk["document_keyword"] for chunk in result["chunks"]] == ["filled.md"]
    assert "notes" not in result


@pytest.mark.parametrize("question", ["NULL", "null", "[null]"])
async def test_null_can_be_asked_about(backend, question):
    backend.account.add("SQL").add("sql.md", ["NULL is no value"])
    async with connect(backend) as assistant:
        assert await assistant.files(question) == {"sql.md"}


async def test_force_refresh_and_the_ttl_renew_the_lists(backend):
    async with connect(backend) as assistant:
        await assistant.search()
        backend.account.add("New").add("new.md", ["pump"])
        assert "new.md" in await assistant.files(force_refresh=True)
        assert "new.md" in await assistant.files()
    assert len(backend.sent("/datasets")) == 2
    async with connect(backend, cache_ttl=0) as assistant:
        await assistant.search()
        await assistant.search()
    assert len(backend.sent("/datasets")) == 4


async def test_an_empty_result_says_what_was_searched_and_is_not_paid_for_twice(backend):
    async with connect(backend) as assistant:
        await assistant.search()
        result = await assistant.search("fresco", keyword=True)
    assert result["chunks"] == []
    assert "No hits in “Manuals” (6 chunks). Try" in notes(result)
    assert "similarity_threshold" in notes(result)
    assert len(backend.sent("/retrieval")) == 2


async def test_an_account_with_nothing_parsed_is_not_searched(ragflow):
    async with connect(ragflow) as assistant:
        assert "no datasets" in notes(await assistant.search())
        ragflow.account.add("New").add("waiting.md")
        assert "no chunks are parsed yet in “New”" in notes(await assistant.search())
    assert ragflow.sent("/retrieval") == []


async def test_options_reach_ragflow_and_unset_ones_do_not(ragflow):
    ragflow.account.add("Manuals").add("pump.md", ["pump"])
    options = {"similarity_threshold": 0, "vector_similarity_weight": 0, "top_k": 7, "keyword": True}
    options |= {"cross_languages": ["German"], "use_kg": True, "toc_enhance": True}
    async with connect(ragflow) as assistant:
        await assistant.search()
        await assistant.search(**options)
    plain, rich = (seen.body for seen in ragflow.sent("/retrieval"))
    assert not {"highlight", "document_ids", "rerank_id", "keyword", "cross_languages", "use_kg"} & set(plain)
    assert (plain["similarity_threshold"], plain["page"], plain["page_size"]) == (0.001, 1, 63)
    assert plain["rerank_candidates_count"] == 126
    assert {name: rich[name] for name in options} == options


async def test_the_default_threshold_follows_the_scale_of_ragflows_scores(ragflow):
    ragflow.account.add("Manuals").add("pump.md", [f"pump step {number}" for number in range(5)])
    async with connect(ragflow) as assistant:
        result = await assistant.search("pump noise at night")
        strict = await assistant.ids("pump noise at night", similarity_threshold=0.2)
    assert (len(result["chunks"]), "weak" in notes(result)) == (5, False)
    assert len(strict) == (0 if ragflow.version == "1.0" else 5)


async def test_hits_of_extra_questions_are_interleaved_without_repeats(backend):
    backend.account.add("Fans").add("fan.md", ["fan one", "fan two", "fan and pump"])
    async with connect(backend) as assistant:
        valve, fan = await assistant.ids("valve"), await assistant.ids("fan")
        merged = await assistant.ids("fan", extra_questions=["valve", "fan", "one"])
        assert notes(await assistant.search(extra_questions="fresco")) == "No hits for “fresco”."
    assert merged[:2] == [fan[0], valve[0]]
    assert sorted(merged) == sorted(fan + valve)


async def test_max_per_document_reaches_past_the_first_window(ragflow):
    dataset = ragflow.account.add("Manuals")
    dataset.add("long.md", [f"red pump {number}" for number in range(45)])
    dataset.add("short.md", ["pump"])
    async with connect(ragflow) as assistant:
        result = await assistant.search("red pump", max_per_document=2)
    assert [chunk["document_keyword"] for chunk in result["chunks"]] == ["long.md", "long.md", "short.md"]
    assert result["pagination"]["has_more"] is False


async def test_the_graph_chunk_is_kept_unless_documents_are_named(backend):
    graph = {"id": "random", "content": "Entities", "document_id": "", "similarity": 1}
    backend.extra_hits = [graph | {"dataset_id": [backend.account.datasets[0].id]}]
    async with connect(backend) as assistant:
        first = (await assistant.search(use_kg=True, neighbors=1))["chunks"][0]
        assert (first["content"], first["dataset_name"]) == ("Entities", "Manuals")
        result = await assistant.search(use_kg=True, document_ids="valve.md")
    assert [hit["document_keyword"] for hit in result["chunks"]] == ["valve.md"]
    assert "use_kg was left off" in notes(result)
    assert "use_kg" not in backend.requests[-1].body
