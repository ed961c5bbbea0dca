"""The recorded replies of both versions, served by aioresponses."""

import base64
import re
from operator import itemgetter
from types import SimpleNamespace
from unittest.mock import Mock

import aiohttp
import aioresponses.core
import pytest

from tests.harness import connect, notes
from tests.recordings import RECORDED

BACKEND = SimpleNamespace(url="http://127.0.0.1:9380")


class WriterlessResponse(aiohttp.ClientResponse):
    """aiohttp 3.14 requires a `stream_writer`, which aioresponses 0.7.9 does not pass."""

    def __init__(self, *args, stream_writer=None, **options):
        super().__init__(*args, stream_writer=Mock(output_size=0), **options)


@pytest.fixture(params=RECORDED)
def replay(request, monkeypatch):
    monkeypatch.setattr(aioresponses.core, "ClientResponse", WriterlessResponse)
    recordings = RECORDED[request.param]
    with aioresponses.aioresponses() as mocked:

        def serve(ending, name):
            reply = recordings[name]
            content = {"payload": reply["json"]} if "json" in reply else {"body": base64.b64decode(reply["base64"])}
            method = "POST" if ending.endswith(("retrieval", "completions")) else "GET"
            mocked.add(re.compile(rf".*{ending}(\?.*)?$"), method, status=reply["status"], repeat=True, **content)
            return reply.get("json")

        serve.version = request.param
        yield serve


@pytest.fixture
async def connect_assistant(replay):
    replay("/datasets", "datasets_default")
    return lambda: connect(BACKEND, tools="all")


@pytest.mark.parametrize("name", ["retrieval_plain", "retrieval_table", "retrieval_question_chinese", "retrieval_pdf"])
async def test_recorded_hits_keep_their_fields(replay, connect_assistant, name):
    recorded = replay("/retrieval", name)["data"]["chunks"]
    async with connect_assistant() as assistant:
        hits = (await assistant.search(dataset_ids="Pump manuals", max_bytes=50_000))["chunks"]
    assert hits
    by_id = itemgetter("id")
    for hit, row in zip(sorted(hits, key=by_id), sorted(recorded, key=by_id), strict=True):
        same = {field: row[field] for field in ("id", "document_keyword", "document_id", "dataset_id")}
        converted = {"content": row["content"].strip("\n"), "similarity": round(row["similarity"], 2)}
        assert hit == {**same, **converted, "dataset_name": "Pump manuals"}


async def test_the_full_format_keeps_the_recorded_row(replay, connect_assistant):
    recorded = replay("/retrieval", "retrieval_plain")["data"]["chunks"][0]
    replay("/documents", "documents_default")
    async with connect_assistant() as assistant:
        hit = (await assistant.search(dataset_ids="Pump manuals", format="full"))["chunks"][0]
    details = hit.pop("document_metadata")
    assert hit == recorded | {"dataset_name": "Pump manuals", "document_name": "kestrel-pump-manual.md"}
    assert (details["size"], details["meta_fields"]["author"]) == (1202, "Ada Lovel")
    assert " ".join(details) == (
        "document_id name location type size chunk_count token_count create_date update_date thumbnail dataset_id "
        "meta_fields"
    )


async def test_a_hit_has_metadata_if_ragflow_sends_it(replay, connect_assistant):
    replay("/retrieval", "retrieval_reference_metadata")
    async with connect_assistant() as assistant:
        hit = (await assistant.search(dataset_ids="Pump manuals"))["chunks"][0]
    assert hit.get("metadata") == {"0.21.1": None, "0.27.0": {"author": "Ada Lovel"}}[replay.version]


async def test_a_search_without_hits_names_the_dataset(replay, connect_assistant):
    replay("/retrieval", "retrieval_no_match")
    async with connect_assistant() as assistant:
        assert "No hits in “Spare parts” (135 chunks)" in notes(await assistant.search(dataset_ids="spare parts"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("retrieval_error_text_contains_401", "accepts our API key"),
        ("retrieval_question_long", "shorten"),
        ("retrieval_never_indexed_tenant", "nothing is parsed yet"),
        ("retrieval_unknown_dataset", "still exists"),
        ("retrieval_mixed_embedding_models", "different embedding models"),
        ("retrieval_keyword_no_chat_model", "no working chat model"),
        ("retrieval_rerank_unknown", "A model behind RAGFlow failed"),
        ("route_unknown", "RAGFLOW_BASE_URL"),
    ],
)
async def test_a_recorded_failure_is_explained(replay, connect_assistant, name, expected):
    replay("/retrieval", name)
    async with connect_assistant() as assistant:
        assert expected.lower() in (await assistant.error(question="pump")).lower()


@pytest.mark.parametrize("name", ["auth_invalid_datasets", "auth_invalid_retrieval", "auth_none_retrieval"])
async def test_a_rejected_key_names_the_setting(replay, name):
    replay("/datasets", name)
    async with connect(BACKEND) as assistant:
        assert "RAGFLOW_API_KEY" in await assistant.error(question="pump")


async def test_recorded_lists_are_parsed(replay, connect_assistant):
    replay("/system/version", "system_version")
    replay("/documents", "documents_failed_parse")
    replay("/chats", "chats_list")
    async with connect_assistant() as assistant:
        datasets = await assistant.call("list_datasets")
        documents = await assistant.call("list_documents", dataset_id="Pump manuals")
        chats = await assistant.call("list_chats")
    assert datasets["ragflow_version"] == {"0.21.1": "unknown", "0.27.0": "v0.27.0"}[replay.version]
    assert len(datasets["datasets"]) == 6
    assert "failed" in {document["state"] for document in documents["documents"]}
    assert chats["chats"][0]["datasets"] == ["Pump manuals", "Compressor manuals"]


async def test_reading_returns_the_enabled_chunks(replay, connect_assistant):
    replay("/documents", "documents_default")
    listed = replay("/chunks", "chunks_markdown")["data"]["chunks"]
    async with connect_assistant() as assistant:
        result = await assistant.call("read", document_id=listed[0]["document_id"])
    assert [chunk["id"] for chunk in result["chunks"]] == [row["id"] for row in listed if row["available"]]
    assert [chunk.get("unordered") for chunk in result["chunks"]][-2:] == [None, True]
    assert not any("page" in chunk for chunk in result["chunks"])


async def test_a_recorded_answer_cites_its_source(replay, connect_assistant):
    replay("/chats", "chats_list")
    replay("/completions", "openai_completion_legacy_both_reference")
    async with connect_assistant() as assistant:
        result = await assistant.call("answer", question="How often?")
    assert result["answer"].endswith("ten drops a minute. [1]")
    assert [source["document_keyword"] for source in result["sources"]] == ["kestrel-pump-manual.md"]
