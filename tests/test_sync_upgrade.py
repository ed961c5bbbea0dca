"""A dataset that the release 0a36a0f synced is carried on."""

import json

import pytest

from tests.harness import ROOT
from tests.syncing import Site, assert_no_write

LISTING = json.loads((ROOT / "tests/recordings/synced_by_0a36a0f.json").read_text("utf-8"))["docs"]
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


async def test_nothing_is_uploaded_or_lost_and_front_matter_arrives(handbook):
    before = list(handbook.documents)
    report = await handbook.sync()
    assert (report.in_step, report.changes) == (True, {"guides/pump.md": "updated"})
    assert (handbook.uploaded(), handbook.documents, len(handbook.backend.writes) <= 2) == ([], before, True)
    assert [name for name in report.skipped if "kept 1 document" in report.skipped[name]] == ["node_modules/"]
    assert "earlier sync stays" in report.skipped["letter.rtf"]
    assert (
        handbook.document("guides/pump.md").metadata.items()
        > {"owner": "ann", "reviewed": "yes", "year": "2024"}.items()
    )
    assert not handbook.document("guides/valve.rst.txt").enabled
    await assert_no_write(handbook)
    await assert_no_write(handbook, name="handbook")


async def test_its_documents_are_replaced_moved_and_deleted(handbook):
    handbook.document("guides/pump.md").chunk_method = "one"
    handbook.write(
        {"guides/pump.md": "New.", "windows.txt": None, "moved.txt": FILES["windows.txt"], "README.md": None}
    )
    report = await handbook.sync()
    assert report.changes == {"guides/pump.md": "updated", "moved.txt": "moved", "README.md": "deleted"}
    pump = handbook.document("guides/pump.md")
    assert (pump.chunk_method, pump.metadata["owner"]) == ("one", "ann")


async def test_a_repository_whose_address_ends_alike_does_not_take_it_over(handbook, tmp_path):
    other = Site(handbook.backend, tmp_path / "other" / "handbook")
    other.write({".git/config": FILES[".git/config"].replace("Payments", "Logistics"), "trucks.md": "Trucks."})
    assert (await other.sync()).name == "handbook/2"
    assert len(handbook.documents) == len(LISTING) + 1
