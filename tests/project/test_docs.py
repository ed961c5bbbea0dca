"""The links in the docs resolve, and the Python example runs."""

import re
import sys

import pytest
from markdown_it import MarkdownIt

from tests.harness import ROOT, run, variables

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code_block(page, language):
    return next(token.content for token in tokens(ROOT / page) if token.info == language)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    links = [child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")]
    for link in (link for link in links if ":" not in link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


async def test_the_python_example_lists_the_datasets(backend):
    command = [sys.executable, "-c", code_block("docs/python.md", "python")]
    assert await run(command=command, env=variables(backend)) == (0, "Manuals 2\n", "")
