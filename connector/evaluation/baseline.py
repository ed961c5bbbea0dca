"""The baseline: the start of the reply that RAGFlow gives to a search with its default options."""

from collections.abc import Iterable, Sequence

from connector.evaluation.judge import Evidence
from connector.models import Chunk, Dataset, Query
from connector.ragflow import Ragflow
from connector.ragflow.search_route import retrieve_default_page
from connector.retrieval.fetch import group_queries
from connector.tasks import together
from connector.text import size, to_json

# RAGFlow's defaults. `group_queries` fills in the question and the datasets.
DEFAULT_QUERY = Query(
    question="",
    dataset_ids=(),
    document_ids=(),
    similarity_threshold=0.2,
    vector_similarity_weight=0.3,
    top_k=1024,
    rerank_id="",
    keyword=False,
    cross_languages=(),
    use_kg=False,
    toc_enhance=False,
    highlight=False,
)


async def fetch(ragflow: Ragflow, question: str, datasets: Sequence[Dataset], rerank_id: str) -> list[Chunk]:
    """Return RAGFlow's hits. Datasets that RAGFlow cannot search together get separate requests."""
    groups = group_queries(DEFAULT_QUERY._replace(rerank_id=rerank_id), [question], datasets, None)
    windows = await together(retrieve_default_page(ragflow, group.query) for group in groups)
    return [hit for window in windows for hit in window.hits]


def first_bytes(hits: Iterable[Chunk], max_bytes: int) -> list[Evidence]:
    """Return what is visible in the first `max_bytes` of the hits' JSON rows, sorted by similarity.

    To favor RAGFlow, a hit's text counts as the first field of its row, and its document is visible with any text.
    """
    visible, room = [], max_bytes
    for hit in sorted(hits, key=lambda hit: -hit.similarity):
        if room <= 0:
            break
        text = hit.content.encode(errors="replace")[:room].decode(errors="ignore")
        visible.append(Evidence(text, [hit.document_id]))
        # RAGFlow sends the metadata only because the connector asks for it.
        room -= size(to_json({name: value for name, value in hit.raw.items() if name != "document_metadata"}))
    return visible
