"""Which files a scan selects, skips or fails, and which bytes are uploaded for them."""

import base64
import json
import os
import sys

import pytest

from connector.errors import SettingsError
from connector.sync.scan import scan
from tests.sync.site import Site

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA\n-----END OPENSSH PRIVATE KEY-----\n"
PROSE = "# Wartung\n\nDie Dichtung für die Pumpe hält länger, wenn das Öl regelmäßig geprüft wird.\n"
RUSSIAN = "Уплотнение вала насоса заменяют каждые четыре тысячи часов работы.\n"
CZECH = "Těsnění hřídele čerpadla se mění každé čtyři tisíce hodin. Před výměnou uzavřete ventily.\n"
JAPANESE = "ポンプの軸シールは四千時間ごとに交換してください。交換の前にバルブを閉じます。\n"
KOREAN = "펌프의 축 밀봉 장치는 사천 시간마다 교체해야 합니다. 교체하기 전에 밸브를 닫으십시오.\n"
CHINESE = "# 维护\n\n每运行四千小时更换一次水泵的轴封，并检查轴承的温度。\n"


def write_and_scan(folder, files):
    Site(None, folder).write(files)
    return scan(folder)


def test_hidden_and_ignored_files_are_excluded_without_a_report(tmp_path):
    excluded = [
        ".env",
        ".git/config",
        "a/.env.local",
        "~$a.docx",
        "a.md~",
        "x.log",
        "build/keep.log",
        "a/top.md",
        "a/b/x.tmp",
    ]
    included = ["a/keep.log", "a/b/top.md", "top.md", "x.tmp", "a/build"]
    rules = {
        ".gitignore": "\ufeff*.log\r\n!\r\nbuild/\r\n",
        "a/.gitignore": "!keep.log\n/top.md\n*.tmp".encode("utf-16"),
    }
    found = write_and_scan(tmp_path, dict.fromkeys(excluded + included, "text") | rules)
    assert (set(found.files), found.skipped, found.failed) == (set(included), {}, {})


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("deploy", KEY),
        ("notes.md", "x" * (256 * 1024 - 20) + KEY),
        ("notes.txt", KEY.encode("utf-16")),
        ("account.json", '{"private_key": "-----BEGIN PRIVATE KEY-----\\nMIIE"}'),
        ("backup.asc", "-----BEGIN PGP PRIVATE KEY BLOCK-----\r\n\r\nlQOY"),
        ("Key.java", '"-----BEGIN PRIVATE KEY-----",\n    "' + "MIIE" * 16),
        ("key.xml", "-----BEGIN PRIVATE KEY-----&#10;" + "MIIE" * 16),
        *(
            ("cluster.yaml", b"client-key-data: " + base64.b64encode(KEY.replace("OPENSSH ", kind).encode()))
            for kind in ("", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED ")
        ),
        ("putty.txt", "PuTTY-User-Key-File-3: ssh-rsa"),
        ("id_ed25519", "text"),
        ("prod.env", "PASSWORD=1"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_files_with_keys_are_skipped(tmp_path, path, content):
    found = write_and_scan(tmp_path, {path: content, "guide.md": "It starts with `-----BEGIN RSA PRIVATE KEY-----`."})
    assert (list(found.files), list(found.skipped)) == (["guide.md"], [path])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no named pipes among its files.")
def test_only_links_to_included_files_are_followed(tmp_path):
    write_and_scan(tmp_path, {"outside/a.md": "a", "docs/a.md": "a", "docs/.env": "KEY=1"})
    links = {"out.md": "../outside/a.md", "folder": "../outside", "env.md": ".env", "loop": "loop", "in.md": "a.md"}
    for name, target in links.items():
        (tmp_path / "docs" / name).symlink_to(target)
    os.mkfifo(tmp_path / "docs" / "pipe.md")
    found = scan(tmp_path / "docs")
    assert (set(found.files), set(found.skipped)) == ({"a.md", "in.md"}, {*links, "pipe.md"} - {"in.md"})


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PROSE, "utf-8"),
        (PROSE, "utf-16"),
        (PROSE, "utf-16-le"),
        (PROSE, "cp1252"),
        ("Total £45 for ½ day\n", "cp1252"),
        (CHINESE, "gbk"),
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "cp866"),
        (CZECH, "cp1250"),
        (JAPANESE, "shift_jis"),
        (KOREAN, "cp949"),
    ],
)
def test_text_is_uploaded_as_utf8(tmp_path, text, encoding):
    (file,) = write_and_scan(tmp_path, {"a.md": text.encode(encoding)}).files.values()
    assert (b"".join(file.blocks()), file.size) == (text.encode(), len(text.encode()))
    assert len(file.warnings) == (0 if encoding in ("utf-8", "utf-16") else 1)


def test_documents_are_uploaded_unchanged_and_other_binaries_are_reported(tmp_path):
    data = b"\x89PNG\0\xff\xfe"
    found = write_and_scan(
        tmp_path, {"a.pdf": data, "a.png": data, "mixed.md": PROSE.encode() + "Ende".encode("utf-16")}
    )
    assert b"".join(found.files["a.pdf"].blocks()) == data
    assert list(found.skipped) == ["a.png"]
    assert "save it as UTF-8" in found.failed["mixed.md"]


def test_a_decomposed_name_is_the_same_path(tmp_path):
    assert list(write_and_scan(tmp_path, {"re\u0301sume\u0301.md": "a"}).files) == ["résumé.md"]


def test_a_folder_whose_rules_cannot_be_read_keeps_its_documents(tmp_path):
    found = write_and_scan(tmp_path, {"a/.gitignore": b"*.log\n" + "secret.md".encode("utf-16"), "a/secret.md": "text"})
    assert (found.files, list(found.failed), found.is_skipped_or_failed("a/b/old.md")) == ({}, ["a"], True)
    with pytest.raises(SettingsError, match="gitignore"):
        scan(tmp_path / "a")


def test_packages_environments_and_recycle_bins_are_excluded_unless_ragflowignore_includes_them(tmp_path):
    excluded = [
        "web/node_modules/a/README.md",
        "env/pyvenv.cfg",
        "env/lib/a.py",
        "$RECYCLE.BIN/a.md",
        "vendor/modules.txt",
    ]
    kept = ["a.md", "src/vendor/a.md", "venv/README.md"]
    found = write_and_scan(
        tmp_path, dict.fromkeys(excluded + kept, "text") | {".gitignore": "!*/", ".ragflowignore": "!*/"}
    )
    assert (set(found.files), found.skipped) == (set(kept), {})
    found = write_and_scan(
        tmp_path, {".ragflowignore": "!node_modules/\n!/env\npyvenv.cfg\n!.venv/", ".venv/a.md": "a"}
    )
    assert set(found.files) == {*kept, ".venv/a.md", "web/node_modules/a/README.md", "env/lib/a.py"}


def test_unsearchable_file_types_are_skipped(tmp_path):
    names = ["mail.MSG", "letter.rtf", "budget.gsheet", "site.url", "logo.svg", "app.js.map"]
    found = write_and_scan(tmp_path, dict.fromkeys([*names, "Dockerfile.nextcloud", "road.map"], "text"))
    assert (set(found.skipped), list(found.files)) == (set(names), ["Dockerfile.nextcloud", "road.map"])


def test_a_notebook_is_sent_as_the_text_of_its_cells(tmp_path):
    plot = {"source": ["import pump\n", "pump.plot()"], "outputs": [{"data": {"image/png": "iVBOR" * 16_000}}]}
    notebook = json.dumps(
        {"nbformat": 4, "cells": [{"source": "# Flow über Zeit ![](data:image/png;base64,iVBOR=)"}, plot]}
    )
    found = write_and_scan(tmp_path, {"a.ipynb": notebook, "cut.ipynb": notebook[:200]})
    assert b"".join(found.files["a.ipynb"].blocks()).decode() == "# Flow über Zeit ![]()\n\nimport pump\npump.plot()\n"
    assert "not a notebook" in found.skipped["cut.ipynb"]
