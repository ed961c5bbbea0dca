"""A document is deleted or replaced only if its file really was, and its settings survive a replacement."""

import shutil
import subprocess

import pytest

from connector.errors import ConnectorError
from tests.fake import faults
from tests.sync.site import SHORT_TIMEOUT, assert_sync_writes_nothing

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d7a' * 16}\nsize 12345\n"


@pytest.mark.parametrize("hidden_file", [None, "lib/.git", "lib/docs/.DS_Store"])
async def test_the_documents_of_an_empty_subfolder_are_kept_unless_forced(site, hidden_file):
    files = {"a.md": "a", "lib/b.md": "b", "lib/docs/c.md": "c"}
    site.write(files)
    await site.sync()
    shutil.rmtree(site.folder / "lib")
    (site.folder / "lib").mkdir()
    site.write({hidden_file: ""} if hidden_file else {})
    report = await site.sync()
    assert (report.is_synced, site.texts()) == (False, files)
    assert report.failed["lib/"].startswith("kept 2 documents, because the folder is empty")
    assert (await site.sync(force=True)).deleted == ["lib/b.md", "lib/docs/c.md"]
    await assert_sync_writes_nothing(site)


async def test_files_that_were_moved_or_ignored_may_leave_an_empty_folder(site):
    site.write({"a.md": "a", "old/b.md": "b", "drafts/c.md": "c"})
    await site.sync()
    (site.folder / "old/b.md").rename(site.folder / "b.md")
    site.write({".ragflowignore": "drafts/*.md"})
    report = await site.sync()
    assert (report.changes, report.is_synced) == ({"b.md": "moved", "drafts/c.md": "deleted"}, True)


@pytest.mark.skipif(not shutil.which("git"), reason="This test needs git.")
async def test_a_sparse_checkout_keeps_the_documents_of_omitted_files(site):
    def git(*words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *words], cwd=site.folder, check=True, capture_output=True)

    site.write({"a.md": "a", "in/b.md": "b", "in/gone.md": "gone", "out/c.md": "c"})
    await site.sync()
    site.write({"in/gone.md": None})
    for command in ("init", "add .", "commit -m files", "sparse-checkout set --cone in"):
        git(*command.split())
    report = await site.sync()
    assert (report.deleted, set(site.texts())) == (["in/gone.md"], {"a.md", "in/b.md", "out/c.md"})
    assert "sparse checkout" in report.failed["./"]


@pytest.mark.parametrize(
    "placeholder",
    [
        {"a.pdf": POINTER},
        {"a.pdf": POINTER.replace("\n", "\r\n")},
        {"a.pdf": "/annex/objects/SHA256E-s4--4d7a.pdf\n"},
        {"a.pdf": ""},
        {"a.pdf": None, ".a.pdf.icloud": "bplist00"},
        {"a.pdf": None, "a.pdf.nextcloud": " "},
    ],
    ids=["lfs", "lfs with crlf", "annex", "no bytes", "icloud", "nextcloud"],
)
async def test_a_placeholder_is_reported_and_the_old_text_is_kept(site, placeholder):
    site.write({"a.pdf": "text", "b.md": "b"})
    await site.sync()
    site.write(placeholder | {"logo.png": POINTER})
    report = await site.sync(force=True)
    assert (list(report.failed), list(report.skipped)) == (["a.pdf"], ["logo.png"])
    assert site.texts() == {"a.pdf": "text", "b.md": "b"}


async def test_deleting_one_of_two_files_with_the_same_text_is_not_a_move(site):
    site.write({"a.md": "same"})
    await site.sync()
    site.write({"b.md": "draft"})
    await site.sync()
    site.write({"b.md": "same"})
    await site.sync()
    site.document("a.md").enabled = False
    site.document("a.md").metadata["status"] = "obsolete"
    site.write({"a.md": None})
    assert (await site.sync()).changes == {"a.md": "deleted"}
    assert (site.document("b.md").enabled, "status" in site.document("b.md").metadata) == (True, False)


async def test_a_move_prefers_the_removed_file_with_the_same_base_name(site):
    site.write({"a.md": "same", "old/b.md": "same"})
    await site.sync()
    site.document("a.md").enabled = False
    site.write({"a.md": None, "old/b.md": None, "new/b.md": "same"})
    assert (await site.sync()).changes == {"a.md": "deleted", "new/b.md": "moved"}
    assert site.document("new/b.md").enabled


@pytest.mark.parametrize("only_the_old_document", [False, True])
@pytest.mark.parametrize("listing", [1, 2, 3])
async def test_metadata_survives_one_listing_that_omits_it(site, listing, only_the_old_document):
    site.write({"a.md": "old"})
    await site.sync()
    old = site.document("a.md")
    old.metadata["owner"] = "ann"
    site.write({"a.md": "new"})
    site.backend.requests.clear()

    def lists_metadata(document):
        listings = sum(seen.method == "GET" for seen in site.backend.sent("/documents"))
        return listings != listing or (only_the_old_document and document is not old)

    site.backend.lists_metadata = lists_metadata
    assert (await site.sync(SHORT_TIMEOUT)).is_synced
    assert (site.texts(), site.document("a.md").metadata["owner"]) == ({"a.md": "new"}, "ann")


async def test_a_run_stops_while_no_document_has_metadata(site):
    site.write({"a.md": "old"})
    await site.sync()
    site.write({"a.md": "new"})
    site.backend.lists_metadata = lambda document: False
    with pytest.raises(ConnectorError, match=r"without their metadata.*add any key"):
        await site.sync(SHORT_TIMEOUT, force=True)
    assert site.texts() == {"a.md": "old"}
    site.backend.lists_metadata = lambda document: True
    site.document("a.md").metadata = {"any": "key"}
    await site.sync(SHORT_TIMEOUT, name="docs")
    assert site.texts() == {"a.md": "new"}


async def test_custom_parser_settings_are_copied_before_each_new_parse(site):
    async def record(request):
        at_parse.extend((each.chunk_method, each.parser_config["chunk_token_num"]) for each in site.documents)

    site.write({"a.md": "one"})
    await site.sync()
    site.document("a.md").chunk_method = "laws"
    site.document("a.md").parser_config["chunk_token_num"] = 64
    at_parse = []
    site.backend.faults.append(faults.on("/chunks", record))
    for change in ({"a.md": "two"}, {"a.md": "three"}, {"a.md": None, "b.md": "three"}):
        site.write(change)
        assert (await site.sync()).is_synced
    assert at_parse == [("laws", 64)] * 6


async def test_a_document_without_custom_settings_gets_the_datasets_new_settings(site):
    site.write({"a.md": "one"})
    await site.sync()
    site.document("a.md").dataset.parser_config["chunk_token_num"] = 300
    site.write({"a.md": "two"})
    await site.sync()
    assert site.document("a.md").parser_config["chunk_token_num"] == 300


@pytest.mark.parametrize(("first", "second"), [("\n", "\r\n"), ("\r\n", "\n")])
async def test_changing_the_line_endings_causes_no_write(site, first, second):
    text = "---\nyear: 2024\n---\n" + "A line.\n" * 40_000
    site.write({"a.md": text.replace("\n", first)})
    await site.sync()
    site.write({"a.md": text.replace("\n", second)})
    await assert_sync_writes_nothing(site)


@pytest.mark.usefixtures("short_stall_limit")
async def test_a_file_that_is_removed_during_its_parse_leaves_no_document(site):
    site.write({"a.md": "a", "b.md": "ENDLESS"})
    await site.sync(SHORT_TIMEOUT)
    site.write({"b.md": None})
    assert (await site.sync()).is_synced
    assert site.texts() == {"a.md": "a"}


async def test_a_file_that_moved_earlier_does_not_inherit_from_a_later_file_at_its_old_path(site):
    for change in ({"a.md": "same"}, {"a.md": None, "b.md": "same"}, {"a.md": "same"}):
        site.write(change)
        await site.sync()
    site.document("a.md").enabled = False
    site.write({"a.md": None})
    assert ((await site.sync()).changes, site.document("b.md").enabled) == ({"a.md": "deleted"}, True)


async def test_an_unparsed_document_keeps_its_metadata_and_its_deletion_is_reported(site):
    site.write({"a.md": "a", "b.md": "b", "c.md": "c"})
    await site.sync()
    for name in ("a.md", "b.md"):
        site.document(name).state = "UNSTART"
    site.document("a.md").metadata["owner"] = "ann"
    site.write({"b.md": None})
    listings = iter([False])
    site.backend.lists_metadata = lambda document: document.name != "a.md" or next(listings, True)
    assert (await site.sync(SHORT_TIMEOUT)).deleted == ["b.md"]
    assert site.document("a.md").metadata["owner"] == "ann"


async def test_settings_survive_when_the_old_and_the_new_parse_both_fail(site):
    site.write({"a.md": "old"})
    await site.sync()
    old = site.document("a.md")
    old.state, old.chunk_method, old.enabled = "FAIL", "laws", False
    for text in ("UNPARSABLE", "new"):
        site.write({"a.md": text})
        await site.sync()
    assert (site.document("a.md").chunk_method, site.document("a.md").enabled) == ("laws", False)
