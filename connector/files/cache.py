"""The cache of document text, which all API keys of a connector share."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakKeyDictionary, WeakValueDictionary

from cachetools import LRUCache

from connector import limits
from connector.files.content import File
from connector.models import Document
from connector.ragflow import Connector

_ENTRY_BYTES = 1000  # An estimate of the memory that an entry takes in addition to its text.
_CHUNK_BYTES = 200  # The same for each chunk.
_MAX_FAILURES = 20_000


def version(document: Document) -> Hashable:
    """Return a value that changes when the document is renamed, replaced, parsed again, or gains or loses a chunk."""
    return document.name, document.updated_ms, document.size, document.chunk_count, document.state


@dataclass(slots=True)
class _Entry:
    file: File
    version: Hashable
    size: int
    used_at: float


class FileCache:
    """An LRU cache that never evicts a file which a running call may be using.

    The text in use therefore counts toward the size limit. Also, a call that reads more than fits keeps its first
    files, where a plain LRU cache would evict each file just before the next call needs it.
    """

    def __init__(self, connections: int) -> None:
        self.concurrency = max(connections // 2, 1)  # Half of the connections stay free for other callers.
        self.semaphore = asyncio.Semaphore(self.concurrency)  # Held while a document is read from RAGFlow.
        self.locks = WeakValueDictionary[Hashable, asyncio.Lock]()  # By document id.
        self.failures = LRUCache[Hashable, File](_MAX_FAILURES)  # The last failed read, by API key and document id.
        self._entries = OrderedDict[Hashable, _Entry]()
        self._size = 0
        self._call_starts: list[float] = []  # Of the running calls, oldest first.

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the files that are used during the block until the block ends."""
        self._call_starts.append(started := time.monotonic())
        try:
            yield
        finally:
            self._call_starts.remove(started)

    def get(self, document: Document, from_chunks: bool) -> File | None:
        key = document.dataset_id, document.id, from_chunks
        entry = self._entries.get(key)
        if entry is None or entry.version != version(document):
            return None
        entry.used_at = time.monotonic()
        self._entries.move_to_end(key)
        return entry.file

    def put(self, document: Document, from_chunks: bool, file: File) -> bool:
        """Store the file, and return True. Return False if the cache is full of files that are in use."""
        key = document.dataset_id, document.id, from_chunks
        if replaced := self._entries.pop(key, None):
            self._size -= replaced.size
        size = len(file.text) + len(file.chunks) * _CHUNK_BYTES + _ENTRY_BYTES
        while self._size + size > limits.FILE_CACHE_BYTES:
            oldest = next(iter(self._entries.values()), None)
            if oldest is None or oldest.used_at >= self._call_starts[0]:
                return False
            self._size -= self._entries.popitem(last=False)[1].size
        self._entries[key] = _Entry(file, version(document), size, time.monotonic())
        self._size += size
        return True


_caches = WeakKeyDictionary[Connector, FileCache]()


def cache_of(connector: Connector) -> FileCache:
    if connector not in _caches:
        _caches[connector] = FileCache(connector.settings.max_connections)
    return _caches[connector]
