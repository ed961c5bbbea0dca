"""A search from its arguments to a page of hits, with notes on whatever was missed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from connector.errors import Missing
from connector.models import Dataset, Document, Query
from connector.search import names, ranking, rerankers, scope
from connector.search.arguments import DEFAULT_THRESHOLD, SearchArguments
from connector.search.call import Call
from connector.search.ranking import Hit, Ranker, Ranking
from connector.text import clip, count, quote, some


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

    @property
    def first_rank(self) -> int:
        return (self.arguments.page - 1) * self.arguments.page_size + 1

    def dataset_name(self, hit: Hit) -> str:
        dataset = self.datasets.get(hit.chunk.dataset_id)
        return dataset.name if dataset else ""


@dataclass(frozen=True)
class _Selection:
    datasets: list[Dataset]
    documents: list[Document] | None  # None selects all of them.
    skipped: list[Dataset]
    filter_note: str


async def search(call: Call, arguments: SearchArguments) -> Results:
    if arguments.force_refresh:
        call.ragflow.renew()
    ranker = Ranker(call.ragflow, arguments.max_per_document)
    return await call.renewing(lambda: _attempt(call, arguments, ranker), doubt=lambda results: results.doubtful)


async def _attempt(call: Call, arguments: SearchArguments, ranker: Ranker) -> Results:
    selection = await _select(call, arguments)
    query = await _query(call, arguments)
    questions = [arguments.question, *arguments.extra_questions]
    end = arguments.page * arguments.page_size
    start = end - arguments.page_size
    ranked = await ranker.rank(ranking.sources(query, questions, selection.datasets, selection.documents), start, end)
    if ranked.failed_whole:
        errors = sorted(ranked.failures.values(), key=lambda error: not isinstance(error, Missing))
        raise await rerankers.explain(call, query.rerank_id, errors[0])

    datasets = {dataset.id: dataset for dataset in selection.datasets}
    hits = ranked.hits[start:end]
    call.ragflow.remember(hit.chunk for hit in hits)
    named_empty = bool(selection.skipped and (arguments.dataset_ids or arguments.document_ids))
    notes = _failure_notes(ranked, datasets, several_questions=len(set(questions)) > 1)
    if not ranked.hits:
        notes.append(selection.filter_note or _empty_note(call, selection, ranked, query))
    else:
        notes += [f"Skipped, because nothing is parsed in them yet: {names.listing(selection.skipped)}."] * named_empty
        notes += _ranking_notes(arguments, ranked)
    if arguments.use_kg and not query.use_kg:
        notes.append("use_kg was left off: the knowledge graph cannot be limited to some documents.")
    vanished = any(isinstance(error, Missing) for error in ranked.failures.values())
    return Results(
        arguments,
        query.similarity_threshold,
        datasets,
        hits,
        total=len(ranked.hits),
        has_more=ranked.has_more,
        notes=[*notes, *call.notes],
        partial=bool(ranked.failures),
        doubtful=not ranked.hits or vanished or named_empty,
    )


async def _select(call: Call, arguments: SearchArguments) -> _Selection:
    datasets = await scope.datasets(call, arguments.dataset_ids)
    condition = arguments.metadata_condition
    documents, note = None, ""
    if arguments.document_ids:
        documents = await scope.documents(call, datasets, arguments.document_ids, with_metadata=bool(condition))
        datasets = _holding(datasets, documents)
    skipped = [dataset for dataset in datasets if dataset.empty]
    datasets = [dataset for dataset in datasets if not dataset.empty]
    if condition and datasets:
        candidates = documents or await scope.all_documents(call, datasets)
        documents = [document for document in candidates if condition.matches(document)]
        datasets = _holding(datasets, documents)
        note = "" if documents else condition.explain_no_match(candidates)
    return _Selection(datasets, documents, skipped, note)


def _holding(datasets: list[Dataset], documents: list[Document]) -> list[Dataset]:
    ids = {document.dataset_id for document in documents}
    return [dataset for dataset in datasets if dataset.id in ids]


async def _query(call: Call, arguments: SearchArguments) -> Query:
    rerank_id = await rerankers.resolve(call, arguments.rerank_id or call.settings.rerank_id)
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


def _failure_notes(ranked: Ranking, datasets: dict[str, Dataset], several_questions: bool) -> list[str]:
    by_cause = defaultdict[str, list[Query]](list)
    for source, error in ranked.failures.items():
        by_cause[str(error)].append(source.query)
    notes = []
    for cause, queries in by_cause.items():
        missed = list({id: datasets[id] for query in queries for id in query.dataset_ids}.values())
        questions = some({quote(query.question, 40): None for query in queries})
        asked = f" for {questions}" if several_questions else ""
        notes.append(f"Partial result: hits from {names.listing(missed)} are missing{asked}. {clip(cause, 400)}")
    return notes


def _ranking_notes(arguments: SearchArguments, ranked: Ranking) -> Iterator[str]:
    answered = {question for hit in ranked.hits for question in hit.ranks}
    fruitless = [quote(asked) for asked in (arguments.question, *arguments.extra_questions) if asked not in answered]
    if fruitless and not ranked.failures and not arguments.max_per_document:
        yield f"No hits for {some(fruitless)}."
    if (arguments.page - 1) * arguments.page_size >= len(ranked.hits):
        yield f"Page {arguments.page} is past the end: there are {count(len(ranked.hits), 'hit')}."
    if ranked.capped and not ranked.has_more:
        yield "RAGFlow ranks no further than this. For other hits, narrow the question or the datasets."


def _empty_note(call: Call, selection: _Selection, ranked: Ranking, query: Query) -> str:
    look = call.hint("list_documents", "ragflow_list_documents shows what is parsed.")
    if selection.skipped and not selection.datasets:
        empty = names.listing(selection.skipped)
        return f"Nothing was searched: no chunks are parsed yet in {empty}. Parse documents in RAGFlow first.{look}"
    if not selection.datasets:
        return "Nothing was searched: this key sees no datasets. Create one in RAGFlow, or have one shared."
    failed = {id for source in ranked.failures for id in source.query.dataset_ids}
    searched = [dataset for dataset in selection.datasets if dataset.id not in failed] or selection.datasets
    sizes = [
        quote(dataset.name) + (f" ({count(dataset.chunk_count, 'chunk')})" if dataset.chunk_count else "")
        for dataset in searched
    ]
    within = f"{count(len(selection.documents), 'document')} of " if selection.documents else ""
    tries = ["words that the documents would use, in their language"]
    if query.similarity_threshold:
        tries.append(f"a similarity_threshold under {query.similarity_threshold}")
    if selection.documents:
        tries.append("no document or metadata filter")
    idle = [item for item in selection.documents or () if not item.enabled or item.chunk_count == 0]
    unsearchable = f" Disabled or not parsed: {names.listing(idle)}." if idle else ""
    return f"No hits in {within}{some(sizes)}.{unsearchable} Try {', or '.join(tries)}.{look}"
