"""Tests of `--demo` that start a process."""

import pytest

from tests.harness import run


@pytest.mark.parametrize(
    "argv",
    [["search", "shaft seals", "--demo"], ["--demo", "search", "shaft seals"], ["search", "--demo", "shaft seals"]],
)
async def test_one_command_searches_the_sample(argv):
    status, out, _ = await run(*argv, env={"http_proxy": "http://127.0.0.1:1", "no_proxy": ""})
    assert status == 0
    assert out.startswith("1. tern-pump.md (Manuals, 1.00)")
    assert "keyword search over local files, not RAGFlow" in out


async def test_an_empty_or_missing_folder_is_an_error(tmp_path):
    for folder, problem in ((tmp_path, "contains no .md"), (tmp_path / "gone", "is not a folder")):
        status, _, err = await run("--demo", str(folder))
        assert status == 2
        assert problem in err


async def test_skipped_files_are_logged(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "venv").mkdir()
    left_out = {"manual.pdf": b"%PDF", "binary.txt": bytes(range(256)), "old.py": b"x = '\xe9'", "venv/pyvenv.cfg": b""}
    for name, data in {"a.md": b"Pump.", **left_out}.items():
        (folder / name).write_bytes(data)
    status, out, err = await run("search", "pump", "--demo", str(folder))
    assert (status, out[:7]) == (0, "1. a.md")
    for name in ("manual.pdf", "binary.txt", "old.py", "venv", "linked"):
        assert f"“{name}”" in err
