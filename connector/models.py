"""What the connector knows of RAGFlow's objects, the same on every version."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Dataset:
    id: str
    name: str
    description: str
    owner: str
    embedding_model: str
    embedding_model_name: str
    document_count: int | None
    chunk_count: int | None

    @property
    def empty(self) -> bool:
        return self.chunk_count == 0


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    name: str
    dataset_id: str
    metadata: Json = field(default_factory=dict)
    state: str = ""
    enabled: bool = True
    chunk_count: int | None = None
    updated_ms: int | None = None


@dataclass(frozen=True, slots=True)
class Chunk:
    id: str
    content: str
    document_id: str
    document_name: str
    dataset_id: str
    similarity: float
    page: int | None  # Only a real page of a PDF or slide file.
    position: float | None  # Grows in reading order; None where RAGFlow recorded no order.
    enabled: bool
    image_id: str
    metadata: Json
    raw: Json


@dataclass(frozen=True, slots=True)
class ChunkPage:
    chunks: list[Chunk]
    total: int


@dataclass(frozen=True)
class Query:
    """One question to datasets that share an embedding model and an owner."""

    question: str
    dataset_ids: tuple[str, ...]
    document_ids: tuple[str, ...]
    similarity_threshold: float
    vector_similarity_weight: float
    top_k: int
    rerank_id: str
    keyword: bool
    cross_languages: tuple[str, ...]
    use_kg: bool
    toc_enhance: bool
    highlight: bool

    @property
    def spends_chat_model(self) -> bool:
        return self.keyword or self.use_kg or self.toc_enhance or bool(self.cross_languages)


@dataclass(frozen=True, slots=True)
class Window:
    """The best hits for a query, in RAGFlow's order."""

    hits: list[Chunk]
    full: bool  # A larger window may hold more.


@dataclass(frozen=True, slots=True)
class Reranker:
    id: str
    name: str


@dataclass(frozen=True, slots=True)
class Chat:
    id: str
    name: str
    description: str
    dataset_ids: tuple[str, ...] | None  # None where RAGFlow did not say.


@dataclass(frozen=True, slots=True)
class Answer:
    text: str  # Cites `references` as [ID:n], counting from 0.
    references: list[Chunk]


@dataclass(frozen=True, slots=True)
class Picture:
    data: bytes
    media_type: str


@dataclass(frozen=True, slots=True)
class Reply:
    """What a tool returns."""

    text: str
    picture: Picture | None = None
