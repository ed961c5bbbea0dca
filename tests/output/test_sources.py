"""The source fields of a hit: its pages, picture and URL."""

import pytest
from markdown_it import MarkdownIt

from tests.harness import connect

WEB = "https://rag.example/team"


async def only_hit(backend, question="gasket", **settings):
    async with connect(backend, **settings) as assistant:
        (hit,) = (await assistant.search(question))["chunks"]
    return hit


async def test_a_plain_hit_has_no_url_page_range_or_picture(backend):
    backend.account.add("Parts").add("a.pdf", ["gasket"], positions=lambda _: [[2, 0, 9, 0, 9]])
    assert not {"url", "pages", "has_picture"} & set(await only_hit(backend))


async def test_a_hit_over_two_pages_with_a_picture(backend):
    boxes = [[2, 0, 9, 700, 709], [3, 0, 9, 0, 9]]
    backend.account.add("Parts").add("a.pdf", ["gasket"], positions=lambda _: boxes).chunks[0].image_id = "kb-figure"
    hit = await only_hit(backend)
    assert (hit["page"], hit["pages"], hit["has_picture"]) == (2, "2-3", True)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("Plan.PDF", "/document/{0.id}?ext=pdf&prefix=document"),
        ("src/pump.py", "/chunk/parsed/chunks?id={0.dataset.id}&doc_id={0.id}"),
    ],
)
async def test_the_url_opens_the_viewer_or_else_the_chunks(backend, name, path):
    document = backend.account.add("Parts").add(name, ["gasket"])
    assert (await only_hit(backend, web_url=f"{WEB}/"))["url"] == WEB + path.format(document)


@pytest.mark.parametrize(
    ("stored", "url"),
    [
        ("https://wiki.example/a%20b?c=1&d#e", "https://wiki.example/a%20b?c=1&d#e"),
        ([" http://[::1]:8080/水 泵 "], "http://[::1]:8080/%E6%B0%B4%20%E6%B3%B5"),
        ('https://wiki.example/a) ![x](y) <b> "', "https://wiki.example/a%29%20!%5Bx%5D%28y%29%20%3Cb%3E%20%22"),
    ],
)
@pytest.mark.parametrize("web_url", ["", WEB])
async def test_a_documents_own_url_wins_and_is_escaped(backend, stored, url, web_url):
    backend.account.add("Parts").add("a.md", ["gasket"], {"url": stored})
    assert (await only_hit(backend, web_url=web_url))["url"] == url


@pytest.mark.parametrize(
    "stored",
    ["javascript:alert(1)", "file:///a", "//a.example", "https://", "https://a@b.example", "https://a/\n## Notes", 7],
)
async def test_only_a_web_address_is_a_url(backend, stored):
    backend.account.add("Parts").add("a.md", ["gasket"], {"url": stored})
    assert "url" not in await only_hit(backend)
    assert (await only_hit(backend, web_url=WEB))["url"].startswith(WEB)


async def test_a_huge_url_takes_no_room_from_the_text(backend):
    backend.account.add("Parts").add("a.md", ["gasket"], {"url": "https://wiki.example/" + "a" * 9000})
    hit = await only_hit(backend)
    assert (hit["content"], hit.get("url")) == ("gasket", None)


@pytest.mark.parametrize("format", ["markdown", "compact"])
async def test_text_formats_have_one_link_whatever_the_url_contains(backend, format):
    backend.account.add("Parts").add("a.md", ["gasket"], {"url": "https://wiki.example/a_b>[x](//evil.example)"})
    async with connect(backend) as assistant:
        html = MarkdownIt().render(await assistant.text(question="gasket", format=format))
    assert html.count("href") == 1
    assert 'href="https://wiki.example/a_b%3E%5Bx%5D%28//evil.example%29"' in html


@pytest.mark.parametrize("format", ["markdown", "compact"])
@pytest.mark.parametrize("stored", ["https://wiki.example/seal", "file:///wiki.example/seal"])
async def test_text_formats_show_a_documents_address_once(backend, format, stored):
    backend.account.add("Parts").add("a.md", ["gasket"], {"url": stored, "year": 2024})
    async with connect(backend, web_url=WEB) as assistant:
        text = await assistant.text(question="gasket", format=format)
    assert text.count(stored) == 1
    assert '{"year":2024}' in text or stored.startswith("file")


async def test_json_keeps_the_url_in_both_released_fields(backend):
    backend.account.add("Parts").add("a.md", ["gasket"], {"url": "https://wiki.example/seal"})
    hit = await only_hit(backend)
    assert hit["url"] == hit["metadata"]["url"] == "https://wiki.example/seal"


async def test_reading_a_hit_gives_the_same_url_as_the_search(backend):
    backend.account.add("Parts").add("a.md", ["gasket"], {"url": "https://wiki.example/seal"})
    async with connect(backend, tools="read") as assistant:
        (hit,) = (await assistant.search("gasket"))["chunks"]
        assert (await assistant.call("read", document_id=hit["document_id"])).get("url") == hit["url"]
        assert (await assistant.search("*", document_ids=hit["document_id"])).get("url") == hit["url"]
