"""Tests of the demo backend."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from connector.demo import backend, library
from tests.fake import KEY
from tests.harness import connect
from tests.sync.site import Site

NOTE = "---\nyear: 2024\ntags:\n  - pump\n  - café\n---\n"
NOTE += "# Seals\n\nThe café's seal lasts a year.\n\n# Bolts\nTighten them.\n"


@asynccontextmanager
async def demo(folder=None, **more):
    async with backend.serve(folder, KEY) as url, connect(SimpleNamespace(url=url), **more) as assistant:
        yield assistant


async def test_chinese_filters_and_query_syntax():
    async with demo() as assistant:
        assert await assistant.files("轴封多久更换") == {"燕鸥水泵.md"}
        assert await assistant.files("泵") == {"燕鸥水泵.md"}
        older = {"name": "year", "comparison_operator": "<", "value": 2024}
        assert await assistant.files("replace", metadata_condition=older) == {"plover-valve.md"}
        assert await assistant.files('positioner" OR NEAR(* -col:') == {"plover-valve.md"}
        assert await assistant.files("?!") == set()


async def test_the_backend_rejects_a_wrong_key():
    async with demo(api_key="another-key") as assistant:
        assert "rejected" in await assistant.error(question="pump")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_file_encodings_and_line_endings(tmp_path, encoding, newline):
    for folder in ("Team/2024", ".git"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "Note.MD").write_text(NOTE, encoding, newline=newline)
    (tmp_path / "empty.txt").touch()
    async with demo(tmp_path, tools="read") as assistant:
        (hit,) = (await assistant.search("cafe"))["chunks"]
        read = await assistant.call("read", document_id=hit["document_id"])
    assert (hit["dataset_name"], hit["document_keyword"]) == ("Team", "2024/Note.MD")
    assert hit["metadata"] == {"year": "2024", "tags": ["pump", "café"]}
    assert [chunk["content"] for chunk in read["chunks"]] == [
        "# Seals\n\nThe café's seal lasts a year.",
        "# Bolts\nTighten them.",
    ]


async def test_front_matter_is_parsed_as_yaml_with_string_values(tmp_path):
    front = """\
links:
  - https://a.example/x
about: >
  Folded
  text.
year: 2024 # revised
version: 1.10
tags: [pump, "seals, shaft"]
"""
    (tmp_path / "a.md").write_text(f"---\n{front}---\nPump.")
    async with demo(tmp_path) as assistant:
        (hit,) = (await assistant.search())["chunks"]
    assert hit["content"] == "Pump."
    assert hit["metadata"] == {
        "links": ["https://a.example/x"],
        "about": "Folded text.",
        "year": "2024",
        "version": "1.10",
        "tags": ["pump", "seals, shaft"],
    }


@pytest.mark.parametrize("front", ["title: Pumps: a guide", "title:pump"])
def test_front_matter_that_is_not_yaml_stays_in_the_text(tmp_path, caplog, front):
    (tmp_path / "a.md").write_text(text := f"---\n{front}\n---\nPump.")
    (file,) = library.load(tmp_path)
    assert (file.metadata, file.chunks) == ({}, [text])
    assert "not valid YAML: “a.md”" in caplog.text


async def test_a_file_in_gbk_is_read(tmp_path):
    (tmp_path / "a.txt").write_text(text := "轴封每运行六千小时更换一次。更换前请关闭进出口阀门。", "gbk")
    async with demo(tmp_path) as assistant:
        assert (await assistant.search("轴封"))["chunks"][0]["content"] == text


def test_a_guessed_encoding_is_logged(tmp_path, caplog):
    (tmp_path / "clean.txt").write_bytes(clean := "Öl für die Pumpe, größer als nötig. ".encode() * 5)
    (tmp_path / "mixed.txt").write_bytes(clean + b"\xe9 Ende")
    library.load(tmp_path)
    assert "mixed.txt" in caplog.text
    assert "clean.txt" not in caplog.text


async def test_files_do_not_collide_when_a_subfolder_has_the_name_of_its_parent(tmp_path):
    (tmp_path / "proj/proj").mkdir(parents=True)
    (tmp_path / "proj/README.md").write_text("The outer pump.")
    (tmp_path / "proj/proj/README.md").write_text("The inner pump.")
    async with demo(tmp_path / "proj") as assistant:
        assert await assistant.files() == {"README.md", "proj/README.md"}


def test_long_code_is_cut_between_its_lines(tmp_path):
    lines = [f"        total += rate_{number} * hours" for number in range(200)]
    (tmp_path / "a.py").write_text("\n".join(lines))
    (file,) = library.load(tmp_path)
    assert len(file.chunks) > 1
    assert [line for chunk in file.chunks for line in chunk.splitlines() if line] == lines


async def test_the_sample_has_code_to_search_and_to_trace():
    async with demo(tools="code") as assistant:
        assert "stockroom/shelves.py" in await assistant.files("shortfall")
        result = await assistant.call("code", symbol="needs_approval", relation="impact")
    assert [row["name"] for row in result["results"]] == ["place_order", "restock", "run_stocktake"]


async def test_imports_resolve_across_datasets(tmp_path):
    files = {"shop/__init__.py": "", "shop/cart.py": "def total(): ...", "tests/test_cart.py": "import shop.cart"}
    files["tests/test_cart.py"] += "\nshop.cart.total()"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    async with demo(tmp_path, tools="code") as assistant:
        (row,) = (await assistant.call("code", symbol="total", relation="callers"))["results"]
    assert row == {
        "dataset": "tests",
        "file": "test_cart.py",
        "name": "<module>",
        "line": 2,
        "text": "shop.cart.total()",
    }


def test_the_demo_excludes_the_same_files_as_sync(tmp_path):
    paths = ["a.md", "private.md", "draft.md", "node_modules/a.md", "$RECYCLE.BIN/a.md"]
    Site(None, tmp_path).write(
        dict.fromkeys(paths, "text") | {".gitignore": "private.md", ".ragflowignore": "draft.md"}
    )
    assert [file.name for file in library.load(tmp_path)] == ["a.md"]
