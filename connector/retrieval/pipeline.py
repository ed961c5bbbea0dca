"""A search, from its arguments to a page of hits."""

from collections.abc import Sequence
from dataclasses import dataclass

from connector.call import Call
from connector.errors import Missing, Refused
from connector.models import Dataset, Query, without_outline
from connector.retrieval.arguments import DEFAULT_THRESHOLD, SearchArguments
from connector.retrieval.collect import Ranker, Ranking
from connector.retrieval.fetch import group_queries
from connector.retrieval.neighbors import Neighborhood, surround
from connector.retrieval.notes import page_notes, search_notes
from connector.retrieval.rescore import Hit
from connector.scope import rerankers
from connector.scope.selection import Selection, searching


@dataclass(frozen=True)
class Results:
    arguments: SearchArguments
    threshold: float
    datasets: dict[str, Dataset]  # Those that were searched, by id.
    hits: list[Hit]  # The page asked for.
    total: int
    has_more: bool
    notes: list[str]
    partial: bool  # Some datasets or questions failed.
    doubtful: bool  # Fresher lists could give another result.
    neighborhoods: Sequence[Neighborhood] = ()  # One for each hit.

    @property
    def first_rank(self) -> int:
        return self.arguments.start + 1

    def dataset_name(self, hit: Hit) -> str:
        dataset = self.datasets.get(hit.chunk.dataset_id)
        return dataset.name if dataset else ""


async def search(call: Call, arguments: SearchArguments) -> Results:
    if arguments.force_refresh:
        call.ragflow.renew()
    is_strict = arguments.similarity_threshold is not None
    ranker = Ranker(call.ragflow, arguments.max_per_document, is_strict, arguments.wordings_by_question)

    async def from_selection(selection: Selection) -> Results:
        # Fetch, score and order.
        query, ranked, reranker_notes = await _rank(call, arguments, selection, ranker)
        vanished = [error for error in ranked.failures.values() if isinstance(error, Missing)]
        if ranked.failed_whole:
            cause = vanished[0] if vanished else next(iter(ranked.failures.values()))
            raise await rerankers.explain(call, query.rerank_id, cause)

        # Page.
        hits = [_with_metadata(call, hit) for hit in ranked.hits[arguments.start : arguments.end]]
        call.ragflow.remember(hit.chunk for hit in hits)

        # Expand.
        neighborhoods, neighbor_notes = await surround(call, hits, arguments.neighbors)

        notes = await search_notes(call, arguments, selection, query, ranked)
        return Results(
            arguments,
            query.similarity_threshold,
            {dataset.id: dataset for dataset in selection.datasets},
            hits,
            total=len(ranked.hits),
            has_more=ranked.has_more,
            notes=[*notes, *reranker_notes, *call.notes, *neighbor_notes, *page_notes(call, hits, query)],
            partial=bool(ranked.failures),
            doubtful=ranked.is_weak or bool(vanished) or bool(selection.skipped and arguments.names_its_scope),
            neighborhoods=neighborhoods,
        )

    # Select. The rest runs again if RAGFlow turns out to hold more than the cached lists said.
    return await searching(call, arguments.wanted, from_selection, doubt=lambda results: results.doubtful)


async def _rank(
    call: Call, arguments: SearchArguments, selection: Selection, ranker: Ranker
) -> tuple[Query, Ranking, list[str]]:
    """The operator's reranker is done without where it fails. One that the caller asked for is not."""

    async def rank(rerank_id: str) -> tuple[Query, Ranking]:
        query = _query(call, arguments, rerank_id)
        groups = group_queries(query, arguments.questions, selection.datasets, selection.documents)
        return query, await ranker.rank(groups, arguments.start, arguments.end)

    query, ranked = await rank(await rerankers.resolve(call, arguments.rerank_id or call.settings.rerank_id))
    refusals = [error for error in ranked.failures.values() if isinstance(error, Refused | Missing)]
    if refusals and query.rerank_id and not arguments.rerank_id and not ranked.failed_late:
        plain_query, plain = await rank("")
        if len(plain.failures) < len(ranked.failures):
            return plain_query, plain, [rerankers.left_off_note(query.rerank_id, refusals[0])]
    return query, ranked, []


def _query(call: Call, arguments: SearchArguments, rerank_id: str) -> Query:
    threshold = arguments.similarity_threshold
    if threshold is None:
        # A reranker's scores are on another scale, and the usual threshold can remove every hit.
        threshold = 0.0 if rerank_id else DEFAULT_THRESHOLD
    return Query(
        question=arguments.question,
        dataset_ids=(),
        document_ids=(),
        similarity_threshold=threshold,
        vector_similarity_weight=arguments.vector_similarity_weight,
        top_k=arguments.top_k,
        rerank_id=rerank_id,
        keyword=arguments.keyword,
        cross_languages=tuple(arguments.cross_languages),
        use_kg=arguments.use_kg and not (arguments.document_ids or arguments.metadata_condition),
        toc_enhance=arguments.toc_enhance,
        highlight=(arguments.format or call.settings.format) == "full",
    )


def _with_metadata(call: Call, hit: Hit) -> Hit:
    """1.x, and versions before 0.25.2, send none with a hit. A list of documents that is at hand has it."""
    document = None if hit.chunk.metadata else call.ragflow.held_document(hit.chunk.dataset_id, hit.chunk.document_id)
    metadata = without_outline((document or hit.chunk).metadata)
    return hit._replace(chunk=hit.chunk._replace(metadata=metadata)) if document or hit.chunk.metadata else hit
