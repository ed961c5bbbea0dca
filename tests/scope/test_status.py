"""The lists report the parse status of documents, and no result shows a sync's marks."""

import pytest

from tests.fake import faults
from tests.harness import connect, notes

BROKEN = (
    "\n15:20:08 Task has been received."
    "\n15:20:08 Page(1~100000000): [ERROR]Internal server error while chunking: File is not a zip file"
    "\n15:20:08 [ERROR][Exception]: File is not a zip file"
)
TOO_LARGE = "\n15:27:08 Page(1~100000000): [ERROR]File size exceeds( <= 128Mb )\n15:27:08 Task done (0.71s)"
REASON = "Internal server error while chunking: File is not a zip file"


def add_dataset_with_failures(backend, healthy):
    dataset = backend.account.add("Reports")
    broken = dataset.add("broken.docx")
    broken.state, broken.progress_msg = "FAIL", REASON if backend.version == "1.0" else BROKEN
    dataset.add("slow.pdf").state = "RUNNING"
    for number in range(healthy):
        dataset.add(f"{number}.md", ["pump"])
    if backend.version == "1.0":  # 1.0 refuses such a file at upload, and gives only the latest event.
        huge = dataset.add("huge.txt")
        huge.state, huge.progress_msg = "FAIL", "File size exceeds( <= 128Mb )"
    else:
        dataset.add("huge.txt").progress_msg = TOO_LARGE


@pytest.mark.parametrize("healthy", [1, 250])
async def test_the_lists_say_what_is_parsing_and_why_files_failed(ragflow, healthy):
    add_dataset_with_failures(ragflow, healthy)
    async with connect(ragflow, tools="all") as assistant:
        (dataset,) = (await assistant.call("list_datasets"))["datasets"]
        documents = await assistant.call("list_documents", dataset_id="Reports")
        (broken,) = (await assistant.call("list_documents", dataset_id="Reports", name_contains="broken"))["documents"]
        assert REASON in notes(await assistant.call("read", document_id="broken.docx"))
    assert sorted(dataset["failures"], key=str) == [
        {"name": "broken.docx", "reason": REASON},
        {"name": "huge.txt", "reason": "File size exceeds( <= 128Mb )"},
    ]
    for result in (dataset, documents):
        assert (result["parsing"], result["failed"], result["updated"][:10]) == (1, 2, "2026-12-25")
    assert REASON in notes(documents)
    assert (broken["state"], broken["reason"]) == ("failed", REASON)


@pytest.mark.parametrize("healthy", [1, 250])
async def test_queued_documents_count_as_parsing(ragflow, healthy):
    dataset = ragflow.account.add("Reports")
    for state in ("UNSTART", "CREATED", "SCHEDULED", "RUNNING"):
        dataset.add(f"{state}.md").state = state
    for number in range(healthy):
        dataset.add(f"{number}.md", ["pump"])
    async with connect(ragflow, tools="all") as assistant:
        assert (await assistant.call("list_datasets"))["datasets"][0]["parsing"] == 3


async def test_a_status_that_cannot_be_read_is_reported_as_unknown(backend):
    backend.faults.append(faults.on("/documents", faults.reply(status=500)))
    async with connect(backend, tools="all") as assistant:
        assert (await assistant.call("list_datasets"))["datasets"][0]["status"] == "unknown"


@pytest.mark.parametrize("page_size", [100, 40, 37])
async def test_a_page_that_does_not_fit_still_lets_paging_reach_every_row(backend, page_size):
    dataset = backend.account.add("Reports")
    for number in range(143):
        dataset.add(f"{number}.md", metadata={"about": "x" * (100 + number)})
    names, pagination = [], {"page": 0, "page_size": page_size, "has_more": True}
    async with connect(backend, tools="all") as assistant:
        while pagination["has_more"]:
            following = {"page": pagination["page"] + 1, "page_size": pagination["page_size"]}
            result = await assistant.call("list_documents", dataset_id="Reports", **following)
            names, pagination = names + [row["name"] for row in result["documents"]], result["pagination"]
            assert pagination["has_more"] == (pagination["page"] < pagination["total_pages"])
    assert names == [document.name for document in dataset.documents[::-1]]


async def test_no_result_shows_the_marks_of_a_sync(ragflow):
    document = ragflow.account.add("Synced").add("./a.md", ["pump"], {"mcp_sync_marks": "{}", "year": 2024})
    document.location = "mcp_sync_1-digest.md"
    unmatched = {"name": "year", "comparison_operator": "=", "value": 1999}
    async with connect(ragflow, tools="all") as assistant:
        texts = [await assistant.text(question="pump", format=name) for name in ("json", "markdown", "full")]
        texts.append(await assistant.text(question="pump", metadata_condition=unmatched))
        texts.append(await assistant.text("list_documents", dataset_id="Synced"))
        assert await assistant.files() == {"a.md"}
    assert [text for text in texts if "mcp_sync" in text] == []
    assert all("year" in text for text in texts[2:])
