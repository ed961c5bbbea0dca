"""Splitting a search into requests that RAGFlow accepts, and sending them concurrently."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from connector import limits
from connector.errors import ConnectorError
from connector.models import Dataset, Document, Query, Window
from connector.ragflow import Ragflow
from connector.ragflow.search_route import LATER_PAGES, retrieve, retrieve_page
from connector.tasks import outcomes

# This keeps a request under nginx's default limit of 1 MB, and under Elasticsearch's limit of 65,536 terms.
_DOCUMENTS_PER_REQUEST = 10_000
_WAIT_FRACTION = 0.8  # After the first reply, wait for the others for this fraction of the remaining time.
_BYTES_PER_SEARCH = 64 * limits.MIB  # The replies of one search share this limit.
_MIN_BYTES_PER_REPLY = 2 * limits.MIB
_LOWEST_THRESHOLD = 0.001  # Not 0, because on OpenSearch RAGFlow also uses it as the weight of the vector query.
_RAW_TEXT_FIELDS = ("content", "content_with_weight", "content_ltks", "highlight")


class GroupQuery(NamedTuple):
    """One question to a group of datasets that RAGFlow can search in one request."""

    query: Query
    model: str  # The group's embedding model.


def group_queries(
    template: Query, questions: Iterable[str], datasets: Sequence[Dataset], documents: Sequence[Document] | None
) -> list[GroupQuery]:
    """Return a query for each question and each group of datasets with the same embedding model and owner.

    RAGFlow refuses a request that mixes embedding models, and loses hits in a request that mixes owners.
    """
    groups = defaultdict[tuple[str, str], list[str]](list)
    for dataset in datasets:
        groups[dataset.embedding_model, dataset.owner].append(dataset.id)
    queries = []
    for (model, _), dataset_ids in sorted(groups.items()):
        query = template._replace(dataset_ids=tuple(dataset_ids), embedding_model=model)
        queries += [query._replace(document_ids=batch) for batch in _document_batches(documents, set(dataset_ids))]
    return [
        GroupQuery(query._replace(question=question), query.embedding_model)
        for question in dict.fromkeys(questions)
        for query in queries
    ]


def _document_batches(documents: Sequence[Document] | None, dataset_ids: set[str]) -> list[tuple[str, ...]]:
    """Return the document ids for each request to a group. To RAGFlow, an empty batch means all documents."""
    if documents is None:
        return [()]
    ids = tuple(sorted(document.id for document in documents if document.dataset_id in dataset_ids))
    return [ids[start : start + _DOCUMENTS_PER_REQUEST] for start in range(0, len(ids), _DOCUMENTS_PER_REQUEST)]


class Fetcher:
    """Fetches the windows of one search. Replies and errors are kept, so a retry sends only new requests."""

    def __init__(self, ragflow: Ragflow) -> None:
        self._ragflow = ragflow
        self._replies: dict[tuple[GroupQuery, int], Window | ConnectorError] = {}

    async def fetch(
        self, groups: Sequence[GroupQuery], depth: int
    ) -> tuple[dict[GroupQuery, Window], dict[GroupQuery, ConnectorError]]:
        """Return the windows and the failures. Depth 0 is the first window, 1 the wide window, 2 its next page, etc."""
        new = [group for group in groups if (group, depth) not in self._replies]
        limit = min(max(_BYTES_PER_SEARCH // max(len(groups), 1), _MIN_BYTES_PER_REPLY), limits.HITS_BYTES)
        jobs = [self._window(group.query, depth, limit) for group in new]
        # A request that hangs must leave the other groups enough time for their next request.
        results = await outcomes(jobs, lambda: self._ragflow.seconds_left() * _WAIT_FRACTION)
        self._replies.update({(group, depth): result for group, result in zip(new, results, strict=True)})

        replies = {group: self._replies[group, depth] for group in groups}
        windows = {group: reply for group, reply in replies.items() if isinstance(reply, Window)}
        failures = {group: reply for group, reply in replies.items() if isinstance(reply, ConnectorError)}
        return windows, failures

    async def _window(self, query: Query, depth: int, limit: int) -> Window:
        # We apply the threshold ourselves. RAGFlow would also apply it to the vector score alone, and so drop hits
        # whose combined score passes. With a vector weight of 0, 1.x on Infinity scores every hit 0.
        query = query._replace(similarity_threshold=_LOWEST_THRESHOLD if query.vector_similarity_weight else 0.0)
        if depth > 1:
            window = await retrieve_page(self._ragflow, query, depth, limit // LATER_PAGES)
        else:
            window = await retrieve(self._ragflow, query, wide=depth == 1, limit=limit)
        if not query.highlight:  # Only the `full` format shows RAGFlow's raw rows, so free their copies of the text.
            for hit in window.hits:
                for name in _RAW_TEXT_FIELDS:
                    hit.raw.pop(name, None)
        return window
