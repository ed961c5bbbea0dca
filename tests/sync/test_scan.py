"""Which files go up, and as which bytes."""

import base64
import json
import os
import random
import shutil
import subprocess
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


def scanned(folder, files):
    Site(None, folder).write(files)
    return scan(folder)


def test_hidden_and_ignored_files_stay_home(tmp_path):
    home = [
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
    sent = ["a/keep.log", "a/b/top.md", "top.md", "x.tmp", "a/build"]
    rules = {
        ".gitignore": "\ufeff*.log\r\n!\r\nbuild/\r\n",
        "a/.gitignore": "!keep.log\n/top.md\n*.tmp".encode("utf-16"),
    }
    found = scanned(tmp_path, dict.fromkeys(home + sent, "text") | rules)
    assert (set(found.files), found.skipped, found.failed) == (set(sent), {}, {})


def test_the_repository_around_the_folder_has_its_say(tmp_path):
    rules = {".gitignore": "/docs/draft.md\nsite/\n*.log\n", ".git/info/exclude": "mine.md\n"}
    paths = ["docs/draft.md", "docs/mine.md", "docs/a.md", "site/index.html", "site/build.log"]
    scanned(tmp_path, rules | dict.fromkeys(paths, "text"))
    assert list(scan(tmp_path / "docs").files) == ["a.md"]
    assert list(scan(tmp_path / "site").files) == ["index.html"]


def test_a_worktree_keeps_to_the_rules_of_its_repository(tmp_path):
    links = {"tree/.git": "gitdir: ../main/.git/worktrees/tree\n", "main/.git/worktrees/tree/commondir": "../..\n"}
    scanned(tmp_path, links | {"main/.git/info/exclude": "mine.md", "tree/mine.md": "text", "tree/a.md": "text"})
    assert list(scan(tmp_path / "tree").files) == ["a.md"]


def test_a_folder_that_is_let_in_brings_no_ignored_file(tmp_path):
    files = {".gitignore": "*.log", "a/.gitignore": "!keep/", "a/keep/x.log": "text", "a/keep/x.md": "text"}
    assert list(scanned(tmp_path, files).files) == ["a/keep/x.md"]


@pytest.mark.skipif(not shutil.which("git"), reason="It is compared with git.")
def test_random_rules_ignore_what_git_ignores(tmp_path):
    def git(*words):
        alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(["git", *words], cwd=tmp_path, env=alone, check=True, capture_output=True, text=True)

    patterns = ["*.log", "a", "b/", "/a", "a/*", "a/**", "**/b", "*", "*/", "a/b", "x.md ", "a/**/x.md", "b/**/", "**"]
    patterns += [
        "[[:digit:]].md",
        "[a-Z]*.md",
        "[![:alpha:]].*",
        "[z-a1].log",
        "[\\x].md",
        "[[:punct:]x].log",
        "[x",
        r"[\!a].md",
        r"[\^a].*",
    ]
    patterns += [f"!{pattern}" for pattern in patterns]
    folders, choose = ["", "a/", "a/b/", "b/", "a/a/", "a/b/a/"], random.Random(1).choices
    scanned(
        tmp_path, {folder + name: "text" for folder in folders for name in ("x.md", "x.log", "1.md", "a.md", "_.log")}
    )
    git("init")
    for _ in range(100):
        rules = {f"{folder}.gitignore": "\n".join(choose(patterns, k=2)) for folder in folders[:3]}
        found = scanned(tmp_path, rules)
        assert set(found.files) == set(git("ls-files", "--others", "--exclude-standard").stdout.split()) - set(rules)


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
def test_keys_stay_home(tmp_path, path, content):
    found = scanned(tmp_path, {path: content, "guide.md": "It starts with `-----BEGIN RSA PRIVATE KEY-----`."})
    assert (list(found.files), list(found.skipped)) == (["guide.md"], [path])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no named pipes among its files.")
def test_only_links_to_files_that_go_up_are_followed(tmp_path):
    scanned(tmp_path, {"outside/a.md": "a", "docs/a.md": "a", "docs/.env": "KEY=1"})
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
def test_text_goes_up_as_utf8(tmp_path, text, encoding):
    (file,) = scanned(tmp_path, {"a.md": text.encode(encoding)}).files.values()
    assert (b"".join(file.blocks()), file.size) == (text.encode(), len(text.encode()))
    assert len(file.warnings) == (0 if encoding in ("utf-8", "utf-16") else 1)


def test_documents_go_up_as_they_are_and_other_binaries_are_named(tmp_path):
    data = b"\x89PNG\0\xff\xfe"
    found = scanned(tmp_path, {"a.pdf": data, "a.png": data, "mixed.md": PROSE.encode() + "Ende".encode("utf-16")})
    assert b"".join(found.files["a.pdf"].blocks()) == data
    assert list(found.skipped) == ["a.png"]
    assert "save it as UTF-8" in found.failed["mixed.md"]


def test_a_decomposed_name_is_the_same_path(tmp_path):
    assert list(scanned(tmp_path, {"re\u0301sume\u0301.md": "a"}).files) == ["résumé.md"]


def test_a_folder_whose_rules_cannot_be_read_keeps_its_documents(tmp_path):
    found = scanned(tmp_path, {"a/.gitignore": b"*.log\n" + "secret.md".encode("utf-16"), "a/secret.md": "text"})
    assert (found.files, list(found.failed), found.is_skipped_or_failed("a/b/old.md")) == ({}, ["a"], True)
    with pytest.raises(SettingsError, match="gitignore"):
        scan(tmp_path / "a")


@pytest.mark.parametrize("lines", [0, 1, 200])
def test_rules_that_a_shell_appended_in_utf16_drop_no_earlier_rule(tmp_path, lines):
    rules = b"secret.md\n" + b"*.log\n" * lines + "*.tmp\r\n".encode("utf-16-le")
    found = scanned(tmp_path, {"a/.gitignore": rules, "a/secret.md": "text"})
    assert (found.files, list(found.failed)) == ({}, ["a"])


def test_a_nested_repository_has_its_own_exclude_file(tmp_path):
    files = {"lib/.git/info/exclude": "/mine.md", "lib/mine.md": "text", "lib/a.md": "text", "mine.md": "text"}
    assert set(scanned(tmp_path, files).files) == {"lib/a.md", "mine.md"}


def test_packages_environments_and_recycle_bins_are_left_out_unless_ragflowignore_includes_them(tmp_path):
    left_out = [
        "web/node_modules/a/README.md",
        "env/pyvenv.cfg",
        "env/lib/a.py",
        "$RECYCLE.BIN/a.md",
        "vendor/modules.txt",
    ]
    kept = ["a.md", "src/vendor/a.md", "venv/README.md"]
    found = scanned(tmp_path, dict.fromkeys(left_out + kept, "text") | {".gitignore": "!*/", ".ragflowignore": "!*/"})
    assert (set(found.files), found.skipped) == (set(kept), {})
    found = scanned(tmp_path, {".ragflowignore": "!node_modules/\n!/env\npyvenv.cfg\n!.venv/", ".venv/a.md": "a"})
    assert set(found.files) == {*kept, ".venv/a.md", "web/node_modules/a/README.md", "env/lib/a.py"}


def test_ragflowignore_leaves_out_more_and_never_includes_what_git_ignores(tmp_path):
    rules = {".gitignore": "private.md", ".ragflowignore": "\ufeff*\r\n!*/\r\n!*.md\r\n", "a/.ragflowignore": "!*.py"}
    paths = ["a.md", "a.py", "private.md", ".hidden.md", "a/b.py"]
    assert set(scanned(tmp_path, rules | dict.fromkeys(paths, "text")).files) == {"a.md", "a/b.py"}


def test_files_that_nobody_can_search_are_skipped_by_name(tmp_path):
    names = ["mail.MSG", "letter.rtf", "budget.gsheet", "site.url", "logo.svg", "app.js.map"]
    found = scanned(tmp_path, dict.fromkeys([*names, "Dockerfile.nextcloud", "road.map"], "text"))
    assert (set(found.skipped), list(found.files)) == (set(names), ["Dockerfile.nextcloud", "road.map"])


def test_a_notebook_is_sent_as_the_text_of_its_cells(tmp_path):
    plot = {"source": ["import pump\n", "pump.plot()"], "outputs": [{"data": {"image/png": "iVBOR" * 16_000}}]}
    notebook = json.dumps(
        {"nbformat": 4, "cells": [{"source": "# Flow über Zeit ![](data:image/png;base64,iVBOR=)"}, plot]}
    )
    found = scanned(tmp_path, {"a.ipynb": notebook, "cut.ipynb": notebook[:200]})
    assert b"".join(found.files["a.ipynb"].blocks()).decode() == "# Flow über Zeit ![]()\n\nimport pump\npump.plot()\n"
    assert "not a notebook" in found.skipped["cut.ipynb"]
