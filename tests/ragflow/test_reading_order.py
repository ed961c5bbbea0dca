"""A document is read once and in order, on every RAGFlow version and with every chunk method."""

import pytest

from tests.fake import FakeRagflow
from tests.harness import connect, notes


@pytest.fixture(params=["0.27.0", "1.0", "1.0 after an upgrade"])
async def server(request):
    backend = await FakeRagflow(request.param.split()[0]).start()
    backend.dataset = backend.account.add("Manuals")
    backend.upgraded = "upgrade" in request.param
    yield backend
    await backend.stop()


@pytest.fixture
async def version_1():
    backend = await FakeRagflow("1.0").start()
    yield backend
    await backend.stop()


def steps(first, end):
    return [f"step{number}" for number in range(first, end)]


def add_families(server, families, name="a.md", positions=None):
    document = server.dataset.add_families(name, families, positions)
    document.parsed_before_1_0 = server.upgraded
    return document


def in_families(count, size):
    return [steps(first, first + size) for first in range(0, count, size)]


def words(result):
    return [word for chunk in result["chunks"] for word in chunk["content"].split()]


async def read_all(assistant, name, **more):
    found, start = [], 1
    while start:
        result = await assistant.call("read", document_id=name, start=start, **more)
        assert not any(chunk.get("unordered") for chunk in result["chunks"])
        found, start = found + words(result), result.get("next_start")
    return found


@pytest.mark.parametrize("enabled_again", [False, True])
@pytest.mark.parametrize(("count", "size"), [(16, 4), (5, 1), (630, 7), (300, 150)])
@pytest.mark.parametrize("name", ["a.md", "a.pdf"])
async def test_a_document_with_parents_is_read_once_and_in_order(server, name, count, size, enabled_again):
    boxes = (lambda i: [[i // 3 + 1, 50, 500, i % 3 * 200, 700]]) if name == "a.pdf" else None
    document = add_families(server, in_families(count, size), name, boxes)
    if enabled_again:
        document.disable_and_enable()
    async with connect(server, tools="read") as assistant:
        assert await read_all(assistant, name, max_bytes=3000) == steps(0, count)


async def test_a_line_that_parents_share_is_read_under_each(backend):
    families = [["Warning", *lines] for lines in in_families(12, 3)]
    backend.account.add("Long").add_families("a.md", families)
    async with connect(backend, tools="read") as assistant:
        assert await read_all(assistant, "a.md") == [line for lines in families for line in lines]


async def test_a_disabled_child_is_left_out_and_its_siblings_keep_their_order(server):
    document = add_families(server, in_families(16, 8))
    next(chunk for chunk in document.chunks if chunk.content == "step3\n").available = False
    async with connect(server, tools="read") as assistant:
        assert await read_all(assistant, "a.md") == steps(0, 3) + steps(4, 16)


async def test_an_edited_child_leaves_the_others_in_order(backend):
    document = backend.account.add("Long").add_families("a.md", in_families(8, 8))
    document.chunks[-1].content = "corrected"
    async with connect(backend, tools="read") as assistant:
        assert await read_all(assistant, "a.md") == [*steps(0, 7), "corrected"]


@pytest.mark.parametrize("enabled_again", [False, True])
async def test_the_neighbors_of_a_parent_are_parents(server, enabled_again):
    document = add_families(server, [["Warning", *lines] for lines in in_families(240, 4)])
    if enabled_again:
        document.disable_and_enable()
    async with connect(server, tools="read") as assistant:
        for first in (4, 100, 232):
            (parent,) = (chunk for chunk in document.chunks if chunk.is_parent and f"step{first}\n" in chunk.content)
            result = await assistant.call("read", document_id="a.md", chunk_id=parent.id)
            assert [word for word in words(result) if word != "Warning"] == steps(first - 4, first + 8)
            assert notes(result) == ""


async def test_a_document_that_was_disabled_before_its_parse_is_not_read(ragflow):
    document = ragflow.account.add("Manuals").add("a.md", ["withdrawn"])
    document.enabled = False
    async with connect(ragflow, tools="read") as assistant:
        result = await assistant.call("read", document_id="a.md")
        assert "disabled" in await assistant.error("read", document_id="a.md", chunk_id=document.chunks[0].id)
    assert (result["chunks"], "disabled" in notes(result)) == ([], True)


async def test_a_disabled_document_shows_no_parent(server):
    document = add_families(server, in_families(8, 4))
    for chunk in document.chunks:
        chunk.available = False
    async with connect(server, tools="read") as assistant:
        assert (await assistant.call("read", document_id="a.md"))["chunks"] == []
        assert "disabled" in await assistant.error("read", document_id="a.md", chunk_id=document.chunks[0].id)


@pytest.mark.parametrize("positions", [None, lambda i: [], lambda i: [[1, 50, 500, 70, 90]]])
@pytest.mark.parametrize(
    ("enabled", "disabled"),
    [
        (["Tighten the nut by hand."], "Tighten the nut by hand. Use 90 Nm."),
        (["Clean the shaft.", "Tighten the nut."], "Clean the shaft. Tighten the nut. Use 90 Nm."),
        (["Torque: 9.0 Nm"], "Torque: 90 Nm"),
        (["Store at 20 C"], "Store at -20 C"),
        (["Store at", "20 C"], "Store at -20 C"),
    ],
)
async def test_a_disabled_chunk_with_different_text_is_not_a_parent(ragflow, enabled, disabled, positions):
    document = ragflow.account.add("Manuals").add("a.md", [*enabled, disabled], positions=positions)
    document.chunks[-1].available = False
    async with connect(ragflow, tools="read") as assistant:
        assert disabled not in await assistant.text("read", document_id="a.md")
        assert "disabled" in await assistant.error("read", document_id="a.md", chunk_id=document.chunks[-1].id)


@pytest.mark.parametrize(
    ("name", "positions"),
    [("a.docx", None), ("a.md", None), ("a.xlsx", lambda i: [[i // 400 + 1, i % 400 + 2, i % 400 + 2, 1, 6]])],
)
async def test_text_and_rows_have_neighbors_on_1_0(version_1, name, positions):
    document = version_1.account.add("Manuals").add(name, steps(0, 900), positions=positions)
    async with connect(version_1, tools="read") as assistant:
        for number in (1, 99, 777):
            found = await assistant.search(f"step{number}", neighbors=1)
            assert words(found) == steps(number - 1, number + 2)
            assert "order" not in notes(found)
        alone = await assistant.call("read", document_id=name, chunk_id=document.chunks[777].id, neighbors=0)
        assert alone["chunks"] == [{"id": document.chunks[777].id, "content": "step777"}]
        assert await read_all(assistant, name, max_bytes=30_000) == steps(0, 900)


async def test_text_that_repeats_earlier_chunks_is_not_a_parent_on_1_0(version_1):
    version_1.account.add("Manuals").add("a.md", ["Open.", "Close.", "Open. Close.", "Done."])
    async with connect(version_1, tools="read") as assistant:
        assert await read_all(assistant, "a.md") == ["Open.", "Close.", "Open.", "Close.", "Done."]


async def test_a_stale_id_on_1_0_is_reported_without_reading_the_document(version_1):
    dataset = version_1.account.add("Manuals")
    document = dataset.add("a.md", steps(0, 1200))
    async with connect(version_1, tools="read") as assistant:
        assert "search again" in await assistant.error("read", document_id="a.md", chunk_id="0" * 16)
        assert len(version_1.sent("/chunks")) <= 2
        await assistant.search("step1")
        dataset.documents.clear()
        assert "No document has the id" in await assistant.error("read", document_id=document.id)
