"""Find the stage of a search at which an answer was lost."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from connector.evaluation.judge import Evidence, Expectation
from connector.models import Document
from connector.output.page import WrittenPage
from connector.retrieval.pipeline import Results
from connector.retrieval.rescore import Hit
from connector.text import count, quote


class Cause(StrEnum):
    NO_DOCUMENT = "no such document"
    NOT_RETURNED = "RAGFlow did not return it"
    RANKED_LOW = "ranked too low"
    CUT = "cut"


class Miss(NamedTuple):
    cause: Cause
    detail: str


def next_step(cause: Cause, format_name: str, has_reranker: bool) -> str:
    """Return advice that suits the cause and the settings in use."""
    try_compare = " Use --compare to see whether the reranker is the cause." if has_reranker else ""
    match cause:
        case Cause.NO_DOCUMENT:
            return "Correct the row in the question file, or upload the document to a dataset that is searched."
        case Cause.NOT_RETURNED:
            return (
                "Check that the answer matches the text of one chunk in RAGFlow. If it does, add the question's words "
                f"to the document or to the chunk's keywords, or try another embedding model.{try_compare}"
            )
        case Cause.RANKED_LOW:
            reranker_advice = try_compare or " A reranker may help: set RAGFLOW_RERANK_ID."
            return (
                f"Give the document a file name that says what it covers, and remove outdated copies.{reranker_advice}"
            )
        case Cause.CUT:
            compact = "" if format_name == "compact" else " RAGFLOW_FORMAT=compact fits more text in the same bytes."
            return f"Raise RAGFLOW_MAX_BYTES if your client shows that much.{compact}"


def find_miss(expected: Expectation, documents: Sequence[Document], results: Results, page: WrittenPage) -> Miss | None:
    """Return why the page lacks what is expected, or None if the page has it. `documents` are the expected ones."""
    shown = [_evidence(hit.passage.hit, hit.content) for hit in page.shown]
    if expected.is_met_by(shown):
        return None
    if not results.datasets:
        return Miss(Cause.NOT_RETURNED, results.notes[0])  # The note says why nothing was searched.
    answer_only, document_only = expected._replace(document_ids=frozenset()), expected._replace(answer="")
    subject, missing = ("document", document_only) if answer_only.is_met_by(shown) else ("answer", answer_only)

    ranked = [_evidence(hit, hit.chunk.content) for hit in results.ranked]
    for rank, hit in enumerate(ranked, 1):
        if missing.is_met_by([hit]):
            if rank <= len(results.hits):
                return Miss(Cause.CUT, f"The {subject} is in hit {rank}, but did not fit in the result.")
            page_size = len(results.hits)
            return Miss(Cause.RANKED_LOW, f"The {subject} is in hit {rank}, and the first page has {page_size} hits.")
    dropped = [Evidence(chunk.content, [chunk.document_id]) for chunk in results.below_threshold]
    if missing.is_met_by(dropped):
        return Miss(Cause.RANKED_LOW, f"The {subject}'s hit is below the similarity threshold of {results.threshold}.")
    return Miss(Cause.NOT_RETURNED, _why_not_returned(document_only, documents, [*ranked, *dropped]))


def _evidence(hit: Hit, text: str) -> Evidence:
    return Evidence(text, [chunk.document_id for chunk in (hit.chunk, *hit.copies)])


def _why_not_returned(document_only: Expectation, documents: Sequence[Document], returned: Sequence[Evidence]) -> str:
    if documents and not any(document.enabled and document.chunk_count != 0 for document in documents):
        document = documents[0]
        problem = f"has no chunks (state: {document.state})" if document.enabled else "is disabled"
        return f"{quote(document.name)} {problem} in RAGFlow. {document.reason}".strip()
    if not returned:
        return "RAGFlow returned no hits."
    summary = f"RAGFlow returned {count(len(returned), 'hit')}"
    if not documents:
        return f"{summary}, and none has the answer's text."
    if document_only.is_met_by(returned):
        return f"{summary}. The document is among them, but the answer's text is not."
    return f"{summary}, and none is from the document."
