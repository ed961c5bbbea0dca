"""A fake RAGFlow with two text files and a PDF, and helpers for calling `ragflow_grep`."""

import json

from tests.fake.files import ServesFiles, upload

EVERY_FILE = ["guides/pump.rst", "pump.pdf", "src/queue.ts"]


def on_pages(index):
    return [[index + 6, 10, 200, 30, 60]]


async def start_library(version):
    server = await ServesFiles(version).start()
    server.docs = server.account.add("Docs")
    server.queue = upload(server.docs, "src/queue.ts", "import x\n\n  checkSeal(name)\n")
    server.guide = upload(server.docs, "guides/pump.rst.txt", "Call checkSeal twice.\nThen rest.")
    server.pdf = server.docs.add("pump.pdf", ["Overview", "Step 1\nRun checkSeal daily."], positions=on_pages)
    return server


async def grep(assistant, text="checkSeal", **arguments):
    return await assistant.call("grep", text=text, **arguments)


def files(result):
    return [row["file"] for row in result["results"]]


async def all_pages(assistant, text, max_bytes, **arguments):
    """Return the rows of every page. Check that each page fits, and that `total` counts the rows."""
    rows, page, has_more = [], 0, True
    while has_more:
        page += 1
        written = await assistant.text("grep", text=text, page=page, max_bytes=max_bytes, **arguments)
        assert len(written.encode()) <= max_bytes
        result = json.loads(written)
        rows += result["results"]
        has_more = result["pagination"]["has_more"]
    assert result["total"] == len(rows)
    return rows
