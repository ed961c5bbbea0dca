"""The embedded backend."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from connector.demo import backend
from tests.fake import KEY
from tests.harness import connect, run

NOTE = "---\nyear: 2024\ntags:\n  - pump\n  - café\n---\n"
NOTE += "# Seals\n\nThe café's seal lasts a year.\n\n# Bolts\nTighten them.\n"


@asynccontextmanager
async def demo(folder=None, **more):
    async with backend.serve(folder, KEY) as url, connect(SimpleNamespace(url=url), **more) as assistant:
        yield assistant


@pytest.mark.parametrize(
    "argv",
    [["search", "shaft seals", "--demo"], ["--demo", "search", "shaft seals"], ["search", "--demo", "shaft seals"]],
)
async def test_one_command_searches_the_sample(argv):
    status, out, _ = await run(*argv, env={"http_proxy": "http://127.0.0.1:1", "no_proxy": ""})
    assert status == 0
    assert out.startswith("1. tern-pump.md (Manuals, 1.00)")
    assert "keyword search over local files, not RAGFlow" in out


async def test_chinese_filters_and_query_syntax():
    async with demo() as assistant:
        assert await assistant.files("轴封多久更换") == {"燕鸥水泵.md"}
        assert await assistant.files("泵") == {"燕鸥水泵.md"}
        older = {"name": "year", "comparison_operator": "<", "value": 2024}
        assert await assistant.files("replace", metadata_condition=older) == {"plover-valve.md"}
        assert await assistant.files('positioner" OR NEAR(* -col:') == {"plover-valve.md"}
        assert await assistant.files("?!") == set()


async def test_the_backend_wants_its_key():
    async with demo(api_key="another-key") as assistant:
        assert "rejected" in await assistant.error(question="pump")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_files_as_editors_save_them(tmp_path, encoding, newline):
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


async def test_a_folder_without_documents_is_named(tmp_path):
    for folder, problem in ((tmp_path, "holds no .md"), (tmp_path / "gone", "is not a folder")):
        status, _, err = await run("--demo", str(folder))
        assert status == 2
        assert problem in err


async def test_front_matter_with_links_and_folded_text(tmp_path):
    links = "  - https://a.example/x\n" * 60
    (tmp_path / "a.md").write_text(f"---\nlinks:\n{links}about: >\n  Folded.\n---\nPump.")
    async with demo(tmp_path) as assistant:
        assert (await assistant.search())["chunks"][0]["content"] == "Pump."
