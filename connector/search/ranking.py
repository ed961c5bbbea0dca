"""One order of hits over all datasets and questions, which no page or page size can change."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from connector.errors import ConnectorError
from connector.models import Chunk, Dataset, Document, Query, Window
from connector.ragflow import Ragflow
from connector.tasks import outcomes

# Keeps a request under a default nginx's 1 MB, and under Elasticsearch's 65,536 terms.
_DOCUMENTS_A_REQUEST = 10_000
_SHARE_OF_TIME = 0.8

T = TypeVar("T")


class Hit(NamedTuple):
    chunk: Chunk
    ranks: dict[str, int]  # Its rank for each question that found it.


class Source(NamedTuple):
    query: Query
    model: str


@dataclass(frozen=True)
class Ranking:
    hits: list[Hit]
    has_more: bool
    capped: bool  # RAGFlow has further matches that no window reaches.
    failures: dict[Source, ConnectorError]
    failed_whole: bool  # The failures leave nothing to show.


def sources(
    template: Query, questions: Iterable[str], datasets: Sequence[Dataset], documents: Sequence[Document] | None
) -> list[Source]:
    """The requests of a search. RAGFlow fails on mixed embedding models, and loses hits on mixed owners."""
    groups = defaultdict[tuple[str, str], list[str]](list)
    for dataset in datasets:
        groups[dataset.embedding_model, dataset.owner].append(dataset.id)
    scopes = []
    for (model, _), ids in sorted(groups.items()):
        members = set(ids)
        chosen = sorted(document.id for document in documents or () if document.dataset_id in members)
        # An empty list of documents would mean all of them, so a group with none chosen sends no request.
        for first in range(0, 1 if documents is None else len(chosen), _DOCUMENTS_A_REQUEST):
            scopes.append((model, tuple(ids), tuple(chosen[first : first + _DOCUMENTS_A_REQUEST])))
    return [
        Source(template._replace(question=question, dataset_ids=dataset_ids, document_ids=document_ids), model)
        for question in dict.fromkeys(questions)
        for model, dataset_ids, document_ids in scopes
    ]


class Ranker:
    """Keeps its replies, so that a second attempt on fresh lists pays only for what changed."""

    def __init__(self, ragflow: Ragflow, max_per_document: int | None) -> None:
        self._ragflow = ragflow
        self._max_per_document = max_per_document
        self._replies: dict[tuple[Query, bool], Window | ConnectorError] = {}

    async def rank(self, sources: Sequence[Source], start: int, end: int) -> Ranking:
        """The first windows merged; if the page reaches their end, what the wide windows add comes after them."""
        windows, failures = await self._fetch(sources, wide=False)
        merged = list(_merge(windows))
        hits = self._distinct(merged)
        full = [source for source, window in windows.items() if window.full]
        if not full or end < len(hits):
            return Ranking(hits, end < len(hits), False, failures, failed_whole=bool(failures) and not windows)
        windows, late = await self._fetch(full, wide=True)
        hits = self._distinct([*merged, *_merge(windows)])
        capped = any(window.full for window in windows.values())
        # A window that failed must not pass for the end of the hits.
        more, failed_whole = end < len(hits) or bool(late), bool(late) and start >= len(hits)
        return Ranking(hits, more, capped, late | failures, failed_whole)

    async def _fetch(
        self, sources: Sequence[Source], wide: bool
    ) -> tuple[dict[Source, Window], dict[Source, ConnectorError]]:
        new = [(source.query, wide) for source in sources if (source.query, wide) not in self._replies]
        # One request that hangs must leave the others time for their next step.
        fetched = await outcomes(
            [self._ragflow.retrieve(*key) for key in new], lambda: self._ragflow.seconds_left() * _SHARE_OF_TIME
        )
        self._replies.update(zip(new, fetched, strict=True))
        replies = {source: self._replies[source.query, wide] for source in sources}
        return (
            {source: reply for source, reply in replies.items() if isinstance(reply, Window)},
            {source: reply for source, reply in replies.items() if isinstance(reply, ConnectorError)},
        )

    def _distinct(self, hits: Iterable[Hit]) -> list[Hit]:
        kept: dict[str, Hit] = {}
        taken = Counter[str]()
        for hit in hits:
            # The knowledge graph's chunk has no document, and a new id in every reply.
            key = hit.chunk.id if hit.chunk.document_id else hit.chunk.content
            if key in kept:
                kept[key] = Hit(kept[key].chunk, hit.ranks | kept[key].ranks)
            elif taken[hit.chunk.document_id] != self._max_per_document:
                kept[key] = hit
                taken[hit.chunk.document_id] += 1
        return list(kept.values())


def _merge(windows: dict[Source, Window]) -> Iterator[Hit]:
    """Questions take turns, and so do models. Scores compare only within one model, and never after reranking."""
    comparable = defaultdict[str, defaultdict[object, list[list[Chunk]]]](lambda: defaultdict(list))
    for (query, model), window in windows.items():
        comparable[query.question][query if query.rerank_id else model].append(window.hits)
    by_question = []
    for question, scales in comparable.items():
        by_model = [heapq.merge(*lists, key=_best_first) for lists in scales.values()]
        chunks = (chunk for turn in _turns(by_model) for chunk in sorted(turn, key=_best_first))
        by_question.append([Hit(chunk, {question: rank}) for rank, chunk in enumerate(chunks, 1)])
    return (hit for turn in _turns(by_question) for hit in turn)


def _turns(lists: Iterable[Iterable[T]]) -> Iterator[list[T]]:
    return ([item for item in turn if item] for turn in zip_longest(*lists))


def _best_first(chunk: Chunk) -> float:
    return -chunk.similarity
