"""The arguments of a search."""

from functools import partial
from typing import Annotated

from pydantic import BeforeValidator, Field, InstanceOf

from connector import limits
from connector.arguments import (
    Arguments,
    Integer,
    MaxBytes,
    Name,
    Names,
    Neighbors,
    Number,
    Page,
    Question,
    Questions,
    Switch,
    split_bracketed,
)
from connector.scope.filters import Filter, parse_filter
from connector.settings import Format

DEFAULT_THRESHOLD = 0.2

_ExtraQuestions = Annotated[Questions, BeforeValidator(partial(split_bracketed, max_items=limits.EXTRA_QUESTIONS))]
_Wordings = Annotated[Questions, BeforeValidator(partial(split_bracketed, max_items=limits.WORDINGS))]
_Languages = Annotated[Names, BeforeValidator(partial(split_bracketed, max_items=limits.LIST_ITEMS))]


class SearchArguments(Arguments, frozen=True):
    question: Question = Field(description="One specific question, naming its product or document. * browses.")
    dataset_ids: Names = Field([], description="Dataset names or ids. Omit to search all.")
    document_ids: Names = Field([], description="File names, paths, ids, folders (guides/) or patterns (*.pdf).")
    page: Page = 1
    page_size: Integer = Field(10, ge=1, le=limits.PAGE_SIZE, description="Hits per page.")
    similarity_threshold: Number | None = Field(
        None, ge=0, le=1, description=f"Minimum score. Default {DEFAULT_THRESHOLD}, or 0 with a reranker."
    )
    vector_similarity_weight: Number = Field(0.3, ge=0, le=1, description="Weight of semantic versus keyword match.")
    top_k: Integer = Field(1024, ge=1, le=limits.TOP_K, description="Candidate pool size, not the number of hits.")
    keyword: Switch = Field(False, description="An LLM adds keywords to the question. Slow, costs money.")
    rerank_id: Name = Field("", description="Rerank model: name, name@Provider or none. Slower, may cost money.")
    force_refresh: Switch = Field(False, description="Reload cached dataset and document lists.")
    format: Format | None = Field(
        None, description="compact fits the most text. full has every field and no size limit."
    )
    max_bytes: MaxBytes = None
    metadata_condition: Annotated[InstanceOf[Filter] | None, BeforeValidator(parse_filter)] = Field(
        None, description="Search only documents whose metadata matches. With no match, the result lists the keys."
    )
    extra_questions: _ExtraQuestions = Field(
        [], max_length=limits.EXTRA_QUESTIONS, description="Other parts of the question, searched too."
    )
    wordings: _Wordings = Field(
        [],
        max_length=limits.WORDINGS,
        description="Likely phrasing in the documents: 2 rewordings and a guessed answer.",
    )
    neighbors: Neighbors = Field(0, description="Chunks to add on each side of a hit. Use a small page_size.")
    max_per_document: Integer | None = Field(None, ge=1, description="Maximum hits per document.")
    cross_languages: _Languages = Field([], description="Languages an LLM translates the question into. Costs money.")
    use_kg: Switch = Field(False, description="Also search the knowledge graph, with an LLM. Costs money.")
    toc_enhance: Switch = Field(False, description="An LLM adds hits using the table of contents. Costs money.")

    @property
    def questions(self) -> list[str]:
        """The main question and the extra questions, without duplicates."""
        return list(dict.fromkeys([self.question, *self.extra_questions]))

    @property
    def wordings_by_question(self) -> dict[str, list[str]]:
        """The wordings apply to the main question only."""
        return {self.question: self.wordings}

    @property
    def start(self) -> int:
        """The number of hits before the page."""
        return (self.page - 1) * self.page_size

    @property
    def end(self) -> int:
        """The number of hits up to the end of the page."""
        return self.page * self.page_size

    @property
    def names_its_scope(self) -> bool:
        """Whether the caller named any datasets or documents."""
        return bool(self.dataset_ids or self.document_ids)
