"""A sync reports its failures and refusals, and loses nothing because of them."""

import pytest

from connector.errors import ConnectorError
from connector.sync import local_file
from tests.fake import KEY, faults
from tests.fake.writes import TEAMMATE_KEY
from tests.sync.site import SHORT_TIMEOUT, assert_sync_writes_nothing, open_site

PAGES = {f"page{number}.md": f"text {number}" for number in range(10)}


@pytest.mark.parametrize(
    ("text", "reason"),
    [("UNPARSABLE", "file type not supported yet"), ("CORRUPT", "IndexError"), ("HUGE", "File size exceeds")],
)
async def test_a_file_that_fails_keeps_its_old_text_and_does_not_block_other_files(site, text, reason):
    site.write({"bad.pdf": "old", "good.md": "old good", "gone.md": "gone"})
    await site.sync()
    site.write({"bad.pdf": text, "good.md": "new good", "gone.md": None, "new.pdf": text})
    report = await site.sync()
    assert [reason in message for message in report.failed.values()] == [True, True]
    assert report.changes == {"good.md": "updated", "gone.md": "deleted"}
    assert site.texts() == {"bad.pdf": "old", "good.md": "new good"}


async def test_a_parse_without_text_keeps_the_old_text_unless_the_file_is_blank(site):
    site.write({"a.pdf": "old", "emptied.md": "old"})
    await site.sync()
    site.write({"a.pdf": "SCANNED", "emptied.md": " \r\n"})
    for _ in range(2):
        report = await site.sync()
        assert [(path, "no text" in message) for path, message in report.failed.items()] == [("a.pdf", True)]
        assert (site.texts(), report.without_text) == ({"a.pdf": "old", "emptied.md": ""}, [])


async def test_a_new_file_without_text_is_reported_and_not_uploaded_again(site):
    site.write({"a.pdf": "SCANNED"})
    assert (await site.sync()).problems() == ["empty a.pdf: RAGFlow found no text in it, so no search will find it"]
    await assert_sync_writes_nothing(site)


@pytest.mark.usefixtures("short_stall_limit")
async def test_a_parse_that_never_ends_is_left_running_until_the_file_changes(site):
    site.write({"a.md": "old", "gone.md": "gone"})
    await site.sync()
    site.write({"a.md": "ENDLESS", "b.md": "new", "gone.md": None})
    report = await site.sync(SHORT_TIMEOUT)
    assert (list(report.failed), report.changes) == (["a.md"], {"b.md": "added", "gone.md": "deleted"})
    assert site.texts() == {"./a.md": "old", "a.md": "", "b.md": "new"}
    site.write({"a.md": "mended"})
    await site.sync()
    assert site.texts() == {"a.md": "mended", "b.md": "new"}


async def test_a_moved_file_that_fails_keeps_its_old_document(site):
    site.write({"a.md": "pump"})
    await site.sync()
    site.write({"a.md": None, "a.epub": "pump"})
    report = await site.sync()
    assert "does not accept its type" in report.skipped["a.epub"]
    assert site.texts() == {"a.md": "pump"}


async def test_one_refused_file_does_not_fail_its_batch(site):
    site.write({"a.md": "a", "book.epub": "book", "z.md": "z"})
    report = await site.sync()
    assert (report.skipped, report.is_synced) == (
        {"book.epub": "this version of RAGFlow does not accept its type"},
        True,
    )
    assert (site.texts(), site.uploaded().count(b"a")) == ({"a.md": "a", "z.md": "z"}, 1)


async def test_a_file_that_changes_after_the_scan_is_not_stored(site):
    async def edit(request):
        site.write({"a.md": "-----BEGIN PRIVATE KEY-----\nAAAA"})

    site.write({"a.md": "a" * 32, "b.md": "b"})
    site.backend.faults.append(faults.on("/datasets", edit, times=1))
    report = await site.sync(SHORT_TIMEOUT)
    assert (report.failed, site.texts()) == ({"a.md": "it changed during the sync; sync again"}, {"b.md": "b"})


async def test_an_oversized_file_is_not_sent_and_keeps_its_old_text(site):
    site.write({"big.txt": "old"})
    await site.sync()
    with (site.folder / "big.txt").open("wb") as file:
        file.truncate(local_file.MAX_FILE_BYTES + 1)
    report = await site.sync()
    assert "128 MiB" in report.failed["big.txt"]
    assert (site.texts(), site.uploaded()) == ({"big.txt": "old"}, [b"old"])


async def test_a_teammates_key_gets_an_explanation_and_leaves_no_uploads_behind(site):
    site.write(PAGES)
    await site.sync()
    site.write({"page0.md": "edited", "page1.md": None} | {f"new{number}.md": "new" for number in range(50)})
    with pytest.raises(ConnectorError, match="owner's key"):
        await site.sync({"api_key": TEAMMATE_KEY})
    assert site.texts() == PAGES


async def test_many_deletions_need_force_but_many_moves_do_not(site):
    site.write(PAGES)
    await site.sync()
    site.write(dict.fromkeys(PAGES) | {f"moved/{path}": text for path, text in PAGES.items()})
    assert set((await site.sync()).changes.values()) == {"moved"}
    site.write({f"moved/page{number}.md": None for number in range(6)} | {"new.md": "new"})
    before = len(site.backend.writes)
    with pytest.raises(ConnectorError, match=r"delete 6 of the folder's 10 documents.*--force"):
        await site.sync()
    assert len(site.backend.writes) == before
    await site.sync(force=True)
    assert len(site.documents) == 5


async def test_an_empty_folder_needs_force(site):
    site.write({"a.md": "a"})
    await site.sync()
    site.write({"a.md": None})
    with pytest.raises(ConnectorError, match=r"empty.*--force"):
        await site.sync()
    assert site.texts() == {"a.md": "a"}
    assert (await site.sync(force=True)).changes == {"a.md": "deleted"}
    assert site.texts() == {}


async def test_a_sync_obeys_the_allow_list(site):
    site.write({"a.md": "a"})
    secret, _ = site.backend.account.add("Secret"), site.backend.account.add("Open")
    for dataset in ("Secret", secret.id, "New"):
        with pytest.raises(ConnectorError, match="RAGFLOW_DATASETS does not allow"):
            await site.sync({"datasets": "Open,Docs"}, dataset=dataset)
    assert site.backend.writes == []
    assert (await site.sync({"datasets": "Docs"})).created


@pytest.mark.parametrize(("name", "message"), [("resume", "resume"), ("x" * 129, "128"), ("a" * 32, "id")])
async def test_a_dataset_that_cannot_be_created_leaves_none_behind(site, name, message):
    site.write({"a.md": "a"})
    similar = site.backend.account.add("résumé")
    with pytest.raises(ConnectorError, match=message):
        await site.sync(dataset=name)
    assert site.backend.account.datasets == [similar]


async def test_a_dataset_with_an_ingestion_pipeline_is_parsed(site):
    site.backend.has_pipeline = True
    site.write({"a.md": "a"})
    await site.sync()
    assert site.texts() == {"a.md": "a"}


async def test_without_a_default_embedding_model_no_dataset_is_left_behind(site):
    site.backend.account.default_embedding_model = ""
    site.write({"a.md": "a"})
    with pytest.raises(ConnectorError, match="no default embedding model"):
        await site.sync()
    assert site.backend.account.datasets == []


async def test_parsing_falls_back_to_the_route_of_1_x(tmp_path):
    async with open_site("1.0", tmp_path / "docs") as site:
        site.backend.faults.append(faults.on("/chunks", faults.reply({"code": 404, "message": "Not Found: /"}, 404)))
        site.write({"a.md": "a"})
        await site.sync()
        assert site.texts() == {"a.md": "a"}


async def test_the_api_key_is_never_uploaded(site):
    site.write({"a.md": "a", "token.txt": "an older key", "notes.md": f"curl -H 'Bearer {KEY}'".encode("utf-16")})
    report = await site.sync({"api_key_file": site.folder / "token.txt"})
    assert (set(report.skipped), site.uploaded()) == ({"token.txt", "notes.md"}, [b"a"])
