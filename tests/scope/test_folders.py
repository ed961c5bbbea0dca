"""Paths, folders and patterns in the tools that take documents."""

import pytest
from mcp import MCPError

from tests.harness import connect, notes

FILES = ["Makefile", "a.rst", "guides/b.md", "guides/deep/a.rst", "guides-old/b.md", "src/queue.ts", "notes.old.txt"]


@pytest.fixture
async def synced(site):
    site.write({path: f"pump {number}" for number, path in enumerate(FILES)})
    await site.sync()
    return site


def add_documents(dataset, names):
    return [dataset.add(name, [f"pump {name}"]) for name in names]


def searched_ids(backend):
    return {id for request in backend.sent("/retrieval") for id in request.body["document_ids"]}


async def test_a_search_takes_the_paths_folders_and_patterns_of_a_synced_folder(synced):
    async with connect(synced.backend) as assistant:
        assert await assistant.files(document_ids=["Makefile", ".\\a.rst"]) == {"Makefile.txt", "a.rst.txt"}
        assert await assistant.files(document_ids="guides/") == {"guides/b.md", "guides/deep/a.rst.txt"}
        assert await assistant.files(document_ids=["*.txt", "queue.ts"]) == {"notes.old.txt", "src/queue.ts"}


async def test_a_file_that_was_just_added_to_a_folder_or_removed_from_it_shows_in_the_next_call(synced):
    async with connect(synced.backend) as assistant:
        await assistant.files(document_ids="guides")
        synced.write({"guides/new.md": "a new pump", "guides/b.md": None, "fresh/c.md": "a fresh pump"})
        await synced.sync()
        assert await assistant.files(document_ids="guides") == {"guides/new.md", "guides/deep/a.rst.txt"}
        assert await assistant.files(document_ids="fresh/") == {"fresh/c.md"}


async def test_reading_takes_a_path_or_a_file_name_and_explains_a_folder(synced):
    async with connect(synced.backend, tools="read") as assistant:
        for reference, text in {"Makefile": "pump 0", "guides\\deep\\a.rst": "pump 3", "queue.ts": "pump 5"}.items():
            assert (await assistant.call("read", document_id=reference))["chunks"][0]["content"] == text
            assert (await assistant.search("*", document_ids=reference))["chunks"][0]["content"] == text
        assert "“guides-old/b.md”, “guides/b.md”" in await assistant.error("read", document_id="b.md")
        for group in ("src/", "src", "*.ts"):
            error = await assistant.error("read", document_id=group)
            assert "is a folder or a pattern" in error
            assert "“src/queue.ts”" in error


async def test_browsing_lists_a_folder_by_path_even_if_it_has_one_document(synced):
    async with connect(synced.backend) as assistant:
        pages = [await assistant.search("*", document_ids="./", page=page, page_size=4) for page in (1, 2)]
        only = await assistant.search("*", document_ids="guides/deep/")
    assert [row.get("path", row["name"]) for page in pages for row in page["documents"]] == sorted(FILES)
    assert [(row["name"], row["path"]) for row in only["documents"]] == [("guides/deep/a.rst.txt", "guides/deep/a.rst")]


@pytest.mark.parametrize("reference", ["manual/", "*.docx", "manual", ["pump.md", "manual/"]])
async def test_a_scope_that_matches_nothing_searches_nothing(backend, reference):
    add_documents(backend.account.add("Docs"), ["manuals/a.md"])
    async with connect(backend) as assistant:
        assert "“manuals/”" in await assistant.error(question="pump", document_ids=reference)
    assert backend.sent("/retrieval") == []


async def test_folders_and_patterns_stay_within_the_allow_list_and_the_named_datasets(backend):
    (allowed,) = add_documents(backend.account.add("Docs"), ["guides/a.md"])
    add_documents(backend.account.add("Secret"), ["guides/pay.md", "payroll/a.md"])
    async with connect(backend, datasets="Docs") as assistant:
        assert await assistant.files(document_ids=["guides/", "*.md", "a.md"]) == {"guides/a.md"}
        for reference in ("payrol/", "pay*", "pay.md"):
            error = await assistant.error(question="pump", document_ids=reference)
            assert "payroll" not in error
            assert "guides/pay" not in error
    async with connect(backend) as assistant:
        assert await assistant.files(dataset_ids="Docs", document_ids="guides/") == {"guides/a.md"}
    assert searched_ids(backend) == {allowed.id}


async def test_a_folder_combines_with_a_metadata_filter(backend):
    docs = backend.account.add("Docs")
    for name, year in {"guides/a.md": 2024, "guides/b.md": 2020, "c.md": 2024}.items():
        docs.add(name, [f"pump {name}"], {"year": year})
    condition = {"conditions": [{"name": "year", "comparison_operator": "=", "value": 2024}]}
    async with connect(backend) as assistant:
        assert await assistant.files(document_ids="guides/", metadata_condition=condition) == {"guides/a.md"}


async def test_a_folder_of_thousands_of_documents_is_searched_and_its_list_is_not_read_again(backend):
    large = backend.account.add("Large")
    inside = [large.add(f"guides/{number}.md") for number in range(2500)]
    add_documents(large, ["guides-old/a.md"])
    inside += add_documents(large, ["guides/a.md"])
    async with connect(backend) as assistant:
        assert await assistant.files(document_ids="guides/") == {"guides/a.md"}
        assert searched_ids(backend) == {document.id for document in inside}
        add_documents(large, ["guides/b.md"])
        before = len(backend.sent("/documents"))
        assert await assistant.files(document_ids="guides/*.md") == {"guides/a.md", "guides/b.md"}
        assert len(backend.sent("/documents")) - before == 1


@pytest.mark.parametrize("reference", ["src/a[1].rs", ".\\src\\a[1].rs", "a[1].rs", "./src/a[1].rs.txt"])
async def test_one_document_of_a_large_dataset_is_found_without_reading_the_whole_list(backend, reference):
    large = backend.account.add("Large")
    add_documents(large, [*(f"{number}.md" for number in range(500)), "src/a[1].rs.txt", "src/a1.rs.txt"])
    async with connect(backend) as assistant:
        assert await assistant.files(dataset_ids="Large", document_ids=reference) == {"src/a[1].rs.txt"}
    assert len(backend.sent("/documents")) == 1


async def test_a_resource_takes_a_path_and_an_exact_name_wins_over_a_file_name(backend):
    add_documents(backend.account.add("docs"), ["other/setup.md", "src/lib.rs.txt"])
    add_documents(backend.account.add("Site"), ["docs/setup.md"])
    async with connect(backend, tools="read") as assistant:

        async def text(path):
            return (await assistant.client.read_resource(f"ragflow://text/{path}")).contents[0].text

        assert await text("src/lib.rs") == await text("docs/lib.rs") == "pump src/lib.rs.txt\n"
        assert await text("docs/setup.md") == "pump docs/setup.md\n"
        with pytest.raises(MCPError, match="is a folder or a pattern"):
            await text("src/")


async def test_the_list_tool_says_where_a_pattern_goes(backend):
    async with connect(backend, tools="list_documents") as assistant:
        result = await assistant.call("list_documents", dataset_id="Manuals", name_contains="*.md")
    assert "document_ids" in notes(result)
