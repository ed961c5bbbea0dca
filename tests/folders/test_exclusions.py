"""Which files the ignore rules exclude from a folder."""

import os
import random
import shutil
import subprocess

import pytest

from connector.folders.exclusions import Exclusions
from connector.folders.paths import relative
from connector.folders.walk import walk
from tests.sync.site import Site


def write(folder, files):
    Site(None, folder).write(files)


def included(folder):
    return [relative(path, folder) for path in walk(folder, Exclusions(folder)).files]


def test_the_rules_of_the_enclosing_repository_apply(tmp_path):
    rules = {".gitignore": "/docs/draft.md\nsite/\n*.log\n", ".git/info/exclude": "mine.md\n"}
    paths = ["docs/draft.md", "docs/mine.md", "docs/a.md", "site/index.html", "site/build.log"]
    write(tmp_path, rules | dict.fromkeys(paths, "text"))
    assert included(tmp_path / "docs") == ["a.md"]
    assert included(tmp_path / "site") == ["index.html"]


def test_a_worktree_uses_the_exclude_file_of_its_main_repository(tmp_path):
    links = {"tree/.git": "gitdir: ../main/.git/worktrees/tree\n", "main/.git/worktrees/tree/commondir": "../..\n"}
    write(tmp_path, links | {"main/.git/info/exclude": "mine.md", "tree/mine.md": "text", "tree/a.md": "text"})
    assert included(tmp_path / "tree") == ["a.md"]


def test_including_a_folder_does_not_include_its_ignored_files(tmp_path):
    files = {".gitignore": "*.log", "a/.gitignore": "!keep/", "a/keep/x.log": "text", "a/keep/x.md": "text"}
    write(tmp_path, files)
    assert included(tmp_path) == ["a/keep/x.md"]


@pytest.mark.skipif(not shutil.which("git"), reason="This test compares the result with git's.")
def test_random_rules_ignore_what_git_ignores(tmp_path):
    def git(*words):
        isolated_env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(
            ["git", *words], cwd=tmp_path, env=isolated_env, check=True, capture_output=True, text=True
        )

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
    write(
        tmp_path, {folder + name: "text" for folder in folders for name in ("x.md", "x.log", "1.md", "a.md", "_.log")}
    )
    git("init")
    for _ in range(100):
        rules = {f"{folder}.gitignore": "\n".join(choose(patterns, k=2)) for folder in folders[:3]}
        write(tmp_path, rules)
        not_ignored = git("ls-files", "--others", "--exclude-standard").stdout.split()
        assert set(included(tmp_path)) == set(not_ignored) - set(rules)


@pytest.mark.parametrize("lines", [0, 1, 200])
def test_an_ignore_file_with_appended_utf16_makes_its_folder_unreadable(tmp_path, lines):
    rules = b"secret.md\n" + b"*.log\n" * lines + "*.tmp\r\n".encode("utf-16-le")
    write(tmp_path, {"a/.gitignore": rules, "a/secret.md": "text"})
    contents = walk(tmp_path, Exclusions(tmp_path))
    assert (contents.files, list(contents.unreadable_folders)) == ([], [tmp_path / "a"])


def test_a_nested_repository_has_its_own_exclude_file(tmp_path):
    files = {"lib/.git/info/exclude": "/mine.md", "lib/mine.md": "text", "lib/a.md": "text", "mine.md": "text"}
    write(tmp_path, files)
    assert set(included(tmp_path)) == {"lib/a.md", "mine.md"}


def test_ragflowignore_excludes_more_files_and_never_includes_what_git_ignores(tmp_path):
    rules = {".gitignore": "private.md", ".ragflowignore": "\ufeff*\r\n!*/\r\n!*.md\r\n", "a/.ragflowignore": "!*.py"}
    paths = ["a.md", "a.py", "private.md", ".hidden.md", "a/b.py"]
    write(tmp_path, rules | dict.fromkeys(paths, "text"))
    assert set(included(tmp_path)) == {"a.md", "a/b.py"}
