"""What the connector knows of RAGFlow's objects, the same on every version."""

from typing import Any, NamedTuple

Json = dict[str, Any]


class Dataset(NamedTuple):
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


class Document(NamedTuple):
    id: str
    name: str
    dataset_id: str
    metadata: Json
    state: str = ""
    enabled: bool = True
    chunk_count: int | None = None
    updated_ms: int | None = None


class Chunk(NamedTuple):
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

    @property
    def document(self) -> Document:
        return Document(self.document_id, self.document_name, self.dataset_id, self.metadata)


class ChunkPage(NamedTuple):
    chunks: list[Chunk]
    total: int


class Query(NamedTuple):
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


class Window(NamedTuple):
    """The best hits for a query, in RAGFlow's order."""

    hits: list[Chunk]
    full: bool  # A larger window may hold more.


class Reranker(NamedTuple):
    id: str
    name: str


class Chat(NamedTuple):
    id: str
    name: str
    description: str
    dataset_ids: tuple[str, ...] | None  # None where RAGFlow did not say.


class Answer(NamedTuple):
    text: str  # Cites `references` as [ID:n], counting from 0.
    references: list[Chunk]
    bare: list[int]  # The n of each bare [n] in the text, which may be a citation or a value.


class Picture(NamedTuple):
    data: bytes
    media_type: str


class Reply(NamedTuple):
    """What a tool returns."""

    text: str
    picture: Picture | None = None
