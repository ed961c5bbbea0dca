"""Tests of `ragflow_grep` that start a process or wait for a timeout."""

import asyncio
import codecs
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.fake import faults
from tests.fake.files import ServesFiles, upload
from tests.grep.library import all_pages, files, grep
from tests.harness import connect, notes, sidecar
from tests.http_client import assistant_at, bearer

_PIECES = [*'aAbsSkKiI .*\\["\t\f\v\x85\u2028éÉßẞσςΣſıİ\u212aǆǅ泵😀', "ab", "null"]
_texts = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=2).map("".join)
_lines = st.tuples(
    st.lists(st.sampled_from([*_PIECES, "\r"]), max_size=15).map("".join), st.sampled_from(["\n", "\r\n"])
).map("".join)
_files = st.tuples(st.sampled_from(["", "\ufeff"]), st.lists(_lines, max_size=30).map("".join), _texts | st.just(""))


def _real_grep(contents, text, ignore_case):
    """Return the file, number and text of each line that grep finds, without a byte order mark or a CRLF."""
    with tempfile.TemporaryDirectory() as folder:
        for name, data in contents.items():
            Path(folder, name).write_bytes(data)
        command = [shutil.which("grep"), "-FnaHi" if ignore_case else "-FnaH", "-e", text, *contents]
        done = subprocess.run(command, cwd=folder, env={"LC_ALL": "C.UTF-8"}, capture_output=True, check=False)
    assert done.returncode < 2, done.stderr
    found = [line.split(b":", 2) for line in done.stdout.split(b"\n")[:-1]]
    return [
        (name.decode(), int(number), line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\r").decode())
        for name, number, line in found
    ]


async def _tool(contents, text, ignore_case):
    backend = await ServesFiles().start()
    dataset = backend.account.add("Files")
    for name, data in contents.items():
        upload(dataset, name, data)
    try:
        async with connect(backend, tools="grep") as assistant:
            rows = await all_pages(assistant, text, 1000, ignore_case=ignore_case)
    finally:
        await backend.stop()
    return [(row["file"], row["line"], row["text"]) for row in rows]


def _has_gnu_grep():
    return shutil.which("grep") and b"(GNU grep)" in subprocess.run(["grep", "-V"], capture_output=True).stdout


@pytest.mark.skipif(not _has_gnu_grep(), reason="The test compares with GNU grep.")
@settings(max_examples=150)
@given(st.lists(_files, min_size=1, max_size=4), _texts, st.booleans())
@example([("", "\n".join(_PIECES * 20), "")], "s", True)
@example([("", "\n".join(_PIECES), "")], "k", True)
@example([("", "\n".join(_PIECES), "")], "i", True)
@example([("", "\n".join(_PIECES), "")], "ß", True)
@example([("", "\n".join(_PIECES), "")], "ς", True)
def test_the_pages_contain_exactly_the_lines_that_grep_finds(parts, text, ignore_case):
    contents = {f"{number}.md": "".join(file).encode() for number, file in enumerate(parts)}
    assert asyncio.run(_tool(contents, text, ignore_case)) == _real_grep(contents, text, ignore_case)


async def test_a_call_that_times_out_is_partial_and_the_next_call_continues(library):
    library.faults.append(faults.on(library.queue.id, faults.hang, times=1))
    async with connect(library, tools="grep", timeout=3) as assistant:
        result = await grep(assistant)
        assert files(result) == ["guides/pump.rst", "pump.pdf"]
        assert result["notes"] == [
            "Partial result: read 2 of 3 documents before the time ran out. "
            "Repeat the call to continue, or narrow it with dataset_ids or document_ids."
        ]
        library.requests.clear()
        result = await grep(assistant)
    assert (result["total"], result["notes"]) == (3, ["Read all 3 documents."])
    assert library.downloads() == [library.queue.id]


async def test_expired_chunks_are_searched_if_there_is_no_time_to_renew_them(library):
    async with connect(library, tools="grep", timeout=3, cache_ttl=0) as assistant:
        await grep(assistant)
        library.faults.append(faults.on("/chunks", faults.hang))
        result = await grep(assistant)
    assert result["total"] == 3
    assert "an older copy of 1 document was read" in notes(result)


async def test_the_demo_can_be_searched(tmp_path):
    (tmp_path / "queue.tsx").write_text("import x\ncheckSeal()\n")
    env = {"MCP_AUTH_TOKEN": "the-token", "RAGFLOW_TOOLS": "all"}
    async with (
        sidecar(env, "--demo", str(tmp_path)) as server,
        assistant_at(f"{server.url}/mcp", bearer("the-token")) as assistant,
    ):
        result = await grep(assistant)
    assert result["results"] == [{"file": "queue.tsx", "line": 2, "text": "checkSeal()"}]


async def test_a_timeout_while_listing_is_an_error_rather_than_an_empty_result(library):
    library.faults.append(faults.on("/documents", faults.hang))
    async with connect(library, tools="grep", timeout=1) as assistant:
        assert "none was read" in await assistant.error("grep", text="checkSeal")
