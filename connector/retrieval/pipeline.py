"""The stages of a search."""

from collections.abc import Sequence
from dataclasses import dataclass

from connector.call import Call
from connector.errors import Missing, Refused
from connector.models import Chunk, Dataset, Query, without_outline
from connector.retrieval.arguments import DEFAULT_THRESHOLD, SearchArguments
from connector.retrieval.collect import Ranker, Ranking
from connector.retrieval.fetch import group_queries
from connector.retrieval.neighbors import Neighborhood, surround
from connector.retrieval.notes import page_notes, search_notes
from connector.retrieval.rescore import Hit
from connector.scope import rerankers
from connector.scope.selection import Selection, select


@dataclass(frozen=True)
class Results:
    arguments: SearchArguments
    threshold: float
    datasets: dict[str, Dataset]  # The datasets that were searched, by id.
    hits: list[Hit]  # The hits of the requested page.
    total: int  # The hits that were ranked. With `has_more`, RAGFlow may have others.
    has_more: bool
    notes: list[str]
    partial: bool  # The requests for some datasets or questions failed.
    doubtful: bool  # The result is poor in a way that a stale cache could explain.
    neighborhoods: Sequence[Neighborhood] = ()  # One for each hit.
    # The eval command uses these two fields to explain a miss.
    ranked: Sequence[Hit] = ()  # All ranked hits, from the first page on.
    below_threshold: Sequence[Chunk] = ()

    @property
    def first_rank(self) -> int:
        return self.arguments.start + 1

    def dataset_name(self, hit: Hit) -> str:
        dataset = self.datasets.get(hit.chunk.dataset_id)
        return dataset.name if dataset else ""


async def search(call: Call, arguments: SearchArguments) -> Results:
    """Search, and retry once on fresh lists if a stale cache may have spoiled the result."""
    if arguments.force_refresh:
        call.ragflow.renew()
    is_strict = arguments.similarity_threshold is not None
    # Both attempts use the same ranker, so that the retry does not repeat a request.
    ranker = Ranker(call.ragflow, arguments.max_per_document, is_strict, arguments.wordings_by_question)
    return await call.renewing(lambda: _search_once(call, arguments, ranker), doubt=lambda results: results.doubtful)


async def _search_once(call: Call, arguments: SearchArguments, ranker: Ranker) -> Results:
    # 1. Select the datasets and documents.
    selection = await select(call, arguments.dataset_ids, arguments.document_ids, arguments.metadata_condition)

    # 2. Fetch RAGFlow's hits, rescore them, and collect them in one ranking.
    query, ranking, reranker_notes = await _rank(call, arguments, selection, ranker)
    missing = [error for error in ranking.failures.values() if isinstance(error, Missing)]
    if ranking.failed_whole:
        cause = missing[0] if missing else next(iter(ranking.failures.values()))
        raise await rerankers.explain(call, query.rerank_id, cause)

    # 3. Take the requested page.
    hits = [_with_metadata(call, hit) for hit in ranking.hits[arguments.start : arguments.end]]
    call.ragflow.remember(hit.chunk for hit in hits)

    # 4. Add the neighboring chunks.
    neighborhoods, neighbor_notes = await surround(call, hits, arguments.neighbors)

    # 5. Write the notes.
    notes = await search_notes(call, arguments, selection, query, ranking)
    notes += [*reranker_notes, *call.notes, *neighbor_notes, *page_notes(call, hits, query)]

    return Results(
        arguments,
        query.similarity_threshold,
        {dataset.id: dataset for dataset in selection.datasets},
        hits,
        total=len(ranking.hits),
        has_more=ranking.has_more,
        notes=notes,
        partial=bool(ranking.failures),
        doubtful=ranking.is_weak or bool(missing) or bool(selection.skipped and arguments.names_its_scope),
        neighborhoods=neighborhoods,
        ranked=ranking.hits,
        below_threshold=[chunk for question in ranking.by_question.values() for chunk in question.below_threshold],
    )


async def _rank(
    call: Call, arguments: SearchArguments, selection: Selection, ranker: Ranker
) -> tuple[Query, Ranking, list[str]]:
    """Rank the hits. If the default reranker fails, retry without it, unless the caller asked for that reranker."""

    async def rank(rerank_id: str) -> tuple[Query, Ranking]:
        query = _query(call, arguments, rerank_id)
        groups = group_queries(query, arguments.questions, selection.datasets, selection.documents)
        return query, await ranker.rank(groups, arguments.start, arguments.end)

    query, ranking = await rank(await rerankers.resolve(call, arguments.rerank_id or call.settings.rerank_id))
    refusals = [error for error in ranking.failures.values() if isinstance(error, Refused | Missing)]
    uses_default_reranker = query.rerank_id and not arguments.rerank_id
    # If only a later window failed, earlier pages were reranked, and a different order would repeat or skip hits.
    if refusals and uses_default_reranker and not ranking.later_window_failed:
        plain_query, plain_ranking = await rank(rerank_id="")
        if len(plain_ranking.failures) < len(ranking.failures):
            return plain_query, plain_ranking, [rerankers.fallback_note(query.rerank_id, refusals[0])]
    return query, ranking, []


def _query(call: Call, arguments: SearchArguments, rerank_id: str) -> Query:
    """Return the options that all requests of the search share. `group_queries` fills in the ids."""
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
    """Fill in the metadata from a cached document. 1.x and versions before 0.25.2 send no metadata with a hit."""
    document = None if hit.chunk.metadata else call.ragflow.held_document(hit.chunk.dataset_id, hit.chunk.document_id)
    metadata = without_outline((document or hit.chunk).metadata)
    return hit._replace(chunk=hit.chunk._replace(metadata=metadata))
