"""Search the documents of a call, continuing where an earlier call with the same text stopped.

The file cache alone would not be enough to continue, because the documents can be larger than the cache. So a search
also remembers the matching lines of the documents that it has read from RAGFlow.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from connector import limits
from connector.call import Call
from connector.errors import ConnectorError, Refused, TimedOut, Unavailable
from connector.files.cache import version
from connector.files.content import File
from connector.files.reader import Reader
from connector.grep.matching import Line, Matcher
from connector.models import Document
from connector.ragflow import Connector
from connector.tasks import ThreadPool, yielding

_OVERHEAD_BYTES = 250  # An estimate of the memory of a remembered document or line, apart from its text.
_SECRET_BYTES = 3500  # The length of a 4,096-bit private key, the longest common secret.

# A late page of a million matches takes seconds, so this work stays off the threads that score retrieval hits.
run_in_worker = ThreadPool(2, "grep").run


class OutOfRoom(Refused):
    """A search can neither cache a file nor remember the file's matches."""


class _Remembered(NamedTuple):
    version: Hashable
    file: File  # Without its text.
    lines: list[Line]
    size: int


@dataclass
class _Progress:
    documents: dict[str, _Remembered] = field(default_factory=dict)
    size: int = _OVERHEAD_BYTES


@dataclass
class Findings:
    matches: list[tuple[Document, Iterable[Line]]] = field(default_factory=list)
    total: int = 0  # The number of matching lines.
    read: int = 0  # The number of documents that were searched.
    expired: int = 0  # How many of those were searched in chunks that are older than RAGFLOW_CACHE_TTL.
    skipped: list[tuple[Document, str]] = field(default_factory=list)  # Documents that cannot be read, and why.
    guessed: list[Document] = field(default_factory=list)  # Documents whose encoding was guessed.
    not_reached: int = 0  # The number of documents that were left for a later call.
    stopped_by: ConnectorError | None = None


_progress_by_search = WeakKeyDictionary[Connector, LRUCache[Hashable, _Progress]]()


class Search:
    def __init__(self, call: Call, text: str, ignore_case: bool) -> None:
        self._matcher = Matcher(text, ignore_case, _SECRET_BYTES if call.settings.mask_secrets else 0)
        self._reader = Reader(call, self._remember, use_chunks=True)
        self._key = call.ragflow.tenant, text, ignore_case
        self._saved = _progress_by_search.setdefault(
            call.ragflow.connector, LRUCache(2 * limits.GREP_MATCH_BYTES, attrgetter("size"))
        )
        self._progress = self._saved.get(self._key) or _Progress()

    async def run(self, documents: Sequence[Document]) -> Findings:
        """Search as many documents as time and memory allow. Call this within `FileCache.in_use`."""
        new, expired = [], []
        async for document in yielding(documents):
            if not (remembered := self._remembered(document)):
                new.append(document)
            elif self._reader.has_expired(remembered.file):
                expired.append(document)
        stopped_by = None
        try:
            await self._reader.read(new)
            await self._reader.read(sorted(expired, key=lambda each: self._progress.documents[each.id].file.expires_at))
        except (Unavailable, OutOfRoom) as error:
            stopped_by = error
        findings = await run_in_worker(self._collect, documents)
        if stopped_by and not isinstance(stopped_by, TimedOut | OutOfRoom) and not findings.read:
            raise stopped_by
        # The traceback refers to this frame, and the cycle would keep the files in memory.
        findings.stopped_by = stopped_by and stopped_by.with_traceback(None)
        return findings

    def _remembered(self, document: Document) -> _Remembered | None:
        remembered = self._progress.documents.get(document.id)
        return remembered if remembered and remembered.version == version(document) else None

    async def _remember(self, document: Document, file: File, is_cached: bool) -> None:
        # Other calls may evict a cached file before this search is repeated, so its matches are worth keeping too.
        # But half of the room is reserved for the files that are not cached.
        limit = limits.GREP_MATCH_BYTES // 2 if is_cached else limits.GREP_MATCH_BYTES
        remembered = await run_in_worker(self._reduce, document, file, limit - self._progress.size)
        if outdated := self._progress.documents.pop(document.id, None):
            self._progress.size -= outdated.size
        if remembered and self._progress.size + remembered.size <= limit:
            self._progress.documents[document.id] = remembered
            self._progress.size += remembered.size
            self._saved[self._key] = self._progress
        elif not is_cached:
            raise OutOfRoom("The documents and their matches do not fit in memory.")

    def _reduce(self, document: Document, file: File, room: int) -> _Remembered | None:
        """Reduce a file to its matching lines, or return None if they take more than `room` bytes."""
        lines, size = [], _OVERHEAD_BYTES
        for line in self._matcher.lines(file):
            lines.append(line)
            size += len(line.text) + len(line.before) + len(line.after) + _OVERHEAD_BYTES
            if size > room:
                return None
        return _Remembered(version(document), replace(file, text=b"", chunks=()), lines, size)

    def _collect(self, documents: Sequence[Document]) -> Findings:
        findings = Findings()
        for document in documents:
            lines: Iterable[Line]
            if file := self._reader.files.get(document.id):
                count, lines = self._matcher.count(file), self._matcher.lines(file)
            elif remembered := self._remembered(document):
                file, count, lines = remembered.file, len(remembered.lines), remembered.lines
            else:
                findings.not_reached += 1
                continue
            if file.problem:
                findings.skipped.append((document, file.problem))
                continue
            if file.is_encoding_guessed:
                findings.guessed.append(document)
            findings.read += 1
            findings.expired += self._reader.has_expired(file)
            findings.total += count
            if count:
                findings.matches.append((document, lines))
        return findings
