"""The rules by which a reference selects documents from a list."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from connector.errors import ArgumentError, Missing
from connector.models import MARKS_KEY, Document
from connector.ragflow import parse
from connector.scope.patterns import Pattern
from connector.scope.resolve import select_documents

SYNCED = {
    "README.md": "README.md",
    "Makefile": "Makefile.txt",
    "a.rst": "a.rst.txt",
    "notes.txt": "notes.txt",
    "requirements.dev.txt": "requirements.dev.txt",
    "guides/README.md": "guides/README.md",
    "guides/setup.md": "./guides/setup.md",
    "guides/deep/Pump.PDF": "guides/deep/Pump.PDF",
    "guides/🚀.md": "guides/_.md",
    "guides-old/setup.md": "guides-old/setup.md",
    "src/index.ts": "src/index.ts",
    "src/jobs/queue.ts": "src/jobs/queue.ts",
    "src/[id]/page.tsx": "src/[id]/page.tsx.txt",
    "scripts/guides": "scripts/guides.txt",
}
DOCUMENTS = [Document(f"id-{path}", name, "dataset", {}, synced_path=path) for path, name in SYNCED.items()]
GUIDES = ["guides/README.md", "guides/setup.md", "guides/deep/Pump.PDF", "guides/🚀.md"]


def uploaded(*names):
    return [Document(f"id-{name}", name, "dataset", {}) for name in names]


async def selected(*references, among=DOCUMENTS):
    return [document.path for document in await select_documents(references, among)]


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("src/lib.rs.txt", "src/lib.rs"),
        ("././a.tsx.txt", "a.tsx"),
        (".gitignore.txt", ".gitignore"),
        ("notes.txt", "notes.txt"),
        ("notes.v2.txt", "notes.v2.txt"),
        ("v1.x/notes.txt", "v1.x/notes.txt"),
        ("2024.01.txt", "2024.01.txt"),
        ("a/../b.md", "a/../b.md"),
    ],
)
def test_the_path_of_a_document_without_marks_follows_from_its_name(name, path):
    assert uploaded(name)[0].path == path


@pytest.mark.parametrize(
    ("marks", "path"),
    [('{"version":1,"path":"Makefile"}', "Makefile")]
    + [(damaged, "Makefile.txt") for damaged in ('{"path":', '{"path":7}', "[]", "[" * 5000, 7, None)],
    ids=lambda value: str(value)[:30],
)
def test_marks_give_the_path_unless_they_are_damaged(marks, path):
    document = parse.document({"id": "1", "name": "Makefile.txt", "meta_fields": {MARKS_KEY: marks}}, "dataset")
    assert (document.path, document.metadata) == (path, {})


@pytest.mark.parametrize(
    ("reference", "paths"),
    [
        *[(reference, ["a.rst"]) for reference in ("a.rst", "a.rst.txt", "./a.rst", ".\\a.rst.txt", "/A.RST")],
        ("Makefile", ["Makefile"]),
        ("README.md", ["README.md"]),
        ("guides/setup.md", ["guides/setup.md"]),
        ("guides/🚀.md", ["guides/🚀.md"]),
        ("src\\jobs\\queue.ts", ["src/jobs/queue.ts"]),
        ("queue.ts", ["src/jobs/queue.ts"]),
        ("page.tsx", ["src/[id]/page.tsx"]),
        *[(folder, GUIDES) for folder in ("guides/", "guides", "./guides/", "Guides\\", "guides/**", "g*s/")],
        ("guides/deep", ["guides/deep/Pump.PDF"]),
        ("src/[id]/", ["src/[id]/page.tsx"]),
        ("./", list(SYNCED)),
        ("*.pdf", ["guides/deep/Pump.PDF"]),
        ("*.rst", ["a.rst"]),
        ("*.txt", ["notes.txt", "requirements.dev.txt"]),
        ("./*.md", ["README.md"]),
        ("src/*.ts", ["src/index.ts"]),
        ("src\\**\\*.ts", ["src/index.ts", "src/jobs/queue.ts"]),
        ("src/[id]/*.tsx", ["src/[id]/page.tsx"]),
        ("**/deep/", ["guides/deep/Pump.PDF"]),
        ("[ab].rs?", ["a.rst"]),
        ("*.rst, guides-old/", ["a.rst", "guides-old/setup.md"]),
        ("[queue.ts, Makefile]", ["src/jobs/queue.ts", "Makefile"]),
    ],
)
async def test_a_reference_selects(reference, paths):
    assert await selected(reference) == paths


async def test_a_document_is_selected_once():
    assert await selected("src/*.ts", "index.ts", "id-src/index.ts") == ["src/index.ts"]


@pytest.mark.parametrize("name", ["a[1].pdf", "*.pdf", "guides", "guides/", "b\\c.pdf", "c.pdf"])
async def test_an_exact_name_wins(name):
    assert await selected(name, among=uploaded("a1.pdf", "guides/a.pdf", "b/c.pdf", name)) == [name]


async def test_without_marks_a_name_with_txt_matches_in_both_forms():
    among = uploaded("build/Makefile.txt", "john.smith.txt", "docs.txt", "docs/a.md")
    assert await selected("Makefile", among=among) == await selected("build/Makefile", among=among) != []
    assert len(await selected("*.txt", among=among)) == 3
    assert await selected("docs", among=among) == ["docs/a.md"]


async def test_the_letter_case_decides_between_two_paths():
    assert await selected("a.rst", among=uploaded("A.rst.txt", "a.rst.txt")) == ["a.rst"]


async def test_an_ambiguous_file_name_lists_the_paths():
    with pytest.raises(ArgumentError, match=r"Use a path: “guides-old/setup.md”, “guides/setup.md”\."):
        await selected("setup.md")


@pytest.mark.parametrize(
    ("reference", "advice"),
    [
        ("guide/", "No document is in the folder “guide/”. Nearest folders: “guides/”"),
        ("jobs/", "Nearest folders: “src/jobs/”"),
        ("gudes", "Nearest folders: “guides/”"),
        ("zzzz/", "The folders are: “guides-old/”, “guides/”, “scripts/”, “src/”"),
        ("../", "No document is in the folder"),
        ("*.docx", "No document matches the pattern “*.docx”."),
        ("scr/**/*.ts", "“src/”"),
        ("guides/*.pdf", "**/ includes subfolders"),
        ("*.{ts,tsx}", "give each pattern separately"),
        ("./queue.ts", "“src/jobs/queue.ts”"),
        ("notes", "“notes.txt”"),
        ("a.rst, nothing.md", "No document has the name or id"),
    ],
)
async def test_a_reference_that_matches_nothing_is_an_error(reference, advice):
    with pytest.raises(Missing) as raised:
        await selected("a.rst", reference)
    assert advice in str(raised.value)


@pytest.mark.parametrize("pattern", ["*a" * 200 + "b", "*?" * 100 + "b", "**/a/" * 90 + "b", "[" * 500, "[z-a]*"])
async def test_a_pathological_pattern_ends(pattern):
    with pytest.raises(Missing):
        await selected(pattern, among=uploaded("a" * 255, "a/" * 127 + "a"))


@given(
    st.lists(st.sampled_from(["a", "b", "*", "**", "a*", "?b", "[ab]"]), max_size=4),
    st.sampled_from(["*.md", "a.md", "?.md"]),
    st.lists(st.sampled_from(["a", "b", "ab"]), max_size=4),
    st.sampled_from(["a.md", "ab.md", "a.py"]),
)
def test_a_pattern_for_files_matches_as_in_gitignore(folder_patterns, file_pattern, folders, file):
    pattern, path = "/".join([*folder_patterns, file_pattern]), "/".join([*folders, file])
    assert Pattern(pattern).matches(path) == GitIgnoreSpec.from_lines([pattern]).match_file(path)
