"""A sync continues a dataset that the release 0a36a0f created."""

import json
import shutil

import pytest

from connector.errors import ConnectorError
from connector.sync import steps
from tests.fake import faults
from tests.harness import ROOT
from tests.sync.site import SHORT_TIMEOUT, Site, assert_sync_writes_nothing

LISTING = json.loads((ROOT / "tests/sync/synced_by_0a36a0f.json").read_text("utf-8"))["docs"]
PUMP = '---\nowner: bob\nyear: 2024\ntags: [pump, "seals, shaft"]\n---\n# Pump\n\nReplace the shaft seal yearly.\n'
GERMAN = "Die Dichtung für die Pumpe hält länger, wenn das Öl regelmäßig geprüft wird.\r\n"
FILES = {
    "README.md": "# Handbook\n\nHow we run the pumps.\n",
    "guides/pump.md": PUMP,
    "guides/valve.rst": "Valve\n=====\n\nGrease the stem monthly.\n",
    "windows.txt": "\ufeffSaved in Notepad.\r\nWith two lines.\r\n",
    "wartung.txt": GERMAN.encode("cp1252"),
    "手册/泵.md": "每运行四千小时更换一次水泵的轴封。\n".encode("utf-16"),
    "plot.ipynb": '{"nbformat": 4, "cells": [{"cell_type": "code", "source": ["plot(flow)"], "outputs": []}]}\n',
    "letter.rtf": "{\\rtf1 Dear customer}\n",
    "node_modules/left-pad/README.md": "Pads a string.\n",
    "__init__.py": "",
    ".git/config": '[remote "origin"]\n\turl = https://dev.azure.com/acme/Payments/_git/handbook\n',
}


@pytest.fixture
def handbook(site, tmp_path):
    dataset = site.backend.account.add("handbook")
    for row in LISTING:
        document = dataset.add(row["name"], ["text"] * row["chunk_count"], dict(row["meta_fields"]))
        document.location, document.size, document.enabled = row["location"], row["size"], row["status"] == "1"
    handbook = Site(site.backend, tmp_path / "handbook")
    handbook.write(FILES)
    return handbook


async def test_nothing_is_uploaded_or_lost_and_front_matter_is_added(handbook):
    before = list(handbook.documents)
    report = await handbook.sync()
    assert (report.is_synced, report.changes) == (True, {"README.md": "updated", "guides/pump.md": "updated"})
    assert (handbook.uploaded(), handbook.documents) == ([], before)
    assert [name for name in report.skipped if "kept 1 document" in report.skipped[name]] == ["node_modules/"]
    assert "earlier sync stays" in report.skipped["letter.rtf"]
    assert (
        handbook.document("guides/pump.md").metadata.items()
        > {"owner": "ann", "reviewed": "yes", "year": "2024"}.items()
    )
    assert not handbook.document("guides/valve.rst.txt").enabled
    await assert_sync_writes_nothing(handbook)
    await assert_sync_writes_nothing(handbook, name="handbook")


async def test_old_documents_can_be_replaced_moved_and_deleted(handbook):
    handbook.document("guides/pump.md").chunk_method = "one"
    handbook.write(
        {"guides/pump.md": "New.", "windows.txt": None, "moved.txt": FILES["windows.txt"], "README.md": None}
    )
    report = await handbook.sync()
    assert report.changes.items() >= {"guides/pump.md": "updated", "moved.txt": "moved", "README.md": "deleted"}.items()
    pump = handbook.document("guides/pump.md")
    assert (pump.chunk_method, pump.metadata["owner"]) == ("one", "ann")


async def test_a_repository_whose_url_has_the_same_ending_gets_a_separate_sync(handbook, tmp_path):
    other = Site(handbook.backend, tmp_path / "other" / "handbook")
    other.write({".git/config": FILES[".git/config"].replace("Payments", "Logistics"), "trucks.md": "Trucks."})
    assert (await other.sync()).name == "handbook/2"
    assert len(handbook.documents) == len(LISTING) + 1


async def test_after_one_run_a_near_copy_with_the_same_url_ending_is_refused(handbook):
    await handbook.sync()
    shutil.rmtree(handbook.folder)
    handbook.write(
        FILES | {".git/config": FILES[".git/config"].replace("Payments", "Logistics"), "README.md": "Trucks."}
    )
    with pytest.raises(ConnectorError, match="--name"):
        await handbook.sync()


@pytest.mark.parametrize("failures", [2, 99])
async def test_metadata_that_a_refused_write_erases_is_restored_or_reported(handbook, monkeypatch, failures):
    async def erase(request):
        pump.metadata = {}
        return await faults.reply({"code": 102, "message": "Failed to update metadata"})(request)

    monkeypatch.setattr(steps, "_RESTORE_PAUSES", (0, 0, 0))
    pump = handbook.document("guides/pump.md")
    handbook.backend.faults.append(faults.on(pump.id, erase, when=lambda seen: "year" in seen.body["meta_fields"]))
    handbook.backend.faults.append(faults.on(pump.id, faults.reply(status=502), times=failures))
    if failures == 2:
        await handbook.sync(SHORT_TIMEOUT)
        assert (pump.metadata["owner"], "tags" in pump.metadata) == ("ann", True)
    else:
        with pytest.raises(ConnectorError, match=r'It had: .*"owner":"ann"'):
            await handbook.sync(SHORT_TIMEOUT)
