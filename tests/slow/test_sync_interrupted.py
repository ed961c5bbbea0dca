"""A sync loses nothing when it is killed, when a reply is lost, or when two runs overlap."""

import asyncio
import itertools
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connector.sync import apply
from tests.fake import VERSIONS, faults
from tests.sync.site import OTHER_CASE, Site, open_site

PATHS = ["README.md", "a/README.md", f"a/{OTHER_CASE}", "泵.md", "theirs.md"]
UNRELATED = {"theirs.md": "text that no sync uploaded"}
FOLDERS = st.dictionaries(st.sampled_from(PATHS), st.sampled_from(["one", "two", "three"]), min_size=1)

pytestmark = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(apply, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(apply, "_LONGEST_PAUSE", 0.001)


def replace_files(site, files):
    present = (path.relative_to(site.folder).as_posix() for path in site.folder.rglob("*.md"))
    site.write(dict.fromkeys(present) | files)


def searchable(site):
    """Return a (path, text) pair for each chunk of the synced documents."""
    ours = (document for document in site.documents if "mcp_sync_marks" in document.metadata)
    return {(document.name.lstrip("./"), chunk.content) for document in ours for chunk in document.chunks}


def assert_synced(site, files):
    ours = {f"./{path}" if path in UNRELATED else path: text for path, text in files.items()}
    assert site.texts() == ours | UNRELATED


def watch_for_gaps(site, paths):
    """Return a set that collects each of the paths that has no searchable text when a request arrives."""
    gaps = set()

    async def record_gaps(request, seen):
        gaps.update(paths - {path for path, _ in searchable(site)})

    site.backend.faults.insert(0, record_gaps)
    return gaps


async def killed_after(site, requests):
    """Run a sync and cancel it after a number of requests. Return False if the sync finished first."""
    run, served = asyncio.ensure_future(site.sync()), itertools.count()

    async def kill(request, seen):
        if next(served) >= requests:
            run.cancel()
            await faults.hang(request)

    site.backend.faults.append(kill)
    with suppress(asyncio.CancelledError):
        await run
    site.backend.faults.remove(kill)
    return run.cancelled()


def run_with_site(version, scenario):
    async def run(folder):
        async with open_site(version, folder) as site:
            site.backend.account.add("docs").add("theirs.md", [UNRELATED["theirs.md"]])
            await scenario(site)

    with tempfile.TemporaryDirectory() as parent:
        asyncio.run(run(Path(parent, "docs")))


async def test_a_kill_after_any_request_loses_nothing(version, tmp_path):
    before = {"edit.md": "old", "move.md": "moving", "gone.md": "gone"}
    after = {"edit.md": "new", "a/moved.md": "moving", "new.md": "added"}
    for requests in itertools.count():
        (tmp_path / str(requests)).mkdir()
        async with open_site(version, tmp_path / str(requests) / "docs") as site:
            replace_files(site, before)
            await site.sync()
            for document in site.documents:
                document.metadata["owner"] = "ann"
            replace_files(site, after)
            if not await killed_after(site, requests):
                break
            texts = {text for _, text in searchable(site)}
            assert "moving" in texts
            assert texts & {"old", "new"}
            assert (await site.sync()).is_synced
            assert site.texts() == after
            assert [site.document(path).metadata["owner"] for path in ("edit.md", "a/moved.md")] == ["ann", "ann"]
            assert len(site.uploaded()) == len(before) + len(after)
    assert requests > 15


@settings(max_examples=15)
@given(first=FOLDERS, rounds=st.lists(st.tuples(FOLDERS, st.integers(2, 20), st.booleans()), min_size=1, max_size=4))
def test_random_edits_and_kills_end_with_one_document_per_file(version, first, rounds):
    async def scenario(site):
        replace_files(site, first)
        await site.sync()
        gaps = watch_for_gaps(site, set(first).intersection(*(files for files, _, _ in rounds)))
        for files, requests, parses_end in rounds:
            replace_files(site, files)
            await killed_after(site, requests)
            if parses_end:
                site.backend.end_parses()
        assert (await site.sync()).is_synced
        assert_synced(site, files)
        assert not gaps
        writes = len(site.backend.writes)
        await site.sync()
        assert len(site.backend.writes) == writes

    run_with_site(version, scenario)


@settings(max_examples=15)
@given(first=FOLDERS, ours=FOLDERS, theirs=st.none() | FOLDERS, random=st.randoms(use_true_random=True))
def test_two_runs_at_once_lose_nothing(version, first, ours, theirs, random):
    async def delay(request, seen):
        await asyncio.sleep(random.choice([0, 0, 0, 0.002, 0.02]))

    async def scenario(site):
        replace_files(site, first)
        await site.sync()
        other = Site(site.backend, site.folder.parent / "runner" / "docs")
        replace_files(site, ours)
        replace_files(other, theirs or ours)
        site.backend.faults.append(delay)
        # Without a name, a run that lists after the other run has replaced every file would not recognize the sync.
        reports = await asyncio.gather(site.sync(name="docs"), other.sync(name="docs"))
        site.backend.end_parses()
        assert set(first) & set(ours) & set(theirs or ours) <= {path for path, _ in searchable(site)}
        if theirs is None:
            assert [report.failed for report in reports] == [{}, {}]
        assert (await site.sync(name="docs")).is_synced
        assert_synced(site, ours)

    run_with_site(version, scenario)


async def test_two_first_runs_at_once_make_one_dataset(version, tmp_path):
    async with open_site(version, tmp_path / "docs") as site:
        site.write({"a.md": "a"})
        site.backend.latency = 0.02
        site.backend.folders["docs"] = 1  # Avoid RAGFlow's first-upload race, which two processes cannot prevent.
        await asyncio.gather(site.sync(), site.sync())
        assert len(site.backend.sent("/datasets")) > 4
        assert [dataset.name for dataset in site.backend.account.datasets] == ["docs"]
        assert site.texts() == {"a.md": "a"}


@pytest.mark.parametrize("arrives", [True, False], ids=["reply", "request"])
async def test_a_lost_write_is_repeated_only_if_the_listing_shows_no_effect(version, tmp_path, arrives):
    for lost in itertools.count():
        (tmp_path / str(lost)).mkdir()
        async with open_site(version, tmp_path / str(lost) / "docs") as site:
            writes = itertools.count()

            async def lose(request, seen, writes=writes, lost=lost):
                if seen.method == "GET" or request.match_info.http_exception or next(writes) != lost:
                    return None
                if arrives:
                    await request.match_info.handler(request)
                return await faults.drop(request)

            site.backend.faults.append(lose)
            for files in ({"a.md": "old", "gone.md": "gone"}, {"a.md": "new"}):
                replace_files(site, files)
                assert (await site.sync()).is_synced
                assert site.texts() == files
            assert sorted(site.uploaded()) == [b"gone", b"new", b"old"]
            assert len(site.backend.account.datasets) == 1
            if arrives:
                sent = Counter((seen.method, seen.path, str(seen.body)) for seen in site.backend.writes if seen.body)
                assert [write for write, times in sent.items() if times > 1 and write[0] == "DELETE"] == []
            if next(writes) <= lost:
                break
    assert lost > 10
