"""Searches that wait for a slow or hung RAGFlow."""

import re

from tests.fake import faults
from tests.harness import connect
from tests.scope.test_filters import where


async def test_twenty_thousand_documents_are_listed_concurrently_and_once(backend):
    dataset = backend.account.add("Large")
    for number in range(20_000):
        dataset.add(f"{number}.md", [f"turbine {number}"] * (number in (0, 19_998, 19_999)), {"number": number})
    backend.latency = 0.075  # Sequential requests would take 15 seconds.
    async with connect(backend, timeout=12) as assistant:
        assert await assistant.files("turbine", metadata_condition=where(("number", ">", 0))) == {
            "19998.md",
            "19999.md",
        }
        backend.requests.clear()
        assert await assistant.files("turbine", metadata_condition=where(("number", "=", 0))) == {"0.md"}
    assert [seen.path for seen in backend.requests] == ["/api/v1/datasets", "/api/v1/retrieval"]


async def test_a_default_reranker_that_hangs_is_named_in_the_error(backend):
    backend.faults.append(faults.on("/retrieval", faults.hang, when=lambda seen: "rerank_id" in seen.body))
    async with connect(backend, rerank_id="msmarco-rerank", timeout=1) as assistant:
        error = await assistant.error(question="pump")
        assert await assistant.ids(rerank_id=re.search(r'rerank_id="(\w+)"', error)[1])
    assert "msmarco-rerank" in error
    assert "RAGFLOW_RERANK_ID" in error
