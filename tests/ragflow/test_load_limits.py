"""No caller stalls another, and none takes unbounded memory."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from connector.call import Call
from connector.errors import TimedOut
from connector.ragflow import Connector, Ragflow, list_cache, paging, pool
from connector.ragflow.session import Request
from connector.retrieval import pipeline
from connector.retrieval.arguments import SearchArguments
from connector.settings import Settings
from tests.fake import KEY, faults
from tests.harness import connect, notes, until

QUESTIONS = {"question": "hung 0", "extra_questions": [f"hung {number}" for number in range(1, 5)]}
TAGGED = {"name": "tag", "comparison_operator": "not empty"}


@asynccontextmanager
async def in_flight(backend, route, calls, requests=8):
    """Start calls that do not end, and wait until RAGFlow has received this many requests."""
    tasks = [asyncio.create_task(call) for call in calls]
    await until(lambda: len(backend.sent(route)) >= requests)
    await asyncio.sleep(0.1)
    yield
    assert not any(task.done() for task in tasks)
    for task in tasks:
        task.cancel()


async def test_slow_answers_leave_room_for_searches(backend):
    backend.account.add_chat("Helper", backend.account.datasets)
    backend.faults.append(faults.on("/completions", faults.hang))
    async with connect(backend, tools="answer") as assistant:
        answers = [assistant.text("answer", question="pump") for _ in range(12)]
        async with in_flight(backend, "/completions", answers):
            assert len(await assistant.ids()) == 6


async def search_forever(assistant):
    while True:
        await assistant.search()


async def test_chat_requests_are_served_under_a_steady_load_of_searches(backend):
    backend.account.add_chat("Helper", backend.account.datasets)
    backend.latency = 0.2
    async with (
        connect(backend, tools="answer", timeout=10) as assistant,
        in_flight(backend, "/retrieval", [search_forever(assistant) for _ in range(16)], requests=17),
    ):
        assert await assistant.text("answer", question="pump")
        assert await assistant.ids(keyword=True)


async def test_one_keys_backlog_does_not_delay_another_key(backend):
    backend.accounts["ragflow-other"] = backend.account
    backend.latency = 0.05
    connector = Connector(Settings(base_url=backend.url))

    async def search(key, question):
        await pipeline.search(Call(Ragflow(connector, key), connector.settings), SearchArguments(question=question))

    try:
        await asyncio.gather(search(KEY, "pump"), search("ragflow-other", "pump"))  # This caches both dataset lists.
        backend.requests.clear()
        await asyncio.gather(*(search(KEY, "pump") for _ in range(80)), search("ragflow-other", "valve"))
    finally:
        await connector.close()
    assert [seen.body["question"] for seen in backend.sent("/retrieval")].index("valve") < 16


async def test_a_model_that_hangs_for_several_keys_leaves_a_connection_for_other_requests(backend):
    backend.accounts["ragflow-other"] = backend.account
    backend.faults.append(faults.on("/slow", faults.hang))
    connector = Connector(Settings(base_url=backend.url))
    slow = Request("/slow", retry=True, search_models=("hung@Local", ""))
    calls = [Ragflow(connector, key).send(slow) for key in backend.accounts for _ in range(10)]
    try:
        async with in_flight(backend, "/slow", calls):
            assert len(backend.sent("/slow")) == 9
            assert await Ragflow(connector, KEY).datasets()
    finally:
        await connector.close()


async def test_a_request_that_never_gets_a_connection_does_not_blame_ragflow(backend):
    backend.faults.append(faults.on("/slow", faults.hang))
    connector = Connector(Settings(base_url=backend.url, max_connections=1))
    hung = asyncio.create_task(Ragflow(connector, KEY).send(Request.get("/slow")))
    try:
        await until(lambda: backend.sent("/slow"))
        with pytest.raises(TimedOut, match="RAGFLOW_MAX_CONNECTIONS"):
            await connector.session.send(Request.get("/other"), KEY, deadline=time.monotonic() + 0.05)
    finally:
        hung.cancel()
        await connector.close()
    assert backend.sent("/other") == []


@pytest.mark.parametrize("datasets", [1, 3])
async def test_many_searches_on_a_hung_model_leave_room_for_another_model(backend, datasets):
    healthy = backend.account.datasets[0].id
    for number in range(datasets):
        backend.account.add(f"Hung {number}", model="hung@Local").add("a.md", ["pump"])
    backend.faults.append(
        faults.on("/retrieval", faults.hang, when=lambda seen: healthy not in seen.body["dataset_ids"])
    )
    async with connect(backend) as assistant:
        searches = [assistant.search(dataset_ids=f"Hung {number % datasets}") for number in range(30)]
        async with in_flight(backend, "/retrieval", searches):
            assert len(await assistant.ids(dataset_ids="Manuals")) == 6


async def test_many_searches_on_a_hung_reranker_leave_room_for_one_without_it(backend):
    backend.faults.append(faults.on("/retrieval", faults.hang, when=lambda seen: "rerank_id" in seen.body))
    async with (
        connect(backend, rerank_id="msmarco-rerank@Local") as assistant,
        in_flight(backend, "/retrieval", [assistant.search() for _ in range(30)]),
    ):
        assert len(await assistant.ids(rerank_id="none")) == 6


async def test_cancelled_calls_release_their_connections(backend):
    backend.faults.append(faults.on("/retrieval", faults.hang, when=lambda seen: "hung" in seen.body["question"]))
    async with connect(backend) as assistant:
        for _ in range(3):
            backend.requests.clear()
            async with in_flight(backend, "/retrieval", [assistant.search(**QUESTIONS) for _ in range(4)]):
                pass
            await until(lambda: all(seen.cancelled for seen in backend.sent("/retrieval")))
        assert len(await assistant.ids()) == 6


def add_heavy(backend, name):
    """Add a dataset whose list of documents takes about 1 MB."""
    dataset = backend.account.add(name)
    for number in range(100):
        dataset.add(f"{number}.md", [] if number else ["pump"], {"tag": f"{number} " * 3300})


async def test_cached_lists_are_bounded_in_bytes(backend, monkeypatch):
    monkeypatch.setattr(pool, "_DOCUMENT_CACHE_BYTES", 2_500_000)
    for name in "ABC":
        add_heavy(backend, name)
    async with connect(backend) as assistant:
        listed = []
        for name in "ABACAB":
            backend.requests.clear()
            await assistant.search(dataset_ids=name, metadata_condition=TAGGED)
            listed.append(len(backend.sent("/documents")))
    assert listed == [1, 1, 0, 1, 0, 1]


@pytest.mark.parametrize(("module", "limit"), [(paging, 500_000), (list_cache, 1_500_000)])
async def test_lists_past_a_calls_memory_are_refused(backend, monkeypatch, module, limit):
    monkeypatch.setattr(module, "MAX_LIST_BYTES", limit)
    for name in "AB":
        add_heavy(backend, name)
    async with connect(backend) as assistant:
        assert "MiB" in await assistant.error(question="pump", metadata_condition=TAGGED)
        assert notes(await assistant.search(dataset_ids="Manuals")) == ""
