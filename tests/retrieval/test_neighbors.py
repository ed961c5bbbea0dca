import pytest

from tests.fake import faults
from tests.fake.account import Chunk
from tests.harness import connect, notes


def steps(count):
    return [f"step{number}" for number in range(count)]


async def contents(assistant, question, **arguments):
    return [hit["content"].split() for hit in (await assistant.search(question, **arguments))["chunks"]]


async def test_neighbors_cross_a_page_of_the_list_and_skip_disabled_chunks(ragflow):
    document = ragflow.account.add("Manuals").add("log.txt", steps(260))
    document.chunks[100].available = False
    async with connect(ragflow) as assistant:
        assert await contents(assistant, "step99", neighbors=2) == [
            ["step97", "step98", "step99", "step101", "step102"]
        ]
        assert await contents(assistant, "step101", neighbors=1) == [["step99", "step101", "step102"]]
        assert await contents(assistant, "step0", neighbors=1) == [["step0", "step1"]]
        assert await contents(assistant, "step259", neighbors=1) == [["step258", "step259"]]


@pytest.mark.parametrize(
    ("name", "position", "max_requests"),
    [
        ("log.txt", lambda i: [i + 1, *[i] * 4], 2),
        ("skipping.txt", lambda i: [3 * i + 1, *[3 * i] * 4], 5),
        ("even.pdf", lambda i: [i // 7 + 1, 50, 500, i % 7 * 100, 800], 4),
        ("uneven.pdf", lambda i: [int(i**0.5) + 1, 50, 500, i - int(i**0.5) ** 2, 800], 8),
    ],
)
async def test_a_long_document_takes_a_few_requests(backend, name, position, max_requests):
    backend.account.add("Long").add(name, steps(5000), positions=lambda i: [position(i)])
    async with connect(backend) as assistant:
        for number in (1, 1299, 3333, 4998):
            backend.requests.clear()
            assert await contents(assistant, f"step{number}", neighbors=1) == [steps(number + 2)[-3:]]
            assert len(backend.sent("/chunks")) <= max_requests


async def test_hits_with_overlapping_neighbors_are_joined(backend):
    backend.account.add("Long").add("log.txt", steps(30))
    async with connect(backend) as assistant:
        result = await assistant.search("step5", extra_questions=["step9", "step20", "step7"], neighbors=1)
    first, second, third, fourth = result["chunks"]
    assert first["content"].split() == steps(11)[4:]
    assert third["content"].split() == steps(22)[19:]
    assert [(hit["content"], hit["joined_to"]) for hit in (second, fourth)] == [("", first["id"])] * 2
    assert len(backend.sent("/chunks")) == 1


async def test_text_that_two_chunks_share_appears_once(backend):
    shared = "and this sentence is repeated at the start of the next chunk."
    backend.account.add("Long").add("log.txt", [f"First {shared}", f"{shared} Then the turbine."])
    async with connect(backend) as assistant:
        hit = (await assistant.search("turbine", neighbors=1))["chunks"][0]
    assert hit["content"] == f"First {shared} Then the turbine."


async def test_the_neighbors_of_a_parent_are_parents(backend):
    document = backend.account.add("Long").add("a.md", steps(6), positions=lambda i: [[i // 2 + 1, *[i // 2] * 4]])
    parents = [Chunk(document, f"step{2 * i} step{2 * i + 1}", [[i + 1, *[i] * 4]], available=False) for i in range(3)]
    for index, parent in enumerate(parents):
        document.chunks.insert(3 * index + 1, parent)
    async with connect(backend, tools="read") as assistant:
        assert "order of neighbors is uncertain" in notes(await assistant.search("step2", neighbors=1))
        backend.rank = lambda body, chunks: ([(parents[1], 0.5), (parents[0], 0.4)], 4)
        result = await assistant.search(neighbors=1)
        read = await assistant.call("read", document_id=document.id, chunk_id=parents[0].id)
    assert [hit["content"].split() for hit in result["chunks"]] == [steps(6), []]
    assert "notes" not in result
    assert [chunk["content"] for chunk in read["chunks"]] == ["step0 step1", "step2 step3"]


async def test_a_hit_with_neighbors_reports_its_pages_and_a_skipped_chunk(backend):
    document = backend.account.add("Long").add("a.pdf", steps(5), positions=lambda i: [[i + 1, 50, 500, 70, 90]])
    document.chunks[1].available = False
    async with connect(backend) as assistant:
        result = await assistant.search("step2", neighbors=1)
    assert (result["chunks"][0]["page"], result["chunks"][0]["pages"]) == (3, "1-4")
    assert "A disabled chunk" in notes(result)


async def test_an_unknown_order_is_reported_and_not_guessed(ragflow):
    dataset = ragflow.account.add("Manuals")
    dataset.add("plain.pdf", steps(5), positions=lambda i: [])
    dataset.add("mixed.md", ["intro", "table"], positions=lambda i: [[1, 0, 0, 0, 0]][i:])
    async with connect(ragflow) as assistant:
        result = await assistant.search("step2", extra_questions="intro", neighbors=2)
    assert [hit["content"] for hit in result["chunks"]] == ["step2", "intro"]
    assert notes(result) == "For hits in “plain.pdf”: Chunk order is unknown, so neighbors are left out."


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (faults.reply(status=500), "HTTP 500"),
        (faults.reply({"code": 0, "data": {"chunks": [], "total": 0, "doc": {"chunk_count": 5}}}), "teammate"),
    ],
)
async def test_a_failed_chunk_list_does_not_fail_the_search(backend, reply, expected):
    backend.faults.append(faults.on("/chunks", reply))
    async with connect(backend) as assistant:
        result = await assistant.search(neighbors=1)
    assert len(result["chunks"]) == 6
    assert expected in notes(result)
    assert len(backend.sent("/chunks")) == 2


async def test_chunks_of_repeated_cells_are_compared_only_near_their_ends(backend):
    cells = "<td>0</td>" * 3000
    backend.account.add("Long").add("log.txt", [f"{cells} first", f"{cells} turbine", f"turbine{cells}", f"{cells}!"])
    async with connect(backend) as assistant:
        hit = (await assistant.search("first", neighbors=3, max_bytes=200_000))["chunks"][0]
    assert hit["content"] == f"{cells} first\n{cells} turbine\nturbine{cells}{cells[8000:]}!"
