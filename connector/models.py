"""What the connector knows of RAGFlow's objects, the same on every version."""

from typing import Any, NamedTuple

Json = dict[str, Any]

MARK_PREFIX = "mcp_sync_"  # Starts the metadata keys and upload names of a sync, which no result shows.


def without_outline(metadata: Json) -> Json:
    """The metadata without a PDF's bookmarks, which RAGFlow stores as `outline` and which can take kilobytes."""
    outline = metadata.get("outline")
    is_bookmarks = isinstance(outline, list) and all(isinstance(entry, dict) and "depth" in entry for entry in outline)
    return {key: value for key, value in metadata.items() if key != "outline"} if is_bookmarks else metadata


class Dataset(NamedTuple):
    id: str
    name: str
    description: str
    owner: str
    embedding_model: str
    embedding_model_name: str
    document_count: int | None
    chunk_count: int | None
    updated_ms: int | None = None

    @property
    def empty(self) -> bool:
        return self.chunk_count == 0

    @property
    def version(self) -> tuple[int | None, ...]:
        """It changes when a document is added, parsed or deleted, but not when one is renamed or its metadata is."""
        return self.document_count, self.chunk_count, self.updated_ms


class Document(NamedTuple):
    id: str
    name: str
    dataset_id: str
    metadata: Json
    state: str = ""
    enabled: bool = True
    chunk_count: int | None = None
    updated_ms: int | None = None
    reason: str = ""  # RAGFlow's words on why the parse failed.
    size: int | None = None  # Of the file, in bytes.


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
    last_page: int | None = None
    term_similarity: float | None = None
    vector_similarity: float | None = None
    is_compiled: bool = False  # From the knowledge that 1.x compiles, and not from a file.
    max_similarity: float = 1.0  # The score that RAGFlow would give a perfect match.

    @property
    def document(self) -> Document:
        return Document(self.document_id, self.document_name, self.dataset_id, self.metadata)


class ChunkPage(NamedTuple):
    chunks: list[Chunk]
    total: int
    in_order: bool = False  # RAGFlow sorted them by their number in the document, which no reply shows.
    counted: int | None = None  # The document's own count, which leaves out parent chunks.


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
    embedding_model: str = ""  # Not sent to RAGFlow. Requests for the same model share a connection limit.

    @property
    def spends_chat_model(self) -> bool:
        return self.keyword or self.use_kg or self.toc_enhance or bool(self.cross_languages)


class Window(NamedTuple):
    """The best hits for a query, in RAGFlow's order."""

    hits: list[Chunk]
    full: bool  # A larger window may hold more.
    total: int = 0  # The hits that RAGFlow ranked.
    shrunk: bool = False  # The usual window was too large a reply.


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
    hits: int | None = None
    datasets: int | None = None  # How many were searched.
