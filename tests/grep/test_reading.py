"""Tests of which documents `ragflow_grep` reads, caches and leaves out, through an MCP client."""

import asyncio
import json

import pytest
from aiohttp import web
from inline_snapshot import snapshot

from connector import limits
from tests.fake import faults
from tests.fake.files import upload
from tests.grep.library import EVERY_FILE, all_pages, files, grep, on_pages
from tests.harness import connect, notes


async def test_a_warm_call_only_checks_the_lists(library):
    for number in range(250):
        upload(library.docs, f"{number}.md", "filler")
    async with connect(library, tools="grep,code") as assistant:
        await asyncio.gather(grep(assistant), grep(assistant, "other"))
        assert (len(library.downloads()), len(library.sent("/chunks"))) == (252, 1)
        library.requests.clear()
        assert (await grep(assistant, "filler"))["total"] == 250
    assert [seen.path.rpartition("/")[2] for seen in library.requests] == ["datasets", "documents"]


async def test_the_code_tool_uses_the_same_cache(library):
    upload(library.docs, "a.py", "def seal(): ...")
    async with connect(library, tools="grep,code") as assistant:
        await grep(assistant)
        library.requests.clear()
        assert files(await assistant.call("code", symbol="seal")) == ["a.py"]
    assert library.downloads() == []


@pytest.mark.parametrize("fillers", [0, 150])
async def test_the_next_call_sees_each_change(library, fillers):
    for number in range(fillers):  # A long list is checked instead of being read again.
        upload(library.docs, f"{number}.md", "filler")
    async with connect(library, tools="grep") as assistant:
        await grep(assistant)
        library.queue.name = "src/jobs.ts"
        library.queue.touch()
        assert files(await grep(assistant)) == ["guides/pump.rst", "pump.pdf", "src/jobs.ts"]
        library.pdf.enabled = False
        library.pdf.touch()
        result = await grep(assistant)
        assert files(result) == ["guides/pump.rst", "src/jobs.ts"]
        assert "Left out 1 disabled document." in result["notes"]
        upload(library.docs, library.guide.name, "Call otherSeal twice.\nThen rest.")
        assert files(await grep(assistant)) == ["src/jobs.ts"]
        library.docs.documents.remove(library.queue)
        upload(library.docs, "new.md", "checkSeal")
        assert files(await grep(assistant)) == ["new.md"]
        upload(library.account.add("More"), "more.md", "checkSeal")
        rows = (await grep(assistant))["results"]
    assert [(row["dataset"], row["file"]) for row in rows] == [("Docs", "new.md"), ("More", "more.md")]


async def test_a_disabled_chunk_is_left_out_once_the_cached_chunks_expire(library):
    async with connect(library, tools="grep", cache_ttl=0) as assistant:
        assert files(await grep(assistant)) == EVERY_FILE
        library.pdf.chunks[1].available = False
        result = await grep(assistant)
    assert (files(result), result["notes"]) == (["guides/pump.rst", "src/queue.ts"], ["Read all 3 documents."])
    assert len(library.downloads()) == 2


async def test_a_line_is_found_once_in_parent_and_child_chunks(library_of_each_version):
    library_of_each_version.docs.add_families("plan.docx", [["Open it.", "Fit gasket A."], ["Fit gasket B.", "End."]])
    async with connect(library_of_each_version, tools="grep") as assistant:
        rows = (await grep(assistant, "gasket"))["results"]
    assert [row["text"] for row in rows] == ["Fit gasket A.", "Fit gasket B."]
    assert all(set(row) == {"file", "chunk_id", "text"} for row in rows)


async def test_every_page_of_a_long_chunk_list_is_read(library):
    library.docs.add("long.pdf", [f"gasket {number}" for number in range(250)], positions=on_pages)
    async with connect(library, tools="grep") as assistant:
        rows = await all_pages(assistant, "gasket", 8000)
    assert [(row["page"], row["text"]) for row in rows] == [(number + 6, f"gasket {number}") for number in range(250)]


async def test_a_document_without_a_file_is_read_through_its_chunks(library):
    library.docs.add("Written in RAGFlow", ["Fit the gasket."]).size = 0
    async with connect(library, tools="grep") as assistant:
        assert files(await grep(assistant, "gasket")) == ["Written in RAGFlow"]


async def test_the_copies_of_a_running_sync_count_once(library):
    library.queue.name = "./src/queue.ts"
    upload(library.docs, "src/queue.ts", "checkSeal(new)").state = "RUNNING"
    upload(library.docs, "mcp_sync_1-upload.ts", "checkSeal(newer)")
    async with connect(library, tools="grep") as assistant:
        assert files(await grep(assistant)) == EVERY_FILE


async def test_documents_that_cannot_be_read_are_named(library):
    library.docs.add("queued.pdf").state = "UNSTART"
    library.docs.add("half.pdf", ["checkSeal"]).state = "RUNNING"
    library.docs.add("scan.pdf")
    upload(library.docs, "huge.csv", "checkSeal").size = limits.FILE_BYTES + 1
    library.faults.append(faults.on(library.queue.id, faults.reply(status=500), times=1))
    async with connect(library, tools="grep") as assistant:
        assert (await grep(assistant, "absent"))["notes"] == snapshot(
            [
                "Read 2 of 7 documents. 5 could not be read, so matches may be missing.",
                "Skipped “half.pdf”: not parsed (state: parsing).",
                "Skipped “huge.csv”: over 8 MiB of text.",
                "Skipped “queued.pdf”: not parsed (state: waiting).",
                "Skipped “scan.pdf”: RAGFlow extracted no text.",
                "Skipped “src/queue.ts”: not downloaded: RAGFlow or its proxy is failing (HTTP 500). "
                "It may be starting: try again shortly.",
            ]
        )
        result = await grep(assistant, "absent")
    assert result["notes"][0].startswith("Read 3 of 7 documents.")


async def test_a_file_larger_than_its_listed_size_is_named(library, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    upload(library.docs, "grown.md", "checkSeal\n" * 1000).size = 10
    library.docs.add("long.pdf", ["checkSeal " * 60, "checkSeal, " * 60])
    async with connect(library, tools="grep") as assistant:
        result = await grep(assistant)
    assert files(result) == EVERY_FILE
    assert "Skipped “grown.md”, “long.pdf”: over " in notes(result)


async def test_chunks_are_read_when_an_old_server_serves_files_only_to_the_owner(library):
    library.version, library.user = "0.21.1", "bob"
    library.docs.documents.clear()
    for number in range(40):
        library.docs.add(f"{number}.md", [f"checkSeal {number}"])
    async with connect(library, tools="grep") as assistant:
        result = await grep(assistant)
    assert (result["total"], result["notes"]) == (40, ["Read all 40 documents."])
    assert "line" not in result["results"][0]
    assert len(library.downloads()) <= 5


async def test_a_lost_connection_gives_a_partial_result_and_the_next_call_continues(library):
    library.faults.append(faults.on(library.pdf.id + "/chunks", faults.drop))
    async with connect(library, tools="grep", max_connections=2) as assistant:
        result = await grep(assistant)
        assert files(result) == ["guides/pump.rst"]
        assert result["notes"][0].startswith("Partial result: read 1 of 3 documents before RAGFlow stopped answering.")
        result = await grep(assistant)  # The document that failed is now tried last.
        assert files(result) == ["guides/pump.rst", "src/queue.ts"]
        assert "Skipped “pump.pdf”" in notes(result)


def stop_after(downloads):
    """Build a fault that serves this many downloads, and then answers 429."""

    async def fault(request, seen):
        nonlocal downloads
        downloads -= "/documents/" in seen.path
        return web.Response(status=429) if downloads < 0 else None

    return fault


async def test_repeated_calls_finish_documents_that_are_larger_than_the_cache(library, monkeypatch):
    monkeypatch.setattr(limits, "FILE_CACHE_BYTES", 20_000)
    for number in range(60):
        upload(library.docs, f"big/{number:02}.md", "filler\n" * 500 + f"gasket {number}")
    async with connect(library, tools="grep", max_connections=2) as assistant:
        totals = []
        for _ in range(4):
            library.faults[:] = [stop_after(20)]
            totals.append((result := await grep(assistant, "gasket"))["total"])
        assert totals == snapshot([20, 40, 58, 60])
        assert result["notes"] == ["Read all 63 documents."]
        library.requests.clear()
        rows = await all_pages(assistant, "gasket", 1000)
    assert [(row["line"], row["text"]) for row in rows] == [(501, f"gasket {number}") for number in range(60)]
    assert library.downloads() == []


async def test_a_search_that_cannot_get_further_does_not_advise_repeating(library, monkeypatch):
    monkeypatch.setattr(limits, "FILE_CACHE_BYTES", 20_000)
    monkeypatch.setattr(limits, "GREP_MATCH_BYTES", 20_000)
    for number in range(60):
        upload(library.docs, f"big/{number:02}.md", "gasket\n" * 500)
    async with connect(library, tools="grep") as assistant:
        result = await grep(assistant, "gasket")
        assert result["notes"] == snapshot(
            [
                "Partial result: read 4 of 63 documents, and no more fit in memory. "
                "Use a longer text, or narrow it with dataset_ids or document_ids."
            ]
        )
        assert result["total"] == 2000
        assert (await grep(assistant, "gasket", document_ids="big/5*"))["total"] == 2000
        assert (await grep(assistant, "gasket", document_ids="big/59.md"))["notes"] == ["Read 1 document."]


async def test_concurrent_calls_use_at_most_half_of_the_connections(library):
    in_flight = most = 0

    async def measure(request, seen):
        nonlocal in_flight, most
        in_flight += (is_read := "/documents/" in seen.path)
        most = max(most, in_flight)
        await asyncio.sleep(0.01)
        in_flight -= is_read

    for dataset in (library.docs, library.account.add("More")):
        dataset.add_families("long.docx", [[f"a{number}", f"b{number}"] for number in range(200)])
        for number in range(20):
            upload(dataset, f"{number}.md", "filler")
    library.faults.append(measure)
    async with connect(library, tools="grep", max_connections=6) as assistant:
        await asyncio.gather(grep(assistant, dataset_ids="Docs"), grep(assistant, dataset_ids="More"))
    assert most == 3


async def test_document_ids_narrow_the_search(library):
    async with connect(library, tools="grep") as assistant:
        result = await grep(assistant, document_ids="guides/")
        assert (files(result), result["notes"]) == (["guides/pump.rst"], ["Read 1 document."])
        assert library.downloads() == [library.guide.id]
        assert files(await grep(assistant, document_ids=["*.pdf", library.queue.id])) == ["pump.pdf", "src/queue.ts"]
        assert "nope.md" in await assistant.error("grep", text="a", document_ids="nope.md")


async def test_datasets_outside_the_allow_list_are_not_read(library):
    secret = upload(library.account.add("Secret"), "pay.md", "checkSeal")
    async with connect(library, tools="grep", datasets="Docs") as assistant:
        assert files(await grep(assistant)) == EVERY_FILE
        assert "No dataset" in await assistant.error("grep", text="checkSeal", dataset_ids=secret.dataset.id)
        assert "pay.md" not in await assistant.error("grep", text="checkSeal", document_ids=secret.id)
    assert secret.id not in library.downloads()


async def test_a_cached_file_is_not_shown_after_the_key_loses_its_dataset(library):
    async with connect(library, tools="grep") as assistant:
        await grep(assistant)
        library.account.datasets.clear()
        result = await grep(assistant)
    assert (result["total"], result["notes"]) == (0, ["Read 0 documents."])


async def test_two_syncs_can_have_a_file_with_the_same_path(library):
    for name, sync_name in (("README.md", "first"), ("./README.md", "second")):
        document = upload(library.docs, name, f"gasket of {sync_name}")
        document.metadata = {"mcp_sync_marks": json.dumps({"version": 1, "folder": sync_name, "path": "README.md"})}
        document.state = "RUNNING"
    async with connect(library, tools="grep") as assistant:
        assert (await assistant.call("grep", text="gasket", document_ids="README.md"))["total"] == 2


async def test_notes_name_a_guessed_encoding_and_count_unfinished_uploads(library):
    upload(library.docs, "mixed.md", "Größe der Pumpe\n".encode() * 20 + b"caf\xe9\n")
    upload(library.docs, "mcp_sync_1-upload.md", "Größe")
    async with connect(library, tools="grep") as assistant:
        result = await assistant.call("grep", text="Größe")
    assert "The encoding of “mixed.md” had to be guessed" in notes(result)
    assert "Left out 1 unfinished upload." in result["notes"]
