"""Each tool's arguments. The schemas, tools.json and docs/tools.md are made from these."""

from typing import Annotated

from pydantic import BeforeValidator, Field, InstanceOf

from connector import limits
from connector.search.filters import Filter, parse_filter
from connector.search.loose import Arguments, Integer, Name, Names, Number, Question, Switch, listed
from connector.settings import Format

DEFAULT_THRESHOLD = 0.2

Page = Annotated[Integer, Field(ge=1, le=100_000, description="Page of results.")]
Neighbors = Annotated[Integer, Field(ge=0, le=limits.NEIGHBORS)]
MaxBytes = Annotated[
    Integer | None,
    Field(ge=limits.SMALLEST_BUDGET, le=limits.LARGEST_BUDGET, description="Size limit of the result."),
]


class SearchArguments(Arguments, frozen=True):
    question: Question = Field(description="One specific question, in words the documents would use.")
    dataset_ids: Names = Field([], description="Dataset names or ids. Omit to search all.")
    document_ids: Names = Field([], description="File names or ids to search within. Needs no dataset.")
    page: Page = 1
    page_size: Integer = Field(10, ge=1, le=limits.PAGE_SIZE, description="Hits a page.")
    similarity_threshold: Number | None = Field(
        None, ge=0, le=1, description=f"Lowest score kept. Default {DEFAULT_THRESHOLD}, or 0 with a reranker."
    )
    vector_similarity_weight: Number = Field(0.3, ge=0, le=1, description="Weight of meaning against exact words.")
    top_k: Integer = Field(1024, ge=1, le=2048, description="Candidate pool, not the number of hits.")
    keyword: Switch = Field(False, description="An LLM adds keywords to the question. Slow, costs money.")
    rerank_id: Name = Field("", description="Rerank model: name or name@Provider. Slower, may cost money.")
    force_refresh: Switch = Field(False, description="Reload cached dataset and document lists.")
    format: Format | None = Field(None, description="full has every RAGFlow field and no size limit.")
    max_bytes: MaxBytes = None
    metadata_condition: Annotated[InstanceOf[Filter] | None, BeforeValidator(parse_filter)] = Field(
        None, description="Search only documents whose metadata matches. With no match, the result lists the keys."
    )
    extra_questions: Annotated[list[Question], BeforeValidator(listed)] = Field(
        [], max_length=limits.EXTRA_QUESTIONS, description="Other parts or wordings, searched together with question."
    )
    neighbors: Neighbors = Field(0, description="Chunks to add on each side of a hit. Use a small page_size.")
    max_per_document: Integer | None = Field(None, ge=1, description="Most hits from one document.")
    cross_languages: Names = Field([], description="Languages an LLM translates the question into. Costs money.")
    use_kg: Switch = Field(False, description="Also search the knowledge graph, with an LLM. Costs money.")
    toc_enhance: Switch = Field(False, description="An LLM adds hits by table of contents. Costs money.")


class ReadArguments(Arguments, frozen=True):
    document_id: Name = Field(description="The document's id or file name.")
    dataset_id: Name = Field("", description="Its dataset's name or id. Needed only when names clash.")
    chunk_id: Name = Field("", description="A hit's id. Omit to read the document in order.")
    neighbors: Neighbors = Field(1, description="Chunks to add on each side of chunk_id.")
    start: Integer = Field(1, ge=1, le=10_000_000, description="Where to read on from, as the last result said.")
    max_bytes: MaxBytes = None


class ListArguments(Arguments, frozen=True):
    page: Page = 1
    page_size: Integer = Field(30, ge=1, le=1000, description="Rows a page.")


class DocumentListArguments(Arguments, frozen=True):
    dataset_id: Name = Field(description="The dataset's name or id.")
    name_contains: Name = Field("", description="Part of the file name, not of the content.")
    page: Page = 1
    page_size: Integer = Field(20, ge=1, le=limits.PAGE_SIZE, description="Rows a page.")


class AnswerArguments(Arguments, frozen=True):
    question: Question = Field(description="A complete question. The assistant sees no earlier turns.")
    chat: Name = Field("", description="The assistant's name or id. Omit for the default one.")
