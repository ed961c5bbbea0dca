"""Tests of the arguments and rows of `ragflow_grep`, through an MCP client."""

import pytest
from inline_snapshot import snapshot

from tests.fake import KEY
from tests.fake.files import upload
from tests.grep.library import EVERY_FILE, all_pages, files, grep
from tests.harness import connect, notes


async def test_text_files_give_lines_and_a_pdf_gives_pages(library_of_each_version):
    async with connect(library_of_each_version, tools="grep") as assistant:
        assert await grep(assistant) == snapshot(
            {
                "results": [
                    {"file": "guides/pump.rst", "line": 1, "text": "Call checkSeal twice."},
                    {"file": "pump.pdf", "page": 7, "chunk_id": "c54a465adc0eba8e", "text": "Run checkSeal daily."},
                    {"file": "src/queue.ts", "line": 3, "text": "  checkSeal(name)"},
                ],
                "total": 3,
                "pagination": {"page": 1, "has_more": False},
                "notes": ["Read all 3 documents."],
            }
        )
        assert (await grep(assistant, "checkseal"))["total"] == 0
        assert files(await grep(assistant, "CHECKSEAL", ignore_case=True)) == EVERY_FILE


@pytest.mark.parametrize("text", ["\t", " a ", "null", "[]", "[[[[[[[[1]]]]]]]]", ".*", "\\d", "~{~a~}", 404])
async def test_the_text_is_taken_literally(library, text):
    library.docs.documents.clear()
    upload(library.docs, "a.md", f"a\n<{text}>\n1")
    async with connect(library, tools="grep") as assistant:
        assert (await grep(assistant, text))["results"] == [{"file": "a.md", "line": 2, "text": f"<{text}>"}]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"text": "a\nb"}, "send only one line"),
        ({"text": "a\r"}, "send only one line"),
        ({"text": ""}, "text is missing"),
        ({"text": "a" * 501}, "at most 500"),
        ({"pattern": "a"}, "Use text."),
        ({"text": "a", "path": "src/"}, "Use document_ids."),
    ],
)
async def test_bad_arguments_are_refused(library, arguments, expected):
    async with connect(library, tools="grep") as assistant:
        assert expected in await assistant.error("grep", **arguments)
    assert library.requests == []


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
async def test_a_file_in_another_encoding_is_searched(library, encoding):
    upload(library.docs, "old.txt", "说明\r\n轴封每六千小时更换一次。\r\n".encode(encoding))
    async with connect(library, tools="grep") as assistant:
        rows = (await grep(assistant, "六千"))["results"]
    assert rows == [{"file": "old.txt", "line": 2, "text": "轴封每六千小时更换一次。"}]


@pytest.mark.parametrize("filler", ["x", "泵", "\x01"])
@pytest.mark.parametrize("max_bytes", [1000, 8000])
async def test_a_long_line_is_cut_around_the_match(library, filler, max_bytes):
    dataset, long = library.account.add("长" * 100), filler * 20_000
    upload(dataset, "长" * 80 + ".js", f"{long}gasket{long}\ngasket{long}\n{long}gasket")
    for number in range(30):
        dataset.add(f"{'坏' * 80}{number}.pdf")
    async with connect(library, tools="grep") as assistant:
        rows = await all_pages(assistant, "gasket", max_bytes)
    assert [row["text"].replace(filler, "") for row in rows] == ["…gasket…", "gasket…", "…gasket"]
    assert all(row["cut"] for row in rows)


@pytest.mark.parametrize(("secret", "mask_secrets"), [(KEY, False), ("ghp_" + "Zq7" * 12, True)])
async def test_a_secret_is_masked_even_where_a_line_is_cut(library, secret, mask_secrets):
    lines = [f"{secret}{' ' * gap}gasket{' ' * gap}{secret}" for gap in range(1, 300, 3)]
    upload(library.docs, "keys.md", "\n".join(lines))
    async with connect(library, tools="grep", mask_secrets=mask_secrets) as assistant:
        rows = await all_pages(assistant, "gasket", 8000)
    assert rows[0]["text"] == "[masked] gasket [masked]"
    assert set("".join(row["text"] for row in rows)) == set("[masked] gasket…")


async def test_a_secret_is_masked_by_the_lines_around_it(library):
    key = ["-----BEGIN PRIVATE KEY-----", *["Zq7Qx" * 15 + "A"] * 20, "AQ==", "-----END PRIVATE KEY-----"]
    upload(library.docs, "keys.yaml", "\n".join(["password:", "  Zx81kq93Lm20aa77Bb31Qp", *key, "Quite public."]))
    async with connect(library, tools="grep", mask_secrets=True) as assistant:
        rows = await all_pages(assistant, "Q", 8000)
    assert [row["text"] for row in rows] == ["  [masked]", *["[masked]"] * 21, "Quite public."]


@pytest.mark.parametrize(
    ("tools", "question", "is_suggested"),
    [
        ("grep", "checkSeal", True),
        ("all", "no_such_name", True),
        ("grep", "run daily", False),
        ("code", "checkSeal", False),
    ],
)
async def test_a_search_for_an_identifier_points_to_grep_only_if_it_is_enabled(library, tools, question, is_suggested):
    async with connect(library, tools=tools) as assistant:
        assert ("ragflow_grep" in notes(await assistant.search(question))) == is_suggested
