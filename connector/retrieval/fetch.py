"""The requests of a search, sent side by side."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from connector import limits
from connector.errors import ConnectorError
from connector.models import Dataset, Document, Query, Window
from connector.ragflow import Ragflow
from connector.ragflow.search_route import retrieve, retrieve_page
from connector.tasks import outcomes

# Keeps a request under a default nginx's 1 MB, and under Elasticsearch's 65,536 terms.
_DOCUMENTS_A_REQUEST = 10_000
_SHARE_OF_TIME = 0.8
_BYTES_A_SEARCH = 64 * limits.MIB  # Its replies share them.
_SMALLEST_SHARE = 2 * limits.MIB
_LOWEST_THRESHOLD = 0.001  # Not 0: on OpenSearch, RAGFlow also uses it as the weight of the vector query.
_LATER_PAGES = 9  # Of the widest window. They share the bytes of one reply.
_COPIES_OF_THE_TEXT = ("content", "content_with_weight", "content_ltks", "highlight")


class GroupQuery(NamedTuple):
    """One request of a search."""

    query: Query
    model: str


class Fetched(NamedTuple):
    windows: dict[GroupQuery, Window]
    failures: dict[GroupQuery, ConnectorError]


def group_queries(
    template: Query, questions: Iterable[str], datasets: Sequence[Dataset], documents: Sequence[Document] | None
) -> list[GroupQuery]:
    """RAGFlow fails on mixed embedding models, and loses hits on mixed owners."""
    groups = defaultdict[tuple[str, str], list[str]](list)
    for dataset in datasets:
        groups[dataset.embedding_model, dataset.owner].append(dataset.id)
    scopes: list[tuple[str, tuple[str, ...], tuple[str, ...]]] = []
    for (model, _), ids in sorted(groups.items()):
        if documents is None:
            scopes.append((model, tuple(ids), ()))
            continue
        members = set(ids)
        chosen = sorted(document.id for document in documents if document.dataset_id in members)
        # An empty list of documents would mean all of them, so a group with none chosen sends no request.
        for first in range(0, len(chosen), _DOCUMENTS_A_REQUEST):
            scopes.append((model, tuple(ids), tuple(chosen[first : first + _DOCUMENTS_A_REQUEST])))
    return [
        GroupQuery(template._replace(question=question, dataset_ids=dataset_ids, document_ids=document_ids), model)
        for question in dict.fromkeys(questions)
        for model, dataset_ids, document_ids in scopes
    ]


class Fetcher:
    """Keeps its replies, so that a second attempt on fresh lists pays only for what changed."""

    def __init__(self, ragflow: Ragflow) -> None:
        self._ragflow = ragflow
        self._replies: dict[tuple[GroupQuery, int], Window | ConnectorError] = {}

    async def fetch(self, groups: Sequence[GroupQuery], depth: int) -> Fetched:
        """Depth 0 is the first window of each group. From 1 on, it is that page of the widest."""
        new = [group for group in groups if (group, depth) not in self._replies]
        share = max(_BYTES_A_SEARCH // max(len(groups), 1), _SMALLEST_SHARE)
        limit = min(share, limits.HITS_BYTES)
        jobs = [self._window(group.query, depth, limit) for group in new]
        # One request that hangs must leave the others time for their next step.
        replies = await outcomes(jobs, lambda: self._ragflow.seconds_left() * _SHARE_OF_TIME)
        self._replies.update({(group, depth): reply for group, reply in zip(new, replies, strict=True)})

        fetched = Fetched({}, {})
        for group in groups:
            reply = self._replies[group, depth]
            if isinstance(reply, Window):
                fetched.windows[group] = reply
            else:
                fetched.failures[group] = reply
        return fetched

    async def _window(self, query: Query, depth: int, limit: int) -> Window:
        # RAGFlow would apply a threshold to the raw cosine too, and so lose hits whose blended score passes.
        # With a vector weight of 0, 1.x on Infinity scores every hit 0, so only a threshold of 0 keeps them.
        query = query._replace(similarity_threshold=_LOWEST_THRESHOLD if query.vector_similarity_weight else 0.0)
        if depth > 1:
            window = await retrieve_page(self._ragflow, query, depth, limit // _LATER_PAGES)
        else:
            window = await retrieve(self._ragflow, query, bool(depth), limit)
        if not query.highlight:  # Only the format `full` shows RAGFlow's own rows.
            for hit in window.hits:
                for name in _COPIES_OF_THE_TEXT:
                    hit.raw.pop(name, None)
        return window
