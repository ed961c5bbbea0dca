"""A document is deleted or replaced only on evidence that its file was."""

import shutil
import subprocess

import pytest

from connector.errors import ConnectorError
from tests.fake import faults
from tests.sync.site import QUICK, assert_no_write

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d7a' * 16}\nsize 12345\n"


@pytest.mark.parametrize("left", [None, "lib/.git", "lib/docs/.DS_Store"])
async def test_the_documents_of_an_empty_subfolder_stay_until_force(site, left):
    files = {"a.md": "a", "lib/b.md": "b", "lib/docs/c.md": "c"}
    site.write(files)
    await site.sync()
    shutil.rmtree(site.folder / "lib")
    (site.folder / "lib").mkdir()
    site.write({left: ""} if left else {})
    report = await site.sync()
    assert (report.in_step, site.texts()) == (False, files)
    assert report.failed["lib/"].startswith("kept 2 documents, because the folder is empty")
    assert (await site.sync(force=True)).deleted == ["lib/b.md", "lib/docs/c.md"]
    await assert_no_write(site)


async def test_files_that_were_moved_or_ignored_may_leave_an_empty_folder(site):
    site.write({"a.md": "a", "old/b.md": "b", "drafts/c.md": "c"})
    await site.sync()
    (site.folder / "old/b.md").rename(site.folder / "b.md")
    site.write({".ragflowignore": "drafts/*.md"})
    report = await site.sync()
    assert (report.changes, report.in_step) == ({"b.md": "moved", "drafts/c.md": "deleted"}, True)


@pytest.mark.skipif(not shutil.which("git"), reason="It needs git.")
async def test_a_sparse_checkout_deletes_only_within_what_it_has(site):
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
async def test_a_placeholder_is_named_and_the_old_text_stays(site, placeholder):
    site.write({"a.pdf": "text", "b.md": "b"})
    await site.sync()
    site.write(placeholder | {"logo.png": POINTER})
    report = await site.sync(force=True)
    assert (list(report.failed), list(report.skipped)) == (["a.pdf"], ["logo.png"])
    assert site.texts() == {"a.pdf": "text", "b.md": "b"}


async def test_deleting_one_of_two_files_with_the_same_text_is_no_move(site):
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


async def test_a_moved_file_takes_over_from_the_file_of_its_own_name(site):
    site.write({"a.md": "same", "old/b.md": "same"})
    await site.sync()
    site.document("a.md").enabled = False
    site.write({"a.md": None, "old/b.md": None, "new/b.md": "same"})
    assert (await site.sync()).changes == {"a.md": "deleted", "new/b.md": "moved"}
    assert site.document("new/b.md").enabled


@pytest.mark.parametrize("only_the_old_copy", [False, True])
@pytest.mark.parametrize("listing", [1, 2, 3])
async def test_one_listing_without_metadata_loses_none(site, listing, only_the_old_copy):
    site.write({"a.md": "old"})
    await site.sync()
    old = site.document("a.md")
    old.metadata["owner"] = "ann"
    site.write({"a.md": "new"})
    site.backend.requests.clear()

    def lists_metadata(document):
        listings = sum(seen.method == "GET" for seen in site.backend.sent("/documents"))
        return listings != listing or (only_the_old_copy and document is not old)

    site.backend.lists_metadata = lists_metadata
    assert (await site.sync(QUICK)).in_step
    assert (site.texts(), site.document("a.md").metadata["owner"]) == ({"a.md": "new"}, "ann")


async def test_a_run_stops_while_no_document_has_metadata(site):
    site.write({"a.md": "old"})
    await site.sync()
    site.write({"a.md": "new"})
    site.backend.lists_metadata = lambda document: False
    with pytest.raises(ConnectorError, match=r"without their metadata.*add any key"):
        await site.sync(QUICK, force=True)
    assert site.texts() == {"a.md": "old"}
    site.backend.lists_metadata = lambda document: True
    site.document("a.md").metadata = {"any": "key"}
    await site.sync(QUICK, name="docs")
    assert site.texts() == {"a.md": "new"}


async def test_a_documents_own_parser_settings_are_set_before_each_new_parse(site):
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
        assert (await site.sync()).in_step
    assert at_parse == [("laws", 64)] * 6


async def test_a_document_that_nobody_changed_follows_the_datasets_new_settings(site):
    site.write({"a.md": "one"})
    await site.sync()
    site.document("a.md").dataset.parser_config["chunk_token_num"] = 300
    site.write({"a.md": "two"})
    await site.sync()
    assert site.document("a.md").parser_config["chunk_token_num"] == 300


@pytest.mark.parametrize(("first", "second"), [("\n", "\r\n"), ("\r\n", "\n")])
async def test_other_line_ends_are_no_change(site, first, second):
    text = "---\nyear: 2024\n---\n" + "A line.\n" * 40_000
    site.write({"a.md": text.replace("\n", first)})
    await site.sync()
    site.write({"a.md": text.replace("\n", second)})
    await assert_no_write(site)


async def test_a_file_that_is_removed_during_its_parse_leaves_no_document(site):
    site.write({"a.md": "a", "b.md": "ENDLESS"})
    await site.sync(QUICK)
    site.write({"b.md": None})
    assert (await site.sync()).in_step
    assert site.texts() == {"a.md": "a"}


async def test_a_file_that_moved_earlier_does_not_inherit_from_a_later_file_at_its_old_path(site):
    for change in ({"a.md": "same"}, {"a.md": None, "b.md": "same"}, {"a.md": "same"}):
        site.write(change)
        await site.sync()
    site.document("a.md").enabled = False
    site.write({"a.md": None})
    assert ((await site.sync()).changes, site.document("b.md").enabled) == ({"a.md": "deleted"}, True)


async def test_a_document_that_is_not_parsed_is_protected_and_named_like_any_other(site):
    site.write({"a.md": "a", "b.md": "b", "c.md": "c"})
    await site.sync()
    for name in ("a.md", "b.md"):
        site.document(name).state = "UNSTART"
    site.document("a.md").metadata["owner"] = "ann"
    site.write({"b.md": None})
    listings = iter([False])
    site.backend.lists_metadata = lambda document: document.name != "a.md" or next(listings, True)
    assert (await site.sync(QUICK)).deleted == ["b.md"]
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
