"""Complete results, as a client receives them. After an intended change, run pytest with --inline-snapshot=fix."""

import pytest
from inline_snapshot import snapshot

from tests.harness import connect


@pytest.fixture
async def server(backend):
    backend.account.datasets.clear()
    dataset = backend.account.add("Manuals")
    texts = ["Stop the pump.", "Replace the seal every 6,000 hours.", "Start the pump."]
    manual = dataset.add("pump.pdf", texts, {"year": 2024}, positions=lambda i: [[i + 6, 50, 500, 70, 90]])
    backend.account.add_chat("Helper", [dataset], answer="Every 6,000 hours [ID:0].", references=manual.chunks[1:2])
    return connect(backend, tools="all")


async def test_a_search(server):
    async with server as assistant:
        assert await assistant.search("seal") == snapshot(
            {
                "chunks": [
                    {
                        "id": "81d0ab7bccd43184",
                        "content": "Replace the seal every 6,000 hours.",
                        "similarity": 0.8,
                        "document_keyword": "pump.pdf",
                        "page": 7,
                        "document_id": "156d5748d22b804aa1af0d7583a31e21",
                        "dataset_name": "Manuals",
                        "dataset_id": "148855182a11ea458fb318d34a8b5337",
                        "metadata": {"year": 2024},
                    }
                ],
                "pagination": {"page": 1, "page_size": 10, "total_chunks": 1, "total_pages": 1, "has_more": False},
                "query_info": {
                    "question": "seal",
                    "similarity_threshold": 0.2,
                    "vector_weight": 0.3,
                    "keyword_search": False,
                    "dataset_count": 1,
                },
            }
        )


async def test_a_search_in_markdown(server):
    async with server as assistant:
        assert await assistant.text(question="seal", format="markdown", neighbors=1) == snapshot("""\
## 1. “pump.pdf”, page 7, text from pages 6-8, relevance 80%
id 81d0ab7bccd43184, document_id 156d5748d22b804aa1af0d7583a31e21, dataset_id 148855182a11ea458fb318d34a8b5337 (Manuals), metadata {"year":2024}

    Stop the pump.
    Replace the seal every 6,000 hours.
    Start the pump.\
""")


async def test_a_search_that_finds_nothing(server):
    async with server as assistant:
        assert await assistant.search("fresco") == snapshot(
            {
                "chunks": [],
                "pagination": {"page": 1, "page_size": 10, "total_chunks": 0, "total_pages": 0, "has_more": False},
                "query_info": {
                    "question": "fresco",
                    "similarity_threshold": 0.2,
                    "vector_weight": 0.3,
                    "keyword_search": False,
                    "dataset_count": 1,
                },
                "notes": [
                    'No hits in “Manuals” (3 chunks). Try words that the documents would use, in their language, or a similarity_threshold under 0.2. question="*" lists what is available. ragflow_list_documents shows what is parsed.'
                ],
            }
        )


async def test_reading(server):
    async with server as assistant:
        assert await assistant.call("read", document_id="pump.pdf", start=2) == snapshot(
            {
                "document_keyword": "pump.pdf",
                "document_id": "156d5748d22b804aa1af0d7583a31e21",
                "dataset_name": "Manuals",
                "dataset_id": "148855182a11ea458fb318d34a8b5337",
                "chunks": [
                    {"id": "81d0ab7bccd43184", "content": "Replace the seal every 6,000 hours.", "page": 7},
                    {"id": "b63d5836facff613", "content": "Start the pump.", "page": 8},
                ],
                "notes": ["End of the document."],
            }
        )


async def test_a_list(server):
    async with server as assistant:
        assert await assistant.call("list_documents", dataset_id="Manuals") == snapshot(
            {
                "documents": [
                    {
                        "name": "pump.pdf",
                        "id": "156d5748d22b804aa1af0d7583a31e21",
                        "dataset_name": "Manuals",
                        "state": "done",
                        "chunk_count": 3,
                        "updated": "2026-12-25T09:12:59Z",
                        "metadata": {"year": 2024},
                    }
                ],
                "pagination": {"page": 1, "page_size": 20, "total": 1, "total_pages": 1, "has_more": False},
                "updated": "2026-12-25T09:12:59Z",
            }
        )


async def test_an_answer(server):
    async with server as assistant:
        result = await assistant.call("answer", question="When is the seal replaced?")
    del result["seconds"]
    assert result == snapshot(
        {
            "answer": "Every 6,000 hours [1].",
            "sources": [
                {
                    "number": 1,
                    "id": "81d0ab7bccd43184",
                    "content": "Replace the seal every 6,000 hours.",
                    "document_keyword": "pump.pdf",
                    "page": 7,
                    "document_id": "156d5748d22b804aa1af0d7583a31e21",
                    "dataset_id": "148855182a11ea458fb318d34a8b5337",
                }
            ],
            "chat": "Helper",
        }
    )


async def test_an_error(server):
    async with server as assistant:
        assert await assistant.error(question="seal", dataset_ids=["Manuls"]) == snapshot(
            "No dataset has the name or id “Manuls”. Nearest: “Manuals”."
        )


async def test_a_search_in_compact(server):
    async with server as assistant:
        assert await assistant.text(question="pump", format="compact") == snapshot("""\
Dataset “Manuals”, dataset_id 148855182a11ea458fb318d34a8b5337
Document “pump.pdf”, document_id 156d5748d22b804aa1af0d7583a31e21, metadata {"year":2024}
[1] chunk_id b63d5836facff613, page 8
	Start the pump.
[2] chunk_id 176cd9a44220b3f7, page 6
	Stop the pump.\
""")


async def test_browsing_a_document(server):
    async with server as assistant:
        assert await assistant.search("*", document_ids="pump.pdf", page_size=1) == snapshot(
            {
                "document_keyword": "pump.pdf",
                "document_id": "156d5748d22b804aa1af0d7583a31e21",
                "dataset_name": "Manuals",
                "dataset_id": "148855182a11ea458fb318d34a8b5337",
                "chunks": [{"id": "176cd9a44220b3f7", "content": "Stop the pump.", "page": 6}],
                "pagination": {"page": 1, "page_size": 1, "total_chunks": 3, "total_pages": 3, "has_more": True},
            }
        )
