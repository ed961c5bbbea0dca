import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fake import VERSIONS, FakeRagflow, faults
from tests.harness import connect, notes

ROOMY = {"max_bytes": 100_000}


def fill(backend, *sizes):
    for number, size in enumerate(sizes):
        dataset = backend.account.add(f"Set {number}", model=f"model{number}@Local")
        dataset.add("log.txt", [f"pump check {index} of set{number}" for index in range(size)])


async def test_six_pages_hold_sixty_distinct_hits(ragflow):
    fill(ragflow, 260)
    async with connect(ragflow) as assistant:
        ids = [id for page in range(1, 7) for id in await assistant.ids(page=page)]
        assert len(set(ids)) == 60
        assert await assistant.ids(page=14, page_size=1) == [ids[13]]
    assert {seen.body["page"] for seen in ragflow.sent("/retrieval")} == {1}


async def test_pages_of_100_go_as_far_as_the_server_ranks(ragflow):
    fill(ragflow, 1200)
    ids, page, more = [], 0, True
    async with connect(ragflow) as assistant:
        while more:
            page += 1
            result = await assistant.search(page=page, page_size=100, **ROOMY)
            ids += [chunk["id"] for chunk in result["chunks"]]
            more = result["pagination"]["has_more"]
    # On 0.27.0, the wide window ranks other candidates than the first window does.
    assert len(set(ids)) == len(ids) in {"0.21.1": [63], "0.27.0": range(100, 127), "1.0": [1000]}[ragflow.version]
    assert "ranks no further" in notes(result)


async def test_page_11_of_900_matches_on_a_server_that_ranks_as_many_as_it_is_asked():
    backend = await FakeRagflow("1.0").start()
    fill(backend, 900)
    try:
        async with connect(backend) as assistant:
            eleventh, last = await assistant.search(page=11), await assistant.search(page=90)
    finally:
        await backend.stop()
    assert (len(eleventh["chunks"]), eleventh["pagination"]["has_more"]) == (10, True)
    assert (len(last["chunks"]), last["pagination"]["has_more"], notes(last)) == (10, False, "")


async def test_a_server_that_refuses_the_wide_window_is_asked_for_less(backend):
    backend.account.datasets.clear()
    fill(backend, 260)
    refusal = faults.reply({"code": 102, "message": "page * page_size exceeds the window"})
    backend.faults.append(faults.on("/retrieval", refusal, when=lambda seen: seen.body["page_size"] > 64))
    async with connect(backend) as assistant:
        assert len(await assistant.ids(page=6)) == 10
        assert len(await assistant.ids(page=7)) >= 3


@pytest.mark.parametrize("act", [faults.reply(status=500), faults.reply({"code": 100, "message": "HTTP 500 upstream"})])
async def test_a_later_page_that_fails_is_an_error_and_not_the_end(backend, act):
    fill(backend, 260)
    backend.faults.append(faults.on("/retrieval", act, when=lambda seen: seen.body["page_size"] > 63))
    async with connect(backend) as assistant:
        assert "HTTP 500" in await assistant.error(question="pump", page=8)


async def test_a_page_past_the_end_says_so(backend):
    async with connect(backend) as assistant:
        result = await assistant.search(page=3, page_size=5)
    assert result["pagination"] == {"page": 3, "page_size": 5, "total_chunks": 6, "total_pages": 2, "has_more": False}
    assert "past the end: there are 6 hits" in notes(result)


@settings(max_examples=25)
@given(
    version=st.sampled_from(VERSIONS),
    sizes=st.lists(st.sampled_from([1, 9, 62, 63, 64, 100, 130]), min_size=1, max_size=3),
    page_sizes=st.lists(st.integers(5, 100), min_size=2, max_size=2, unique=True),
    extra=st.sampled_from([[], ["check 7"]]),
)
def test_every_page_size_gives_one_order_without_repeats(version, sizes, page_sizes, extra):
    async def walk(backend, page_size):
        ids, page, more = [], 0, True
        while more:
            page += 1
            async with connect(backend) as assistant:  # A new server for each page, as in Docker's Toolkit.
                result = await assistant.search(page=page, page_size=page_size, extra_questions=extra, **ROOMY)
            assert result["chunks"]
            ids += [chunk["id"] for chunk in result["chunks"]]
            more = result["pagination"]["has_more"]
        assert result["pagination"]["total_chunks"] == len(ids)
        return ids

    async def both():
        backend = await FakeRagflow(version).start()
        fill(backend, *sizes)
        try:
            return [await walk(backend, page_size) for page_size in page_sizes]
        finally:
            await backend.stop()

    one, other = asyncio.run(both())
    assert one == other
    assert len(set(one)) == len(one) >= sum(min(size, 63) for size in sizes)


async def test_a_threshold_that_cuts_the_first_window_does_not_end_the_paging(ragflow):
    fill(ragflow, 300)
    async with connect(ragflow) as assistant:
        assert len(await assistant.ids(page=5, similarity_threshold=0.76, vector_similarity_weight=1)) == 10


async def test_a_hung_model_leaves_time_for_the_later_pages_of_the_others(backend):
    fill(backend, 260, 1)
    hung = backend.account.datasets[-1].id
    backend.faults.append(faults.on("/retrieval", faults.hang, when=lambda seen: hung in seen.body["dataset_ids"]))
    async with connect(backend, timeout=3) as assistant:
        result = await assistant.search(page=8)
    assert len(result["chunks"]) == 10
    assert "hits from “Set 1” are missing" in notes(result)
