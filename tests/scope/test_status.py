"""The state of the index shows in the lists and in `doctor`, and a sync's marks show nowhere."""

import pytest

from tests.fake import faults
from tests.harness import connect, notes, run, variables

BROKEN = (
    "\n15:20:08 Task has been received."
    "\n15:20:08 Page(1~100000000): [ERROR]Internal server error while chunking: File is not a zip file"
    "\n15:20:08 [ERROR][Exception]: File is not a zip file"
)
TOO_LARGE = "\n15:27:08 Page(1~100000000): [ERROR]File size exceeds( <= 128Mb )\n15:27:08 Task done (0.71s)"
REASON = "Internal server error while chunking: File is not a zip file"


def add_troubled(backend, healthy):
    dataset = backend.account.add("Reports")
    broken = dataset.add("broken.docx")
    broken.state, broken.progress_msg = "FAIL", REASON if backend.version == "1.0" else BROKEN
    dataset.add("slow.pdf").state = "RUNNING"
    for number in range(healthy):
        dataset.add(f"{number}.md", ["pump"])
    if backend.version == "1.0":  # It refuses such a file at upload, and gives only the latest event.
        huge = dataset.add("huge.txt")
        huge.state, huge.progress_msg = "FAIL", "File size exceeds( <= 128Mb )"
    else:
        dataset.add("huge.txt").progress_msg = TOO_LARGE


@pytest.mark.parametrize("healthy", [1, 250])
async def test_the_lists_say_what_is_parsing_and_why_files_failed(ragflow, healthy):
    add_troubled(ragflow, healthy)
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


async def test_a_status_that_cannot_be_read_is_not_taken_for_a_good_one(backend):
    backend.faults.append(faults.on("/documents", faults.reply(status=500)))
    async with connect(backend, tools="all") as assistant:
        assert (await assistant.call("list_datasets"))["datasets"][0]["status"] == "unknown"


@pytest.mark.parametrize(("healthy", "exit_status"), [(1, 0), (0, 1)])
async def test_doctor_gives_the_reason_of_a_failed_parse(backend, healthy, exit_status):
    add_troubled(backend, healthy)
    status, out, _ = await run("doctor", env=variables(backend, datasets="Reports"))
    (warning,) = (line for line in out.splitlines() if line.startswith("warn"))
    assert status == exit_status
    assert f"“broken.docx” (“{REASON}”)" in warning
    assert "Still parsing: 1 document" in warning


@pytest.mark.parametrize("page_size", [100, 40, 37])
async def test_a_page_that_does_not_fit_gives_paging_that_leads_to_every_row(backend, page_size):
    dataset = backend.account.add("Reports")
    for number in range(143):
        dataset.add(f"{number}.md", metadata={"about": "x" * (100 + number)})
    names, at = [], {"page": 0, "page_size": page_size, "has_more": True}
    async with connect(backend, tools="all") as assistant:
        while at["has_more"]:
            following = {"page": at["page"] + 1, "page_size": at["page_size"]}
            result = await assistant.call("list_documents", dataset_id="Reports", **following)
            names, at = names + [row["name"] for row in result["documents"]], result["pagination"]
            assert at["has_more"] == (at["page"] < at["total_pages"])
    assert names == [document.name for document in dataset.documents[::-1]]


async def test_the_marks_of_a_sync_show_nowhere(ragflow):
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
