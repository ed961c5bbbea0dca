"""What one API key can see."""

import hashlib
from dataclasses import dataclass, field

KEY = "ragflow-TestKey0123456789"


def make_id(*parts):
    return hashlib.md5(repr(parts).encode()).hexdigest()


@dataclass(eq=False)
class Chunk:
    document: "Document"
    content: str
    positions: list
    available: bool = True
    image_id: str = ""

    def __post_init__(self):
        self.id = make_id(self.document.id, self.content)[:16]


@dataclass(eq=False)
class Document:
    dataset: "Dataset"
    name: str
    metadata: dict
    state: str = "DONE"
    chunks: list = field(default_factory=list)

    def __post_init__(self):
        self.id = make_id(self.dataset.id, self.name)


@dataclass(eq=False)
class Dataset:
    name: str
    model: str
    owner: str
    documents: list = field(default_factory=list)

    def __post_init__(self):
        self.id = make_id(self.owner, self.name)

    def add(self, name, texts=(), metadata=None, positions=lambda i: [[i + 1, i, i, i, i]]):
        """A document. By default its positions are the counters that RAGFlow gives to text files."""
        document = Document(self, name, metadata or {})
        document.chunks = [Chunk(document, text, positions(index)) for index, text in enumerate(texts)]
        self.documents.append(document)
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
        self.broken_models = set()  # Their provider answers 401.
        self.has_chat_model = True

    def add(self, name, model="minilm@Local", owner="ann"):
        self.datasets.append(dataset := Dataset(name, model, owner))
        return dataset

    def add_chat(self, name, datasets, **reply):
        self.chats.append(chat := Chat(name, datasets, **reply))
        return chat
