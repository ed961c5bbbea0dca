"""The same folder at a new path continues its sync. Different folders with the same name get separate syncs."""

import shutil
from pathlib import Path

import pytest

from connector.errors import ConnectorError
from tests.sync.site import Site, assert_sync_writes_nothing, open_site

OURS = {"README.md": "our readme", "LICENSE.md": "licence", "a.md": "a", "b.md": "b"}
THEIRS = {"README.md": "their readme", "c.md": "c"}
EDITED = dict.fromkeys(OURS, "edited")


@pytest.fixture
async def site(tmp_path):
    async with open_site("0.27.0", tmp_path / "docs") as site:
        yield site


@pytest.fixture
def checkout(site, tmp_path):
    """A function that creates another folder for the same RAGFlow, optionally in a git repository."""

    def make(path, files, remote=None):
        other = Site(site.backend, tmp_path / path)
        other.write(files)
        if remote:
            config = f'[core]\n\tbare = false\n[remote "origin"]\n\turl = {remote}\n\tfetch = +refs/heads/*\n'
            Site(None, tmp_path / Path(path).parts[0]).write({".git/config": config})
        return other

    return make


def texts(site):
    return sorted(site.texts().values())


async def test_different_folders_with_the_same_name_each_continue_their_own_sync(site, checkout):
    await checkout("a/docs", OURS).sync()
    assert ", as “docs/2”: 2 added" in (await checkout("b/docs", THEIRS).sync()).summary()
    assert (await checkout("runner/1/docs", OURS).sync()).changes == {}
    assert (await checkout("runner/2/docs", THEIRS | {"c.md": "edited"}).sync()).changes == {"c.md": "updated"}
    assert texts(site) == sorted([*OURS.values(), "their readme", "edited"])


async def test_the_git_remote_identifies_a_folder_even_if_every_file_has_changed(site, checkout):
    await checkout("a/docs", OURS, "git@example.com:team/a.git").sync()
    await checkout("b/docs", dict.fromkeys(OURS, "theirs"), "git@example.com:team/b.git").sync()
    await checkout("runner/docs", EDITED, "https://ci:password@example.com/Team/a").sync()
    assert texts(site) == ["edited"] * 4 + ["theirs"] * 4
    assert "password" not in str([document.metadata for document in site.documents])


async def test_two_folders_of_one_repository_are_kept_apart(site, checkout):
    await checkout("repo/api/docs", {"README.md": "api"}, "git@example.com:team/a.git").sync()
    await checkout("repo/web/docs", {"README.md": "web"}).sync()
    assert texts(site) == ["api", "web"]


async def test_a_mount_without_its_repository_continues_the_sync(site, checkout):
    await checkout("a/docs", OURS, "git@example.com:team/a.git").sync()
    assert (await checkout("mount/docs", OURS | {"a.md": "edited"}).sync()).changes == {"a.md": "updated"}


async def test_a_folder_that_is_rebuilt_at_the_same_path_continues_the_sync(site):
    site.write(OURS)
    await site.sync()
    site.folder.rename(site.folder.with_name("old"))
    site.write(THEIRS)
    await site.sync()
    assert site.texts() == THEIRS


async def test_another_folder_at_the_same_path_is_kept_apart(site, checkout, tmp_path):
    await checkout("src/docs", OURS).sync()
    shutil.move(tmp_path / "src", tmp_path / "unmounted")
    await checkout("src/docs", THEIRS).sync()
    assert len(site.documents) == len(OURS) + len(THEIRS)


@pytest.mark.parametrize(
    ("path", "files", "remote"),
    [
        ("b/docs", EDITED, None),
        ("b/docs", THEIRS | {"LICENSE.md": "licence"}, None),
        ("b/docs", OURS | {"a.md": "forked"}, "git@example.com:ann/a.git"),
        ("data", OURS, None),
    ],
    ids=["same paths", "one same file", "a fork", "another name"],
)
async def test_an_ambiguous_match_changes_nothing_until_the_sync_is_named(site, checkout, path, files, remote):
    await checkout("a/docs", OURS, "git@example.com:team/a.git").sync()
    other, before = checkout(path, files, remote), len(site.backend.writes)
    with pytest.raises(ConnectorError, match=r"“docs”.*--name"):
        await other.sync(dataset="docs", force=True)
    assert len(site.backend.writes) == before
    await other.sync(dataset="docs", name="docs")
    assert site.texts() == files


async def test_a_folder_keeps_the_name_that_it_was_given(site, checkout):
    await checkout("a/docs", OURS).sync()
    other = checkout("b/docs", EDITED)
    await other.sync(name="beside")
    assert (await other.sync()).name == "beside"
    assert texts(site) == sorted([*OURS.values(), *EDITED.values()])


async def test_a_first_run_that_was_killed_early_is_finished_elsewhere(site, checkout):
    await checkout("a/docs", {"a.md": "a"}).sync()
    await checkout("b/docs", OURS).sync()
    assert site.texts() == OURS


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("https://dev.azure.com/acme/Payments/_git/docs", "https://dev.azure.com/acme/Logistics/_git/docs"),
        ("git@example.com:payments/team/docs.git", "git@example.com:logistics/team/docs.git"),
    ],
)
async def test_repositories_whose_urls_have_the_same_ending_get_separate_syncs(site, checkout, first, second):
    await checkout("a/docs", OURS, first).sync()
    assert (await checkout("b/docs", EDITED, second).sync()).name == "docs/2"
    assert texts(site) == sorted([*OURS.values(), *EDITED.values()])


async def test_on_another_host_the_files_distinguish_a_mirror_from_another_repository(site, checkout):
    await checkout("a/docs", OURS, "git@example.com:team/a.git").sync()
    assert (await checkout("b/docs", OURS, "git@alias:team/a.git").sync()).changes == {}
    assert (await checkout("c/docs", THEIRS, "git@example.org:team/a.git").sync()).name == "docs/2"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("https://acme@dev.azure.com/acme/Payments/_git/docs", "git@ssh.dev.azure.com:v3/acme/Payments/docs"),
        ("https://example.com/scm/team/docs.git", "ssh://git@example.com:7999/team/docs.git"),
    ],
)
async def test_the_https_and_ssh_addresses_of_a_repository_are_one_sync(site, checkout, first, second):
    await checkout("a/docs", OURS, first).sync()
    await checkout("b/docs", EDITED, second).sync()
    assert site.texts() == EDITED


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [("b/docs", "git@example.com:team/old.git", "git@example.com:team/new.git"), ("b/manual", None, None)],
    ids=["repository", "folder"],
)
async def test_after_a_rename_the_name_is_needed_for_only_one_run(site, checkout, path, before, after):
    await checkout("a/docs", OURS, before).sync()
    renamed = checkout(path, OURS, after)
    with pytest.raises(ConnectorError, match="--name"):
        await renamed.sync(dataset="docs")
    await renamed.sync(dataset="docs", name="docs")
    await assert_sync_writes_nothing(renamed, dataset="docs")
    await assert_sync_writes_nothing(checkout(path.replace("b/", "runner/"), OURS, after), dataset="docs", name="docs")
    assert len(site.uploaded()) == len(OURS)


async def test_a_repository_from_another_host_at_the_same_path_gets_a_separate_sync(site, checkout):
    first = checkout("a/docs", OURS, "https://acme.example.com/Main/_git/docs")
    await first.sync()
    shutil.rmtree(first.folder)
    assert (await checkout("a/docs", THEIRS, "https://globex.example.com/Main/_git/docs").sync()).name == "docs/2"
