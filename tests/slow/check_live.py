"""End to end against the RAGFlow in RAGFLOW_BASE_URL, or else the embedded backend.

The checks only read, find their own data and use no chat model. They need one parsed document.
"""

import os
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import pytest_asyncio
from mcp import Client, StdioServerParameters

from tests.harness import ROOT, Assistant, environment, notes, run

pytestmark = pytest.mark.asyncio(loop_scope="module")

# Only what it takes to connect: a reranker would cost money, and another format would break the checks.
_CONNECTION = ("BASE_URL", "API_KEY", "CA_BUNDLE", "TIMEOUT", "DATASETS")
LIVE = bool(os.environ.get("RAGFLOW_BASE_URL"))
SETTINGS = {name: os.environ.get(name, "") for name in (f"RAGFLOW_{part}" for part in _CONNECTION) if LIVE}
SETTINGS["no_proxy"] = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
FLAGS = [] if LIVE else ["--demo"]
ROOMY = {"max_bytes": 1_000_000}


def squeezed(text):
    return "".join(text.split())


@asynccontextmanager
async def connected(mode="auto", **more):
    env = environment(SETTINGS | {"RAGFLOW_TOOLS": "all"} | more)
    server = StdioServerParameters(command=sys.executable, args=["-m", "mcp_app", *FLAGS], env=env, cwd=ROOT / "tests")
    async with Client(server, mode=mode) as client:
        yield Assistant(client)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def found(pytestconfig):
    """A parsed document, its dataset, its first chunks, and a question made of their words."""
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print("\nChecking RAGFLOW_BASE_URL." if LIVE else "\nRAGFLOW_BASE_URL is unset: checking the embedded backend.")
    async with connected(RAGFLOW_MAX_BYTES="1000000") as assistant:
        datasets = (await assistant.call("list_datasets", page_size=1000))["datasets"]
        for dataset in sorted(datasets, key=lambda dataset: -(dataset["chunk_count"] or 0))[:10]:
            documents = (await assistant.call("list_documents", dataset_id=dataset["id"], page_size=100))["documents"]
            parsed = [document for document in documents if document["chunk_count"] and not document.get("disabled")]
            if not parsed:
                continue
            document = max(parsed, key=lambda document: document["chunk_count"])
            place = {"dataset_id": dataset["id"], "document_id": document["id"]}
            if chunks := (await assistant.call("read", **place, max_bytes=20_000))["chunks"]:
                chunk = max(chunks, key=lambda chunk: len(chunk["content"]))
                ask = {"question": chunk["content"][:200], "dataset_ids": [dataset["id"]], "similarity_threshold": 0}
                return SimpleNamespace(
                    dataset=dataset, parsed=parsed, document=document, place=place, chunks=chunks, chunk=chunk, ask=ask
                )
    pytest.fail("This key sees no parsed document. Upload one to RAGFlow and parse it.")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_chunk_is_found_by_its_own_words(found, mode):
    async with connected(mode) as assistant:
        within = await assistant.ids(**found.ask, document_ids=[found.document["id"]], page_size=30, **ROOMY)
        everywhere = await assistant.search(found.ask["question"])
    assert found.chunk["id"] in within
    assert everywhere["chunks"]
    assert "Partial result" not in notes(everywhere)


async def test_names_select_like_ids(found):
    names = {"dataset_ids": [found.dataset["name"].swapcase()], "document_ids": [found.document["name"]]}
    async with connected() as assistant:
        hits = (await assistant.search(**found.ask | names, **ROOMY))["chunks"]
    sources = {(hit["dataset_name"].casefold(), hit["document_keyword"]) for hit in hits}
    assert sources == {(found.dataset["name"].casefold(), found.document["name"])}


async def test_pages_neither_repeat_nor_skip(found):
    async with connected() as assistant:
        whole = await assistant.ids(**found.ask, page_size=60, **ROOMY)
        if len(whole) < 2:
            pytest.skip("The question has a single hit.")
        size = (len(whole) + 1) // 2
        halves = [await assistant.ids(**found.ask, page_size=size, page=page, **ROOMY) for page in (1, 2)]
    assert len(set(whole)) == len(whole)
    assert (halves[0] + halves[1])[: len(whole)] == whole


async def test_formats_and_the_size_budget(found):
    async with connected() as assistant:
        first, *_ = (await assistant.search(**found.ask, format="full", page_size=3))["chunks"]
        assert first["document_metadata"]["name"] == first["document_name"]
        for name in ("json", "markdown"):
            text = await assistant.text(**found.ask, format=name, max_bytes=1500)
            assert first["id"] in text
            assert len(text.encode()) <= 1500


async def test_a_filter_that_matches_nothing_finds_nothing(found):
    condition = {"conditions": [{"name": "no_such_key", "comparison_operator": "=", "value": "no such value"}]}
    async with connected() as assistant:
        for scope in ([], [found.document["id"]]):
            result = await assistant.search(**found.ask, document_ids=scope, metadata_condition=condition)
            assert result["chunks"] == []
            assert result["notes"]


async def test_a_filter_keeps_to_its_documents(found):
    pairs = [pair for document in found.parsed for pair in document.get("metadata", {}).items()]
    name, value = next((pair for pair in pairs if isinstance(pair[1], str | int) and pair[1] != ""), (None, None))
    if name is None:
        pytest.skip("No document of the dataset has metadata.")
    document = next(document for document in found.parsed if document.get("metadata", {}).get(name) == value)
    condition = {"conditions": [{"name": name, "comparison_operator": "=", "value": value}]}
    async with connected() as assistant:
        read = await assistant.call("read", dataset_id=found.dataset["id"], document_id=document["id"])
        ask = found.ask | {"question": read["chunks"][0]["content"][:200]}
        hits = (await assistant.search(**ask, metadata_condition=condition, format="full"))["chunks"]
    assert hits
    for hit in hits:
        assert str(value).casefold() in str(hit["document_metadata"]["meta_fields"][name]).casefold()


async def test_reading_around_a_chunk(found):
    async with connected() as assistant:
        around = await assistant.call("read", **found.place, chunk_id=found.chunk["id"], neighbors=1, **ROOMY)
    assert found.chunk["content"] in [chunk["content"] for chunk in around["chunks"]]
    # If RAGFlow recorded no order, the result has a note instead of neighbors.
    assert len(found.chunks) == 1 or len(around["chunks"]) > 1 or "order" in notes(around)


async def test_a_document_is_read_with_no_chunk_twice_and_agrees_with_its_neighbors(found):
    ids = [chunk["id"] for chunk in found.chunks]
    assert len(set(ids)) == len(ids)
    ordered = [chunk["id"] for chunk in found.chunks if not chunk.get("unordered")]
    if len(ordered) < 3:
        pytest.skip("The document has fewer than three chunks with a known order.")
    async with connected() as assistant:
        around = await assistant.call("read", **found.place, chunk_id=ordered[1], neighbors=1, **ROOMY)
    assert [chunk["id"] for chunk in around["chunks"]] == ordered[:3]


async def test_a_hit_lies_in_the_text_that_is_read(found):
    """With parent and child chunks, a hit is a parent that RAGFlow lists as disabled."""
    async with connected() as assistant:
        hits = await assistant.search(**found.ask, document_ids=[found.document["id"]], format="full", page_size=1)
        (hit,) = hits["chunks"]
        alone = await assistant.call("read", **found.place, chunk_id=hit["id"], neighbors=0, **ROOMY)
        whole = await assistant.call("read", **found.place, **ROOMY)
    assert [chunk["id"] for chunk in alone["chunks"]] == [hit["id"]]
    if "next_start" not in whole:
        assert squeezed(hit["content"]) in squeezed("".join(chunk["content"] for chunk in whole["chunks"]))


async def test_the_paging_of_a_list_agrees_with_itself(found):
    async with connected(RAGFLOW_MAX_BYTES="1000") as assistant:
        first = await assistant.call("list_documents", dataset_id=found.dataset["id"], page_size=100)
        at = first["pagination"]
        assert at["has_more"] == (at["total_pages"] > 1) == (len(first["documents"]) < at["total"])
        if at["has_more"]:
            second = await assistant.call(
                "list_documents", dataset_id=found.dataset["id"], page=2, page_size=at["page_size"]
            )
            assert second["documents"][0] not in first["documents"]


async def test_the_status_of_the_index_is_read(found):
    async with connected(RAGFLOW_MAX_BYTES="1000000") as assistant:
        result = await assistant.call("list_documents", dataset_id=found.dataset["id"], page_size=100)
    failed = [document for document in result["documents"] if document["state"] == "failed"]
    assert result["updated"] >= max(document["updated"] for document in result["documents"])
    assert result.get("failed", 0) >= len(failed)


async def test_a_mistyped_id_is_suggested(found):
    async with connected() as assistant:
        error = await assistant.error(question="anything", dataset_ids=[found.dataset["id"][1:]])
    assert f"(id {found.dataset['id']})" in error


async def test_a_stale_chunk_id_is_explained(found):
    async with connected() as assistant:
        assert "search again" in await assistant.error("read", **found.place, chunk_id="0" * 16)


async def test_chats_are_listed(found):
    async with connected() as assistant:
        chats = (await assistant.call("list_chats"))["chats"]
    if not chats:
        pytest.skip("This key sees no chat assistant.")
    assert all(chat["id"] and chat["name"] for chat in chats)


async def test_an_unknown_dataset_is_named_in_the_error(found):
    async with connected() as assistant:
        error = await assistant.error(question="anything", dataset_ids=[found.dataset["name"] + "~"])
    assert "No dataset has the name" in error
    assert "Nearest" in error


@pytest.mark.skipif(not LIVE, reason="The embedded backend makes its own key.")
async def test_a_wrong_key_is_explained(found):
    async with connected(RAGFLOW_API_KEY="ragflow-NotAKey") as assistant:
        assert "RAGFLOW_API_KEY" in await assistant.error(question="anything")


async def test_doctor_passes(found):
    status, out, err = await run("doctor", *FLAGS, env=SETTINGS)
    assert status == 0, out + err
