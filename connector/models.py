"""RAGFlow's objects, in a form that is the same for every RAGFlow version."""

import re
from typing import Any, NamedTuple

Json = dict[str, Any]

MARK_PREFIX = "mcp_sync_"  # The prefix of the metadata keys and upload names that a sync writes. Results hide them.
# All marks go under this one metadata key, as a JSON string. If the path had its own key, RAGFlow's search engine
# would read a path such as 2024-01-31 as a date, and then refuse every other path under that key.
MARKS_KEY = f"{MARK_PREFIX}marks"

# The files that ragflow_code reads.
SOURCE_SUFFIXES = (".py", ".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".go", ".java", ".rs")

_ADDED_TXT = re.compile(r"\.[A-Za-z]+\.txt$")


def without_dot_slash(name: str) -> str:
    """Remove each `./` that a sync put before a name to make the name unique."""
    while name.startswith("./"):
        name = name.removeprefix("./")
    return name


def without_outline(metadata: Json) -> Json:
    """Remove a PDF's bookmarks from its metadata. RAGFlow stores them as `outline`, and they can take kilobytes."""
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
        """Return a value that changes when a document is added, parsed or deleted.

        Renaming a document or editing its metadata does not change the value.
        """
        return self.document_count, self.chunk_count, self.updated_ms


class Document(NamedTuple):
    id: str
    name: str
    dataset_id: str
    metadata: Json
    state: str = ""  # The parse state, such as waiting, parsing, done, failed or stopped.
    enabled: bool = True
    chunk_count: int | None = None
    updated_ms: int | None = None
    reason: str = ""  # RAGFlow's error message, if the parse failed.
    size: int | None = None  # The file's size in bytes.
    synced_path: str = ""  # The path that a sync recorded in its marks.
    sync_name: str = ""  # The name of the sync that uploaded the document, if any.

    @property
    def path(self) -> str:
        """Return the file's path in the synced folder, without the `./` and `.txt` that a sync may add.

        Without a sync's marks, `.txt` counts as added if it follows an extension of letters, as in `lib.rs.txt`.
        """
        if self.synced_path:
            return self.synced_path
        name = without_dot_slash(self.name)
        return name.removesuffix(".txt") if name.endswith(".txt") and _ADDED_TXT.search(name) else name


class Chunk(NamedTuple):
    id: str
    content: str
    document_id: str
    document_name: str
    dataset_id: str
    similarity: float
    page: int | None  # The chunk's first page. Only PDFs and slides have pages.
    position: float | None  # Increases in reading order. None if RAGFlow recorded no position.
    enabled: bool
    image_id: str
    metadata: Json
    raw: Json  # The row from RAGFlow's reply.
    last_page: int | None = None
    term_similarity: float | None = None
    vector_similarity: float | None = None
    is_compiled: bool = False  # The chunk comes from 1.x's knowledge compilation, not from a file.
    max_similarity: float = 1.0  # The score that RAGFlow would give a perfect match.

    @property
    def document(self) -> Document:
        return Document(self.document_id, self.document_name, self.dataset_id, self.metadata)


class ChunkPage(NamedTuple):
    """One page of a document's chunk list."""

    chunks: list[Chunk]
    total: int
    in_order: bool = False  # RAGFlow sorted the list in reading order, by a field that it does not return.
    counted: int | None = None  # The document's chunk count. Unlike `total`, it excludes parent chunks.


class Query(NamedTuple):
    """A search for one question in datasets that share an embedding model and an owner."""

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
    highlight: bool  # Set for the `full` format, which also keeps RAGFlow's order and duplicate texts.
    embedding_model: str = ""  # Not sent to RAGFlow. With `rerank_id`, it selects a connection limit.

    @property
    def spends_chat_model(self) -> bool:
        """Return whether RAGFlow calls a chat model to run this search."""
        return self.keyword or self.use_kg or self.toc_enhance or bool(self.cross_languages)


class Window(NamedTuple):
    """The best hits for a query, in RAGFlow's order."""

    hits: list[Chunk]
    full: bool  # A larger window may contain more hits.
    total: int = 0  # The number of hits that RAGFlow ranked.
    shrunk: bool = False  # Fewer hits were requested, because the reply for the usual number was too large.


class Reranker(NamedTuple):
    id: str
    name: str


class Chat(NamedTuple):
    """A chat assistant that is configured in RAGFlow."""

    id: str
    name: str
    description: str
    dataset_ids: tuple[str, ...] | None  # None if RAGFlow's reply does not list the datasets.


class Answer(NamedTuple):
    """A chat assistant's answer."""

    text: str  # Cites `references` as [ID:n], counting from 0.
    references: list[Chunk]
    bare: list[int]  # The number of each plain [n] in the text. It may be a citation or part of the answer.


class Picture(NamedTuple):
    data: bytes
    media_type: str


class Reply(NamedTuple):
    """The result of a tool call."""

    text: str
    picture: Picture | None = None
    hits: int | None = None  # The number of hits, if the call was a search.
    datasets: int | None = None  # The number of datasets that were searched.
    first_document: str = ""  # The name of the first hit's document.
