"""What a search says about whatever it missed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from connector.call import Call
from connector.models import Dataset, Query
from connector.retrieval.arguments import SearchArguments
from connector.retrieval.collect import Ranking
from connector.retrieval.rescore import Hit
from connector.scope import names, resolve
from connector.scope.selection import Selection
from connector.tasks import outcome
from connector.text import clip, count, quote, some

ABSENT = "None of the hits that RAGFlow returned contains"
_OTHER_WORDS = "words that the documents would use, in their language"
_BROWSE = 'question="*" shows what there is.'
_FROM_VERSION_1 = re.compile(r"v?[1-9]\d*\.")


async def search_notes(
    call: Call, arguments: SearchArguments, selection: Selection, query: Query, ranked: Ranking
) -> list[str]:
    datasets = {dataset.id: dataset for dataset in selection.datasets}
    notes = _failure_notes(ranked, datasets, several_questions=len(arguments.questions) > 1)
    doubts = [] if query.cross_languages else _doubts(ranked)
    doubts += _weak_notes(arguments, ranked, query)
    if not ranked.hits:
        notes += [*doubts, selection.filter_note or await _empty_note(call, selection, ranked, query)]
    else:
        if doubts:
            searched = f"Searched {names.quoted(selection.datasets)}.{await _not_searched(call, selection)}"
            notes += [*doubts, f"{searched} Try {_OTHER_WORDS}. {_BROWSE}"]
        if selection.skipped and arguments.names_its_scope:
            notes.append(f"Skipped, because nothing is parsed in them yet: {names.quoted(selection.skipped)}.")
        notes += _ranking_notes(arguments, ranked)
    return notes + await _option_notes(call, arguments, query, ranked)


def page_notes(call: Call, hits: Sequence[Hit], query: Query) -> list[str]:
    notes = _disabled_notes(call, hits)
    has_python = any(hit.chunk.document_name.lower().endswith(".py") for hit in hits)
    if has_python and "code" in call.settings.tools and not query.highlight:
        notes.append("For who calls a Python function, or what a change to it breaks, use ragflow_code.")
    return notes


def _disabled_notes(call: Call, hits: Sequence[Hit]) -> list[str]:
    """RAGFlow still searches a document that was disabled before its parse. Only a list that is at hand shows it."""
    documents = [call.ragflow.held_document(hit.chunk.dataset_id, hit.chunk.document_id) for hit in hits]
    disabled = {document.id: document for document in documents if document and not document.enabled}
    if not disabled:
        return []
    return [f"Disabled in RAGFlow, which still returns their text: {names.quoted(list(disabled.values()))}."]


def _doubts(ranked: Ranking) -> list[str]:
    """What the questions ask about and no hit mentions. A question that alone has no hits has a note of its own."""
    questions = [ordered for ordered in ranked.by_question.values() if ordered.hits or not ranked.hits]
    if absent := {quote(term): None for ordered in questions for term in ordered.absent}:
        return [f"{ABSENT} {some(absent)}."]
    if any(ordered.hits and ordered.shares_no_word for ordered in questions):
        return ["No hit shares a word with the question."]
    return []


def _weak_notes(arguments: SearchArguments, ranked: Ranking, query: Query) -> list[str]:
    weak = [quote(question) for question, ordered in ranked.by_question.items() if ordered.is_weak]
    if not weak:
        return []
    hits = f"The hits for {some(weak)}" if len(arguments.questions) > 1 else "These hits"
    return [f"{hits} are weak: none reaches the default similarity_threshold of {query.similarity_threshold}."]


async def _not_searched(call: Call, selection: Selection) -> str:
    covered = {dataset.id for dataset in (*selection.datasets, *selection.skipped)}
    others = [dataset for dataset in await resolve.datasets(call) if dataset.id not in covered]
    return f" Not searched: {names.quoted(others)}." if others else ""


async def _option_notes(call: Call, arguments: SearchArguments, query: Query, ranked: Ranking) -> list[str]:
    """Options that did nothing, or not what the caller may think."""
    notes = []
    if arguments.use_kg and not query.use_kg:
        notes.append("use_kg was left off: the knowledge graph cannot be limited to some documents.")
    elif query.use_kg and all(hit.chunk.document_id and not hit.chunk.is_compiled for hit in ranked.hits):
        notes.append("use_kg added nothing: RAGFlow gave no hit from a knowledge graph. It may have none built.")
    if query.toc_enhance and _FROM_VERSION_1.match(str(await outcome(call.ragflow.version()))):
        notes.append("toc_enhance added nothing: RAGFlow 1.x does not read it.")
    if not query.vector_similarity_weight:  # Some clients send 0 for null.
        notes.append("vector_similarity_weight was 0, so RAGFlow scored by words alone. Omit it for the default.")
    return notes


def _failure_notes(ranked: Ranking, datasets: dict[str, Dataset], several_questions: bool) -> list[str]:
    by_cause = defaultdict[str, list[Query]](list)
    for group, error in ranked.failures.items():
        by_cause[str(error)].append(group.query)
    notes = []
    for cause, queries in by_cause.items():
        missed = list({id: datasets[id] for query in queries for id in query.dataset_ids}.values())
        questions = some({quote(query.question, 40): None for query in queries})
        asked = f" for {questions}" if several_questions else ""
        notes.append(f"Partial result: hits from {names.quoted(missed)} are missing{asked}. {clip(cause, 400)}")
    return notes


def _ranking_notes(arguments: SearchArguments, ranked: Ranking) -> Iterator[str]:
    answered = {question for hit in ranked.hits for question in hit.ranks}
    unanswered = [quote(asked) for asked in arguments.questions if asked not in answered]
    if unanswered and not ranked.failures and not arguments.max_per_document:
        yield f"No hits for {some(unanswered)}."
    if arguments.start >= len(ranked.hits):
        yield f"Page {arguments.page} is past the end: there are {count(len(ranked.hits), 'hit')}."
    if ranked.shrunk:
        yield "The chunks are so large that fewer hits were fetched. For others, narrow the question or the datasets."
    if ranked.capped and not ranked.has_more:
        yield "RAGFlow ranks no further than this. For other hits, narrow the question or the datasets."


async def _empty_note(call: Call, selection: Selection, ranked: Ranking, query: Query) -> str:
    look = call.hint("list_documents", "ragflow_list_documents shows what is parsed.")
    if selection.skipped and not selection.datasets:
        empty = names.quoted(selection.skipped)
        return f"Nothing was searched: no chunks are parsed yet in {empty}. Parse documents in RAGFlow first.{look}"
    if not selection.datasets:
        return "Nothing was searched: this key sees no datasets. Create one in RAGFlow, or have one shared."
    failed = {id for group in ranked.failures for id in group.query.dataset_ids}
    searched = [dataset for dataset in selection.datasets if dataset.id not in failed] or selection.datasets
    sizes = [
        quote(dataset.name) + (f" ({count(dataset.chunk_count, 'chunk')})" if dataset.chunk_count else "")
        for dataset in searched
    ]
    within = f"{count(len(selection.documents), 'document')} of " if selection.documents else ""
    tries = [_OTHER_WORDS]
    if query.similarity_threshold:
        tries.append(f"a similarity_threshold under {query.similarity_threshold}")
    if selection.documents:
        tries.append("no document or metadata filter")
    idle = [item for item in selection.documents or () if not item.enabled or item.chunk_count == 0]
    unsearchable = f" Disabled or not parsed: {names.quoted(idle)}." if idle else ""
    others = await _not_searched(call, selection)
    return f"No hits in {within}{some(sizes)}.{unsearchable}{others} Try {', or '.join(tries)}. {_BROWSE}{look}"
