"""Write the notes of a search result, which say what the search missed and what to try next."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from connector.call import Call
from connector.excerpts.exact import literals
from connector.models import SOURCE_SUFFIXES, Dataset, Query
from connector.retrieval.arguments import SearchArguments
from connector.retrieval.collect import Ranking
from connector.retrieval.rescore import Hit
from connector.scope import names, resolve
from connector.scope.selection import Selection
from connector.tasks import outcome
from connector.text import clip, count, quote, some

ABSENT_TERM_PREFIX = "None of the hits that RAGFlow returned contains"
_OTHER_WORDS_ADVICE = "words that the documents would use, in their language"
_BROWSE_HINT = 'question="*" lists what is available.'
_VERSION_1_OR_LATER = re.compile(r"v?[1-9]\d*\.")


async def search_notes(
    call: Call, arguments: SearchArguments, selection: Selection, query: Query, ranking: Ranking
) -> list[str]:
    """Return the notes about the search as a whole."""
    datasets = {dataset.id: dataset for dataset in selection.datasets}
    notes = _failure_notes(ranking, datasets, several_questions=len(arguments.questions) > 1)
    warnings = [] if query.cross_languages else _unmatched_term_notes(ranking)
    warnings += _weak_notes(arguments, ranking, query)
    if not ranking.hits:
        notes += [*warnings, selection.filter_note or await _no_hits_note(call, selection, ranking, query)]
    else:
        if warnings:
            searched = f"Searched {names.quoted(selection.datasets)}.{await _unsearched_datasets(call, selection)}"
            notes += [*warnings, f"{searched} Try {_OTHER_WORDS_ADVICE}. {_BROWSE_HINT}"]
        if selection.skipped and arguments.names_its_scope:
            notes.append(
                f"Skipped these datasets, because nothing is parsed in them yet: {names.quoted(selection.skipped)}."
            )
        notes += _ranking_notes(arguments, ranking)
    return notes + await _option_notes(call, arguments, query, ranking)


def page_notes(call: Call, hits: Sequence[Hit], query: Query) -> list[str]:
    """Return the notes about the hits on the requested page."""
    notes = _disabled_notes(call, hits)
    has_source = any(hit.chunk.document.path.lower().endswith(SOURCE_SUFFIXES) for hit in hits)
    if has_source and "code" in call.settings.tools and not query.highlight:
        notes.append("For who calls a function, or what a change to it breaks, use ragflow_code.")
    if "grep" in call.settings.tools and not query.highlight and (exact := literals(query.question)):
        notes.append(f"To list every line that contains {quote(exact[0].text)}, use ragflow_grep.")
    return notes


def _disabled_notes(call: Call, hits: Sequence[Hit]) -> list[str]:
    """Name the disabled documents among the hits.

    RAGFlow still searches a document that was disabled before its parse. Only a cached document list reveals this.
    """
    documents = [call.ragflow.held_document(hit.chunk.dataset_id, hit.chunk.document_id) for hit in hits]
    disabled = {document.id: document for document in documents if document and not document.enabled}
    if not disabled:
        return []
    return [f"Disabled in RAGFlow, which still returns their text: {names.quoted(list(disabled.values()))}."]


def _unmatched_term_notes(ranking: Ranking) -> list[str]:
    """Report the terms that no hit contains. If only some questions have no hits, `_ranking_notes` reports those."""
    questions = [
        question_ranking
        for question_ranking in ranking.by_question.values()
        if question_ranking.hits or not ranking.hits
    ]
    if absent := {quote(term): None for question_ranking in questions for term in question_ranking.absent}:
        return [f"{ABSENT_TERM_PREFIX} {some(absent)}."]
    if any(question_ranking.hits and question_ranking.shares_no_word for question_ranking in questions):
        return ["No hit shares a word with the question."]
    return []


def _weak_notes(arguments: SearchArguments, ranking: Ranking, query: Query) -> list[str]:
    weak = [quote(question) for question, question_ranking in ranking.by_question.items() if question_ranking.is_weak]
    if not weak:
        return []
    hits = f"The hits for {some(weak)}" if len(arguments.questions) > 1 else "These hits"
    return [f"{hits} are weak: none reaches the default similarity_threshold of {query.similarity_threshold}."]


async def _unsearched_datasets(call: Call, selection: Selection) -> str:
    covered = {dataset.id for dataset in (*selection.datasets, *selection.skipped)}
    others = [dataset for dataset in await resolve.datasets(call) if dataset.id not in covered]
    return f" Not searched: {names.quoted(others)}." if others else ""


async def _option_notes(call: Call, arguments: SearchArguments, query: Query, ranking: Ranking) -> list[str]:
    """Report the options that had no effect, or an effect that the caller may not expect."""
    notes = []
    if arguments.use_kg and not query.use_kg:
        notes.append("use_kg was left off: the knowledge graph cannot be limited to some documents.")
    elif query.use_kg and all(hit.chunk.document_id and not hit.chunk.is_compiled for hit in ranking.hits):
        notes.append("use_kg added nothing: RAGFlow gave no hit from a knowledge graph. The graph may not be built.")
    if query.toc_enhance and _VERSION_1_OR_LATER.match(str(await outcome(call.ragflow.version()))):
        notes.append("toc_enhance added nothing: RAGFlow 1.x ignores it.")
    if not query.vector_similarity_weight:  # Some clients send 0 for null.
        notes.append("vector_similarity_weight was 0, so RAGFlow scored by words alone. Omit it for the default.")
    return notes


def _failure_notes(ranking: Ranking, datasets: dict[str, Dataset], several_questions: bool) -> list[str]:
    """Report the datasets whose search failed, with one note for each cause."""
    by_cause = defaultdict[str, list[Query]](list)
    for group, error in ranking.failures.items():
        by_cause[str(error)].append(group.query)
    notes = []
    for cause, queries in by_cause.items():
        missed = list({id: datasets[id] for query in queries for id in query.dataset_ids}.values())
        questions = some({quote(query.question, 40): None for query in queries})
        asked = f" for {questions}" if several_questions else ""
        notes.append(f"Partial result: hits from {names.quoted(missed)} are missing{asked}. {clip(cause, 400)}")
    return notes


def _ranking_notes(arguments: SearchArguments, ranking: Ranking) -> Iterator[str]:
    answered = {question for hit in ranking.hits for question in hit.ranks}
    unanswered = [quote(asked) for asked in arguments.questions if asked not in answered]
    if unanswered and not ranking.failures and not arguments.max_per_document:
        yield f"No hits for {some(unanswered)}."
    if arguments.start >= len(ranking.hits):
        yield f"Page {arguments.page} is past the end: there are {count(len(ranking.hits), 'hit')}."
    if ranking.shrunk:
        yield "The chunks are so large that fewer hits were fetched. For others, narrow the question or the datasets."
    if ranking.capped and not ranking.has_more:
        yield "RAGFlow ranks no further than this. For other hits, narrow the question or the datasets."


async def _no_hits_note(call: Call, selection: Selection, ranking: Ranking, query: Query) -> str:
    """Explain why a search has no hits, and suggest what to try."""
    list_hint = call.hint("list_documents", "ragflow_list_documents shows what is parsed.")
    if selection.skipped and not selection.datasets:
        empty = names.quoted(selection.skipped)
        return (
            f"Nothing was searched: no chunks are parsed yet in {empty}. Parse documents in RAGFlow first.{list_hint}"
        )
    if not selection.datasets:
        return "Nothing was searched: this key has access to no datasets. Create or share a dataset in RAGFlow."
    failed = {id for group in ranking.failures for id in group.query.dataset_ids}
    searched = [dataset for dataset in selection.datasets if dataset.id not in failed] or selection.datasets
    sizes = [
        quote(dataset.name) + (f" ({count(dataset.chunk_count, 'chunk')})" if dataset.chunk_count else "")
        for dataset in searched
    ]
    within = f"{count(len(selection.documents), 'document')} of " if selection.documents else ""
    suggestions = [_OTHER_WORDS_ADVICE]
    if query.similarity_threshold:
        suggestions.append(f"a similarity_threshold under {query.similarity_threshold}")
    if selection.documents:
        suggestions.append("no document or metadata filter")
    without_text = [item for item in selection.documents or () if not item.enabled or item.chunk_count == 0]
    unsearchable = f" Disabled or not parsed: {names.quoted(without_text)}." if without_text else ""
    others = await _unsearched_datasets(call, selection)
    advice = f"Try {', or '.join(suggestions)}. {_BROWSE_HINT}{list_hint}"
    return f"No hits in {within}{some(sizes)}.{unsearchable}{others} {advice}"
