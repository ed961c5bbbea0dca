"""The fake's data: the datasets, documents, chunks and chat assistants of one API key."""

import hashlib
from dataclasses import dataclass, field

KEY = "ragflow-TestKey0123456789"
_FIRST_MS = 1798189979753


def make_id(*parts):
    return hashlib.md5(repr(parts).encode()).hexdigest()


def _counter_positions(index):
    return [[index + 1, *[index] * 4]]


@dataclass(eq=False)
class Chunk:
    document: "Document"
    content: str
    positions: list
    available: bool = True
    image_id: str = ""
    is_parent: bool = False
    parent: "Chunk | None" = None

    def __post_init__(self):
        self.id = make_id("parent" if self.is_parent else self.document.id, self.content)[:16]


@dataclass(eq=False)
class Document:
    dataset: "Dataset"
    name: str
    metadata: dict
    state: str = "DONE"
    chunks: list = field(default_factory=list)
    enabled: bool = True
    progress_msg: str = ""
    size: int = 325
    location: str = ""
    parsed_as: str = ""  # The name at parse time. On 0.21.1, hits keep it after the document is renamed.
    data: bytes = b""
    updated_ms: int = _FIRST_MS
    parsed_before_1_0: bool = False
    has_counters: bool = False  # The positions are chunk counters. 1.0 records no positions for such a file.
    chunk_method: str = "naive"
    parser_config: dict = field(default_factory=dict)

    def __post_init__(self):
        self.id = make_id(self.dataset.id, self.name)

    @property
    def chunk_count(self):
        return sum(not chunk.is_parent for chunk in self.chunks)

    def disable_and_enable(self):
        """Disable the document and enable it again, which also enables its parent chunks."""
        for chunk in self.chunks:
            chunk.available = True

    def touch(self):
        """Advance the update time, as RAGFlow does whenever it saves the document's row."""
        self.updated_ms = self.dataset.tick()


@dataclass(eq=False)
class Dataset:
    name: str
    model: str
    owner: str
    documents: list = field(default_factory=list)
    account: "Account | None" = None
    updated_ms: int = _FIRST_MS  # An upload advances this time. Editing a document's name or metadata does not.
    stuck_chunk_count: int | None = None
    parser_config: dict = field(default_factory=lambda: {"chunk_token_num": 512, "llm_id": "chat@Local"})

    def __post_init__(self):
        self.id = make_id(self.owner, self.name)

    def tick(self):
        return self.account.tick()

    def add(self, name, texts=(), metadata=None, positions=None):
        """Add a document. `positions` maps a chunk's index to its boxes, and defaults to those of a text file."""
        self.updated_ms = self.tick()
        document = Document(self, name, metadata or {}, updated_ms=self.updated_ms, has_counters=not positions)
        document.chunks = [
            Chunk(document, text, (positions or _counter_positions)(index)) for index, text in enumerate(texts)
        ]
        self.documents.append(document)
        return document

    def add_families(self, name, families, positions=None):
        """Add a document with a parent chunk for each list of lines. A line that repeats is stored only once."""
        document = self.add(name, positions=positions)
        children = {}
        for index, lines in enumerate(families):
            position = (positions or _counter_positions)(index)
            parent = Chunk(document, "\n".join(lines), position, available=False, is_parent=True)
            document.chunks.append(parent)
            for line in lines:
                children.pop(line, None)
                children[line] = Chunk(document, f"{line}\n", position, parent=parent)
        document.chunks += children.values()
        return document

    @property
    def chunks(self):
        return [chunk for document in self.documents for chunk in document.chunks]


@dataclass(eq=False)
class Chat:
    name: str
    datasets: list
    answer: str = "An answer."
    references: list = field(default_factory=list)

    def __post_init__(self):
        self.id = make_id("chat", self.name)


class Account:
    def __init__(self):
        self.datasets = []
        self.chats = []
        self.rerankers = ["msmarco-rerank"]
        self.broken_models = set()  # Embedding models whose provider answers 401.
        self.has_chat_model = True
        self.default_embedding_model = "minilm@Local"
        self._clock_ms = _FIRST_MS

    def tick(self):
        self._clock_ms += 1
        return self._clock_ms

    def add(self, name, model="minilm@Local", owner="ann"):
        self.datasets.append(dataset := Dataset(name, model, owner, account=self, updated_ms=self.tick()))
        return dataset

    def add_chat(self, name, datasets, **reply):
        self.chats.append(chat := Chat(name, datasets, **reply))
        return chat
