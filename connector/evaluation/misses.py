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


NEXT_STEPS = {
    Cause.NO_DOCUMENT: "Correct the name in the question file, or upload the document to a dataset that is searched.",
    Cause.NOT_RETURNED: (
        "Check that the answer is copied from one chunk of a parsed document. If it is, add the question's words to "
        "the document or to the chunk's keywords in RAGFlow, or try another embedding model."
    ),
    Cause.RANKED_LOW: (
        "Give the document a file name that says what it covers, remove outdated copies, or try a reranker with "
        "RAGFLOW_RERANK_ID."
    ),
    Cause.CUT: "Raise RAGFLOW_MAX_BYTES if your client shows that much. RAGFLOW_FORMAT=compact fits the most text.",
}


class Miss(NamedTuple):
    cause: Cause
    detail: str


def find_miss(expected: Expectation, documents: Sequence[Document], results: Results, page: WrittenPage) -> Miss | None:
    """Return why the page lacks what is expected, or None if the page has it. `documents` are the expected ones."""
    if expected.is_met_by([_evidence(shown.passage.hit, shown.content) for shown in page.shown]):
        return None
    ranked = [_evidence(hit, hit.chunk.content) for hit in results.ranked]
    if rank := expected.hits_needed(ranked):
        if rank <= len(results.hits):
            return Miss(Cause.CUT, f"It is in hit {rank}, but did not fit in the result.")
        return Miss(Cause.RANKED_LOW, f"It is in hit {rank}, and the first page has {len(results.hits)}.")
    returned = [*ranked, *(Evidence(chunk.content, [chunk.document_id]) for chunk in results.below_threshold)]
    if expected.is_met_by(returned):
        return Miss(Cause.RANKED_LOW, f"Its hit scored below the similarity threshold of {results.threshold}.")
    return Miss(Cause.NOT_RETURNED, _why_not_returned(expected, documents, returned))


def _evidence(hit: Hit, text: str) -> Evidence:
    return Evidence(text, [chunk.document_id for chunk in (hit.chunk, *hit.copies)])


def _why_not_returned(expected: Expectation, documents: Sequence[Document], returned: Sequence[Evidence]) -> str:
    summary = f"RAGFlow returned {count(len(returned), 'hit')}"
    if not documents:
        return f"{summary}, and none has the answer's text."
    if expected._replace(answer="").is_met_by(returned):
        return f"{summary}. The document is among them, but the answer's text is not."
    if not any(document.enabled and document.chunk_count != 0 for document in documents):
        document = documents[0]
        problem = f"has no chunks (state: {document.state})" if document.enabled else "is disabled"
        return f"{quote(document.name)} {problem} in RAGFlow. {document.reason}".strip()
    return f"{summary}, and none is from the document."
