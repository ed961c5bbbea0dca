"""Changes in a folder reach the dataset, on every RAGFlow version."""

import json
import shutil

import pytest

from tests.sync.site import OTHER_CASE, SHORT_TIMEOUT, Site, assert_sync_writes_nothing, hits


async def test_files_become_searchable_under_their_paths(site):
    paths = [
        "README.md",
        "guides/README.md",
        f"guides/{OTHER_CASE}",
        "手册/水泵 维护.md",
        'a "b" 100%.MD',
        "résumé.md",
        "resume.md",
    ]
    others = ["index.rst", "src/main.rs", "ci.yaml", "ci.yml", "Makefile"]
    site.write({path: f"pump {number}" for number, path in enumerate(paths)})
    site.write({path: f"valve {number}" for number, path in enumerate(others)})
    report = await site.sync()
    assert (
        report.summary() == "“docs” (new): 12 added, 0 updated, 0 moved, 0 deleted, 0 unchanged, 0 skipped, 0 failed."
    )
    assert await hits(site, "pump") == set(paths)
    assert await hits(site, "valve") == {f"{path}.txt" for path in others}
    assert len(site.backend.uploads) == 1
    await assert_sync_writes_nothing(site)


async def test_an_edit_an_addition_a_move_and_a_deletion_are_synced(site):
    site.write({"a/edit.md": "pump old", "move.md": "pump moved", "gone.md": "pump gone", "same.md": "pump same"})
    await site.sync()
    site.write({"a/edit.md": "pump new", "move.md": None, "b/moved.rst": "pump moved", "gone.md": None, "empty.md": ""})
    report = await site.sync()
    assert report.changes == {"a/edit.md": "updated", "b/moved.rst": "moved", "gone.md": "deleted", "empty.md": "added"}
    assert site.texts() == {
        "a/edit.md": "pump new",
        "b/moved.rst.txt": "pump moved",
        "same.md": "pump same",
        "empty.md": "",
    }
    assert await hits(site, "pump") == {"a/edit.md", "b/moved.rst.txt", "same.md"}
    await assert_sync_writes_nothing(site)


@pytest.mark.usefixtures("short_stall_limit")
async def test_hits_name_the_path_while_a_file_is_being_replaced(site):
    site.write({"guides/a.md": "pump old"})
    await site.sync()
    site.write({"guides/a.md": "ENDLESS"})
    report = await site.sync(SHORT_TIMEOUT)
    assert "still parsing" in report.failed["guides/a.md"]
    assert await hits(site, "pump") == {"guides/a.md"}


async def test_uploads_are_batched_and_create_only_one_file_manager_folder(site):
    site.write({f"{number}.md": "text" for number in range(70)})
    assert (await site.sync()).is_synced
    assert sorted(map(len, site.backend.uploads)) == [10, 20, 20, 20]
    assert site.backend.folders == {"docs": 1}


async def test_files_whose_names_clash_or_are_invalid_in_ragflow_are_renamed(site):
    long = "/".join(["文件夹名称很长"] * 14) + "/a.md"
    site.write({"a.rs": "one", "a.rs.txt": "two", long: "three", "🚀 a.md": "four"})
    assert (await site.sync()).is_synced
    names = {text: name for name, text in site.texts().items()}
    assert {names["one"], names["two"]} == {"a.rs.txt", "./a.rs.txt"}
    assert names["four"] == "_ a.md"
    assert names["three"].startswith("…")
    assert long.endswith(names["three"][1:])
    await assert_sync_writes_nothing(site)


async def test_documents_that_the_sync_did_not_upload_are_never_changed(site):
    dataset = site.backend.account.add("Docs")
    unrelated = [
        dataset.add("README.md", ["pump theirs"], {"url": "https://example.com/theirs"}),
        dataset.add("other.md", ["pump other"], {"mcp_sync_marks": "not ours"}),
        dataset.add("README(1).md"),
    ]
    unrelated[-1].state = "UNSTART"
    for text in ("pump theirs", "pump ours"):
        site.write({"README.md": text})
        await site.sync(link_base="https://example.com/docs")
        assert site.texts()["./README.md"] == text
        await assert_sync_writes_nothing(site)
    site.write({"README.md": None})
    await site.sync(force=True)
    assert dataset.documents == unrelated
    sent = json.dumps([(seen.path, seen.body) for seen in site.backend.writes])
    assert not [document.name for document in unrelated if document.id in sent]


async def test_two_folders_share_a_dataset_and_a_fresh_checkout_needs_no_write(site, tmp_path):
    code = Site(site.backend, tmp_path / "code")
    site.write({"README.md": "pump docs", "a.md": "a"})
    code.write({"README.md": "pump code"})
    await site.sync(dataset="Team")
    await code.sync(dataset="team")
    assert site.texts() == {"README.md": "pump docs", "a.md": "a", "./README.md": "pump code"}
    checkout = Site(site.backend, shutil.copytree(site.folder, tmp_path / "runner" / "docs"))
    await assert_sync_writes_nothing(checkout, dataset="Team")
    await assert_sync_writes_nothing(code, dataset="Team")


async def test_user_metadata_and_the_disabled_state_survive_an_edit_and_a_move(site):
    site.write({"a.md": "one"})
    await site.sync()
    added = {"owner": "ann", "year": 2024, "tags": ["pump", "seal"]}
    site.document("a.md").metadata |= added | {"outline": [{"title": "Pump", "depth": 0}]}
    site.document("a.md").enabled = False
    for change in ({"a.md": "two"}, {"a.md": None, "b.md": "two"}):
        site.write(change)
        assert (await site.sync()).is_synced
        (document,) = site.documents
        assert document.metadata.items() > added.items()
        assert not document.enabled


async def test_links_follow_the_link_base_without_a_new_parse(site):
    def urls():
        return {document.name: document.metadata.get("url") for document in site.documents}

    site.write({"a b/泵#1.rs": "one", "own.md": "two"})
    await site.sync()
    site.document("own.md").metadata["url"] = "https://example.com/own"
    await site.sync(link_base="https://example.com/main/")
    assert len(site.uploaded()) == 2
    site.write({"new.md": "three"})
    await site.sync()
    assert urls() == {
        "a b/泵#1.rs.txt": "https://example.com/main/a%20b/%E6%B3%B5%231.rs",
        "own.md": "https://example.com/own",
        "new.md": "https://example.com/main/new.md",
    }
    await site.sync(link_base="")
    assert set(urls().values()) == {None, "https://example.com/own"}
