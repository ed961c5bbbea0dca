"""The question `*`."""

import json
import re

import pytest

from tests.harness import connect, notes


def year(value):
    return {"conditions": [{"name": "year", "comparison_operator": "=", "value": value}]}


async def test_browsing_without_arguments_lists_the_datasets_with_their_status(backend):
    backend.account.add("Scans").add("bad.pdf").state = "FAIL"
    async with connect(backend) as assistant:
        result = await assistant.search(" * ")
    rows = {row["name"]: (row["document_count"], row["chunk_count"], row.get("failed")) for row in result["datasets"]}
    assert rows == {"Manuals": (2, 6, None), "Scans": (1, 0, 1)}
    assert backend.sent("/retrieval") == []


async def test_browsing_lists_documents_by_dataset_and_by_metadata_across_datasets(backend):
    backend.account.add("Archive", model="bge@Local").add("old.md", ["old"], {"year": 2020})

    async def listed(**arguments):
        return {(row["dataset_name"], row["name"]) for row in (await assistant.search("*", **arguments))["documents"]}

    async with connect(backend) as assistant:
        assert await listed(dataset_ids="Archive") == {("Archive", "old.md")}
        assert await listed(metadata_condition=year(2020)) == {("Archive", "old.md"), ("Manuals", "valve.md")}
        assert await listed(document_ids=["old.md", "pump.md"]) == {("Archive", "old.md"), ("Manuals", "pump.md")}
        assert "year" in notes(await assistant.search("*", metadata_condition=year(1999)))


async def test_browsing_respects_the_allow_list(backend):
    secret = backend.account.add("Secret").add("pay.md", ["pay"], {"year": 2020})
    async with connect(backend, datasets="Manuals") as assistant:
        assert "Secret" not in await assistant.text(question="*")
        assert "pay.md" not in await assistant.text(question="*", metadata_condition=year(2020))
        await assistant.error(question="*", dataset_ids="Secret")
        await assistant.error(question="*", document_ids=secret.id)


@pytest.mark.parametrize("max_bytes", [1000, 8000])
async def test_following_the_notes_reads_a_document_in_order(ragflow, max_bytes):
    texts = [f"# Part {number}\n" + "Text. " * (10 if max_bytes == 1000 else 300) for number in range(13)]
    document = ragflow.account.add("Manuals").add("guide.md", texts)
    document.chunks[4].available = False
    read, paging = [], {"page": 1, "page_size": 10}
    async with connect(ragflow) as assistant:
        while paging:
            text = await assistant.text(question="*", document_ids="guide.md", max_bytes=max_bytes, **paging)
            assert len(text.encode()) <= max_bytes
            result = json.loads(text)
            read += [chunk["content"] for chunk in result["chunks"]]
            following = re.search(r"did not fit: repeat with page=(\d+) and page_size=(\d+)", notes(result))
            page, size = map(int, following.groups()) if following else (paging["page"] + 1, paging["page_size"])
            paging = result["pagination"]["has_more"] and {"page": page, "page_size": size}
    assert read == texts[:4] + texts[5:]


async def test_each_heading_gives_the_number_of_its_chunk(backend):
    dataset = backend.account.add("Guides")
    texts = ["# Pump\nIntro", "```sh\n# no heading\n```", *(f"Step {n}" for n in range(150)), "Seals\n-----\nViton"]
    dataset.add("guide.md", texts)
    dataset.add("tool.py", ["# A comment\nx = 1"])
    async with connect(backend) as assistant:
        headings = (await assistant.search("*", document_ids="guide.md"))["headings"]
        there = await assistant.search("*", document_ids="guide.md", page=headings[1]["chunk"], page_size=1)
        assert "headings" not in await assistant.search("*", document_ids="tool.py")
    assert headings == [{"text": "Pump", "level": 1, "chunk": 1}, {"text": "Seals", "level": 2, "chunk": 153}]
    assert [chunk["content"] for chunk in there["chunks"]] == texts[-1:]


async def test_a_chunk_over_the_budget_is_cut_and_the_note_gives_the_budget_for_all_of_it(backend):
    text = "".join(f"# Heading {number}\n水泵\n" for number in range(900)).strip()
    backend.account.add("D" * 128).add("n" * 250 + ".md", [text, "end"])
    document = {"question": "*", "document_ids": "n" * 250 + ".md"}
    async with connect(backend) as assistant:
        cut = await assistant.text(**document, max_bytes=1000)
        needed = re.search(r"max_bytes=(\d+)", cut)[1]
        whole = await assistant.call("retrieval", **document, page_size=1, max_bytes=needed)
    assert len(cut.encode()) <= 1000
    assert whole["chunks"][0]["content"] == text


async def test_a_document_with_no_text_and_a_page_past_the_end_say_so(backend):
    backend.account.datasets[0].add("new.md")
    async with connect(backend) as assistant:
        assert "no text to read" in notes(await assistant.search("*", document_ids="new.md"))
        assert "past the end" in notes(await assistant.search("*", document_ids="pump.md", page=2))


async def test_browsing_and_the_list_tools_give_the_same_rows_and_status(backend):
    backend.account.datasets[0].add("bad.pdf").state = "FAIL"
    async with connect(backend, tools="all") as assistant:
        assert (await assistant.search("*"))["datasets"] == (await assistant.call("list_datasets"))["datasets"]
        listed = await assistant.call("list_documents", dataset_id="Manuals")
        browsed = await assistant.search("*", dataset_ids="Manuals")
        ids = list({hit["document_id"] for hit in (await assistant.search())["chunks"]})
        found_by_id = (await assistant.search("*", document_ids=ids))["documents"]
    assert sorted(browsed["documents"], key=str) == sorted(listed["documents"], key=str)
    assert (browsed["failed"], browsed["notes"][0]) == (listed["failed"], listed["notes"][0])
    assert [row in listed["documents"] for row in found_by_id] == [True, True]


async def test_browsing_and_reading_give_the_same_reason_for_a_document_without_text(backend):
    dataset = backend.account.datasets[0]
    failed = dataset.add("failed.md")
    failed.state, failed.progress_msg = "FAIL", "[ERROR]Not a zip file"
    dataset.add("disabled.md", ["text"]).chunks[0].available = False
    async with connect(backend, tools="read") as assistant:
        for name, reason in (("failed.md", "Not a zip file"), ("disabled.md", "is disabled")):
            browsed = await assistant.search("*", document_ids=name)
            assert reason in notes(browsed)
            assert notes(browsed) == notes(await assistant.call("read", document_id=name))
