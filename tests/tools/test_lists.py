import json
import re

import pytest

from tests.fake import VERSIONS
from tests.harness import connect, notes


async def test_the_dataset_list_is_not_served_from_the_cache(ragflow):
    dataset = ragflow.account.add("Manuals")
    async with connect(ragflow, tools="all", rerank_id="a@Local") as assistant:
        await assistant.search()
        dataset.add("a.md", ["one", "two"])
        result = await assistant.call("list_datasets")
    counts = {"document_count": 1, "chunk_count": 2, "embedding_model": "minilm@Local"}
    counts |= {"updated": "2026-12-25T09:12:59Z"}
    assert result["datasets"] == [{"name": "Manuals", "id": dataset.id, "description": "", **counts}]
    assert result["ragflow_version"] == {"0.21.1": "unknown", "0.27.0": "v0.27.0", "1.0": "v1.0.0"}[ragflow.version]
    assert result["reranker"] == "a@Local"


async def test_documents_show_their_parse_state_and_metadata(ragflow):
    dataset = ragflow.account.add("Manuals")
    done = dataset.add("Done.md", ["one"], {"year": 2024})
    for state in ("RUNNING", "FAIL", "UNSTART"):
        dataset.add(f"{state}.md").state = state
    async with connect(ragflow, tools="all") as assistant:
        everything = await assistant.call("list_documents", dataset_id="manuals")
        one = await assistant.call("list_documents", dataset_id=[dataset.id], name_contains="done")
        none = await assistant.call("list_documents", dataset_id="manuals", name_contains="a&page=2")
    assert [document["state"] for document in everything["documents"]] == ["waiting", "failed", "parsing", "done"]
    fields = {"state": "done", "chunk_count": 1, "updated": "2026-12-25T09:12:59Z", "metadata": {"year": 2024}}
    assert one["documents"] == [{"name": "Done.md", "id": done.id, "dataset_name": "Manuals", **fields}]
    assert "No file name contains" in notes(none)


@pytest.mark.parametrize(
    ("ragflow", "max_bytes", "length"),
    # 110 rows span two of RAGFlow's pages, which versions handle differently. With 1000 bytes each row takes a call.
    [*((version, 8000, 110) for version in VERSIONS), ("0.27.0", 1000, 22)],
    indirect=["ragflow"],
)
@pytest.mark.parametrize("kind", ["datasets", "documents", "chats"])
async def test_long_lists_keep_the_budget_and_lose_no_row(ragflow, kind, max_bytes, length):
    account = ragflow.account
    first = account.add("First")
    for number in range(0, 110, 110 // length):
        name = f"{number}" + "长" * number
        account.add(name, model=name)
        account.add_chat(name, account.datasets[:number])
        first.add(name, metadata={f"{name}{key}": "值" * 100 for key in range(number % 40)})
    ids, paging = [], {"page": 1, "page_size": 100}
    async with connect(ragflow, tools="all", max_bytes=max_bytes, rerank_id="r" * 200) as assistant:
        while paging:
            text = await assistant.text(
                f"list_{kind}", **paging, **({"dataset_id": "First"} if kind == "documents" else {})
            )
            assert len(text.encode()) <= max_bytes
            result = json.loads(text)
            ids += [row["id"] for row in result[kind]]
            pages = result["pagination"]
            following = {"page": pages["page"] + 1, "page_size": pages["page_size"]} if pages["has_more"] else None
            paging = dict(re.findall(r"(\w+)=(\d+)", notes(result))) or following
    assert ids == [item.id for item in (first.documents[::-1] if kind == "documents" else getattr(account, kind))]


async def test_the_full_format_lists_one_object_per_line_as_ragflows_own_server_does(backend):
    backend.account.add("Second")
    async with connect(backend, tools="list_datasets", format="full") as assistant:
        lines = (await assistant.text("list_datasets", page_size=1000)).splitlines()
    assert [(row["id"], row["description"]) for row in map(json.loads, lines)] == [
        (dataset.id, "") for dataset in backend.account.datasets
    ]


async def test_an_empty_list_in_the_full_format_says_why(backend):
    async with connect(backend, tools="all", format="full") as assistant:
        assert "no chat assistants" in notes(await assistant.call("list_chats"))
        assert notes(await assistant.call("list_datasets", page=2)) == "Page 2 is past the end."
