"""The `ragflow-mcp sync` command and the `ragflow_refresh` tool, end to end."""

import asyncio
import io
import json
import re
import shutil
import sys
from contextlib import suppress

import pytest

from connector import flags, settings
from connector.cli import sync as command
from connector.errors import SettingsError
from connector.ragflow import Connector, Ragflow
from connector.sync import watch
from tests.fake import KEY, VERSIONS, faults
from tests.harness import connect, notes, process, run, until, variables
from tests.sync.site import Site, open_site


@pytest.fixture
async def site(tmp_path):
    async with open_site("0.27.0", tmp_path / "docs") as site:
        yield site


async def test_the_output_ends_with_the_problems_and_the_counts(site):
    site.write({"a.md": "a", "bad\x1b[2J.md": "UNPARSABLE", "logo.png": b"\0"})
    status, out, err = await run(
        "sync", ".", "--dataset=Team", "--name=b", env=variables(site.backend), cwd=site.folder
    )
    assert (status, err) == (1, "")
    assert out.splitlines() == [
        "skipped logo.png: it is neither text nor a type of document that RAGFlow parses",
        "failed bad [2J.md: RAGFlow could not parse it: “file type not supported yet”",
        "“Team” (new), as “b”: 1 added, 0 updated, 0 moved, 0 deleted, 0 unchanged, 1 skipped, 1 failed.",
    ]


async def test_an_ascii_locale_does_not_change_file_names(site):
    site.write({"手册/泵.md": "泵"})
    await site.sync()
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    status, out, _ = await run("sync", str(site.folder), env=variables(site.backend, **ascii_locale))
    assert (status, "1 unchanged" in out, site.texts()) == (0, True, {"手册/泵.md": "泵"})


async def test_a_terminal_shows_progress(site, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    site.write({"a.md": "a", "b.md": "b"})
    connector = Connector(settings.load({}, variables(site.backend), site.folder))
    assert await command.run(Ragflow(connector, KEY), flags.parse(["sync", str(site.folder)]).sync)
    await connector.close()
    assert re.search(r"(?s)0/2.*sent a\.md.*2/2", terminal.getvalue())


async def test_a_log_gets_a_progress_line_while_parses_wait(site, monkeypatch, capsys):
    monkeypatch.setattr(command, "_LOG_INTERVAL_SECONDS", 0.02)
    site.write({"a.md": "a", "b.md": "b"})
    site.backend.parse_listings = 3
    connector = Connector(settings.load({}, variables(site.backend), site.folder))
    assert await command.run(Ragflow(connector, KEY), flags.parse(["sync", str(site.folder)]).sync)
    await connector.close()
    assert "2 sent, 0 of 2 files done" in capsys.readouterr().err


async def test_each_deletion_and_each_guessed_encoding_is_printed_once(site):
    site.write({"a.md": "a", "b.md": "b"})
    await site.sync()
    site.write({"b.md": None, "c.txt": "Уплотнение вала насоса заменяют каждый год.".encode("cp1251")})
    status, out, err = await run("sync", str(site.folder), env=variables(site.backend))
    assert (status, err) == (0, "")
    assert out.splitlines()[:-1] == [
        "deleted b.md",
        "warning c.txt: it is not valid UTF-8 and was read as Windows-1251. If it looks garbled, save it as UTF-8.",
    ]


async def test_a_dry_run_lists_the_changes_and_writes_nothing(site):
    site.write({"a.md": "a", "b.md": "b"})
    assert (await site.sync(dry_run=True)).changes == {"a.md": "added", "b.md": "added"}
    assert site.backend.writes == []
    await site.sync()
    site.write({"a.md": "edited", "b.md": None})
    before = len(site.backend.writes)
    status, out, _ = await run("sync", str(site.folder), "--dry-run", env=variables(site.backend))
    assert (status, len(site.backend.writes)) == (0, before)
    assert out.startswith("would be updated: a.md\nwould be deleted: b.md\nDry run. “docs”: 0 added, 1 updated")


@pytest.mark.parametrize(
    ("folder", "more", "status", "message"),
    [("gone", {}, 2, "is not a folder"), ("docs", {"api_key": "wrong-key"}, 1, "rejected the API key")],
)
async def test_a_run_that_cannot_start_says_why(site, folder, more, status, message):
    site.write({"a.md": "a"})
    result = await run("sync", str(site.folder.parent / folder), env=variables(site.backend, **more))
    assert (result[0], site.backend.writes) == (status, [])
    assert message in result[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sync"], "one FOLDER"),
        (["sync", ""], "one FOLDER"),
        (["sync", "my", "docs"], "Quote"),
        (["sync", "docs", "--dataset=a", "--dataset=b"], "one --dataset"),
        (["sync", "docs", "--link-base=example.com"], "https://"),
        (["sync", "docs", "--link-base=https://ann:secret@example.com"], "password"),
        (["sync", "docs", "--page=2"], "belongs to the search command"),
        (["--demo", "sync", "docs"], "needs a RAGFlow"),
        (["search", "pump", "--force"], "belongs to the sync command"),
    ],
)
def test_wrong_flags_are_explained(words, message):
    with pytest.raises(SettingsError, match=message):
        flags.parse(words)


async def test_watching_syncs_changes_while_a_parse_is_stuck(site):
    site.write({"a.md": "one"})
    async with process("sync", str(site.folder), "--watch", env=variables(site.backend)) as child:
        assert b"1 added" in await child.stdout.readline()
        site.write({"stuck.md": "ENDLESS"})
        await until(lambda: site.texts().get("stuck.md") == "")
        site.write({"a.md": None, "new/b.md": "two"})
        await until(lambda: site.texts().get("new/b.md") == "two")
        site.write({"stuck.md": None})
        await until(lambda: site.texts() == {"new/b.md": "two"})


async def test_watching_follows_a_folder_that_is_renamed_away_or_rebuilt(site):
    site.write({"a.md": "one"})
    async with process("sync", str(site.folder), "--watch", env=variables(site.backend)) as child:
        await child.stdout.readline()
        site.folder.rename(site.folder.with_name("old"))
        await asyncio.wait_for(child.stderr.readuntil(b"is not a folder"), 30)
        site.write({"a.md": "two"})
        await until(lambda: [chunk.content for chunk in site.documents[0].chunks] == ["two"])
        shutil.rmtree(site.folder)
        site.write({"a.md": "three"})
        await until(lambda: [chunk.content for chunk in site.documents[0].chunks] == ["three"])
        site.write({"b.md": "four"})
        await until(lambda: site.texts() == {"a.md": "three", "b.md": "four"})


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
async def test_watching_continues_after_a_file_whose_name_is_not_utf8(site):
    site.write({"a.md": "one"})
    async with process("sync", str(site.folder), "--watch", env=variables(site.backend)) as child:
        await child.stdout.readline()
        site.write({"caf\udce9.md": "two"})
        assert b"its name is not UTF-8" in await asyncio.wait_for(child.stdout.readline(), 30)


async def test_watching_ignores_excluded_files_until_the_rules_change(site, monkeypatch):
    async def is_noticed(files):
        changed.clear()
        site.write(files)
        with suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), 1)
        return changed.is_set()

    monkeypatch.setattr(watch, "_QUIET_MS", 50)
    site.write({"a.md": "a", ".gitignore": "*.log\nbuild/"})
    watching = asyncio.create_task(watch.watch_folder(site.folder, changed := asyncio.Event()))
    await changed.wait()
    assert not await is_noticed({"app.log": "1", "build/a.md": "a", "node_modules/a.md": "a", ".git/index": "1"})
    assert await is_noticed({".gitignore": "build/"})
    assert await is_noticed({"app.log": "2"})
    watching.cancel()


async def test_watching_does_not_keep_force_for_a_later_run(site):
    site.write({"a.md": "one"})
    await site.sync()
    site.backend.faults.append(faults.on("/datasets", faults.drop))
    async with process("sync", str(site.folder), "--watch", "--force", env=variables(site.backend)) as child:
        await child.stderr.readuntil(b"ragflow-mcp: ")
        site.backend.faults.clear()
        site.write({"a.md": None})
        await asyncio.wait_for(child.stderr.readuntil(b"is empty"), 30)
    assert site.texts() == {"a.md": "one"}


async def test_starting_the_server_imports_no_sync_module():
    status, _, err = await run(env={"PYTHONVERBOSE": "1", "RAGFLOW_TOOLS": "all"})
    imported = set(re.findall(r"(?m)^import '([\w.]+)'", err))
    assert (status, "connector.server" in imported) == (0, True)
    assert not imported & {"connector.sync", "connector.ragflow.writes", "pathspec", "tqdm"}


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_search_right_after_a_refresh_sees_the_change(version, tmp_path):
    async with open_site(version, tmp_path / "docs") as site:
        site.backend.account.add("Other").add("other.md", ["pump elsewhere"])
        async with connect(site.backend, tools="refresh", sync=f"Docs={site.folder}") as assistant:
            assert await assistant.files("pump") == {"other.md"}
            site.write({"a.md": "pump"})
            assert await assistant.call("refresh") == {"syncs": [{"dataset": "Docs", "in_step": True, "added": 1}]}
            assert await assistant.files("pump") == {"other.md", "a.md"}
            site.write({"a.md": "valve"})
            await assistant.call("refresh", dataset_id=site.document("a.md").dataset.id)
            assert await assistant.files("valve", document_ids=["a.md"]) == {"a.md"}


async def test_refresh_must_be_enabled_by_name_and_is_not_read_only(site):
    async with connect(site.backend, tools="all", sync=f"Docs={site.folder}") as assistant:
        assert all(tool.annotations.read_only_hint for tool in (await assistant.client.list_tools()).tools)
    async with connect(site.backend, tools="refresh") as assistant:
        tool = (await assistant.client.list_tools()).tools[-1]
        assert (tool.name, tool.annotations.read_only_hint) == ("ragflow_refresh", False)
        assert list(tool.input_schema["properties"]) == ["dataset_id"]
        assert "RAGFLOW_SYNC" in await assistant.error("refresh")


async def test_refresh_says_what_is_still_parsing_and_the_next_call_finishes(site):
    site.write({"a.md": "pump old"})
    await site.sync()
    site.write({"a.md": "pump new"})
    site.backend.parse_listings = 1000
    async with connect(site.backend, tools="refresh", sync=f"docs={site.folder}", timeout=3) as assistant:
        result = await assistant.call("refresh")
        assert result["syncs"] == [{"dataset": "docs", "in_step": False, "parsing": 1, "parsing_files": ["a.md"]}]
        assert "Call again" in notes(result)
        site.backend.end_parses()
        assert (await assistant.call("refresh"))["syncs"][0]["in_step"]
    assert (site.texts(), len(site.uploaded())) == ({"a.md": "pump new"}, 2)


async def test_a_stuck_file_does_not_keep_refresh_from_deleting(site):
    site.write({"a.md": "a", "gone.md": "gone"})
    await site.sync()
    site.write({"stuck.md": "ENDLESS", "gone.md": None})
    async with connect(site.backend, tools="refresh", sync=f"docs={site.folder}", timeout=5) as assistant:
        (row,) = (await assistant.call("refresh"))["syncs"]
    assert (row["parsing_files"], row["deleted_files"]) == (["stuck.md"], ["gone.md"])
    assert site.texts() == {"a.md": "a", "stuck.md": ""}


async def test_refresh_sends_progress(site):
    async def note(progress, total, message):
        if "“docs”: 1 file to go" in message:
            site.backend.end_parses()

    site.write({"a.md": "a"})
    site.backend.parse_listings = 1000
    async with connect(site.backend, tools="refresh", sync=f"docs={site.folder}") as assistant:
        await assistant.client.call_tool("ragflow_refresh", {}, progress_callback=note)
    assert site.texts() == {"a.md": "a"}


async def test_refresh_reports_an_upload_that_the_deadline_cuts_off(site):
    site.write({"a.md": "a"})
    site.backend.faults.append(faults.on("/documents", faults.hang, when=lambda seen: seen.method == "POST"))
    async with connect(site.backend, tools="refresh", sync=f"docs={site.folder}", timeout=2) as assistant:
        assert (await assistant.call("refresh"))["syncs"][0]["parsing_files"] == ["a.md"]


async def test_refresh_keeps_two_folders_of_one_name_apart(site, tmp_path):
    site.write({"a.md": "a"})
    Site(None, tmp_path / "b" / "docs").write({"b.md": "b"})
    async with connect(site.backend, tools="refresh", sync=f"Team={site.folder},team={tmp_path}/b/docs") as assistant:
        for _ in range(2):
            assert [row["in_step"] for row in (await assistant.call("refresh"))["syncs"]] == [True, True]
    assert (site.texts(), len(site.uploaded())) == ({"a.md": "a", "b.md": "b"}, 2)


async def test_refresh_obeys_its_folder_list_the_allow_list_and_the_budget(site, tmp_path):
    site.write({"a.md": "a"} | {f"picture{number}.png": b"\0" for number in range(40)})
    Site(None, tmp_path / "secret").write({"b.md": "b"})
    listed = f"Docs={site.folder},Secret={tmp_path / 'secret'},Gone={tmp_path / 'gone'}"
    async with connect(site.backend, tools="refresh", sync=listed, datasets="Docs,Gone", max_bytes=1500) as assistant:
        assert "There are: “Docs”, “Gone”." in await assistant.error("refresh", dataset_id=str(tmp_path / "secret"))
        assert "is not a folder" in await assistant.error("refresh", dataset_id="gone")
        text = await assistant.text("refresh")
    docs, gone = json.loads(text)["syncs"]
    assert len(text.encode()) <= 1500
    assert "Secret" not in text
    assert 0 < len(docs["skipped_files"]) < docs["skipped"] == 40
    assert "is not a folder" in gone["error"]
    assert site.texts() == {"a.md": "a"}
