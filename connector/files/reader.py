"""Read the text of many documents for one call, from the cache where possible."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus

from connector.call import Call
from connector.errors import ConnectorError, KeyRejected, OwnerOnly, TimedOut, Unavailable
from connector.files import content
from connector.files.cache import cache_of
from connector.files.content import File
from connector.models import Document
from connector.tasks import for_each, yielding

# Receives each file that was read from RAGFlow, and whether the cache had room for the file.
OnRead = Callable[[Document, File, bool], Awaitable[None]]


class Reader:
    """Use a reader within `FileCache.in_use`. `files` keeps what has been read, also if `read` raises an error."""

    def __init__(self, call: Call, on_read: OnRead, use_chunks: bool) -> None:
        """With `use_chunks`, a document is read through its chunks if its file is not text or is not served."""
        self.files: dict[str, File] = {}  # By document id. A file that does not fit in the cache is left out.
        self._call = call
        self._on_read = on_read
        self._use_chunks = use_chunks
        self._cache = cache_of(call.ragflow.connector)
        self._owner_only: set[str] = set()  # The ids of the datasets whose files RAGFlow refuses to this key.

    async def read(self, documents: Sequence[Document]) -> None:
        """Read the documents, which the call's own key must have listed.

        Raise an error if the deadline passes or RAGFlow stops answering. Documents that were never read come before
        expired and failed documents, so that repeating the call always gets further.
        """
        missing, expired = [], []
        async for document in yielding(documents):
            file = self._cached(document) or self._last_failure(document)
            if file is None:
                missing.append(document)
                continue
            self.files[document.id] = file
            if self.has_expired(file):
                expired.append(document)
        queue = [*missing, *sorted(expired, key=lambda document: self.files[document.id].expires_at)]
        numbers = itertools.count()

        async def read_with_lock(document: Document) -> None:
            self._call.progress(f"Read {next(numbers):,} of {len(queue):,} documents")
            # A concurrent call waits for this lock, and then finds the file in the cache.
            async with self._cache.locks.setdefault(document.id, asyncio.Lock()):
                await self._read_one(document)

        async with self._call.ragflow.in_time():
            await for_each(queue, read_with_lock, self._cache.concurrency)

    def has_expired(self, file: File) -> bool:
        return file.expires_at < self._call.ragflow.call_start()

    def _needs_chunks(self, document: Document) -> bool:
        return self._use_chunks and (document.dataset_id in self._owner_only or not content.is_text_file(document))

    def _cached(self, document: Document) -> File | None:
        return self._cache.get(document, self._needs_chunks(document))

    def _last_failure(self, document: Document) -> File | None:
        return self._cache.failures.get((self._call.ragflow.tenant, document.id))

    async def _read_one(self, document: Document) -> None:
        if (file := self._cached(document)) and not self.has_expired(file):
            self.files[document.id] = file
            return
        from_chunks = self._needs_chunks(document)
        failure_key = self._call.ragflow.tenant, document.id
        try:
            file = await self._fetch(document, from_chunks)
        except ConnectorError as error:
            if isinstance(error, TimedOut | KeyRejected):
                raise
            if isinstance(error, OwnerOnly):
                self._owner_only.add(document.dataset_id)
                if self._use_chunks:
                    return await self._read_one(document)
            # The failure expires at once, so the next call tries again.
            failure = File(problem=f"not downloaded: {error}", expires_at=time.monotonic())
            self.files[document.id] = self._cache.failures[failure_key] = failure
            if isinstance(error, Unavailable) and error.status in (None, HTTPStatus.TOO_MANY_REQUESTS):
                raise  # The remaining requests would fail too.
            return
        self._cache.failures.pop(failure_key, None)
        self.files.pop(document.id, None)
        if is_cached := self._cache.put(document, from_chunks, file):
            self.files[document.id] = file
        await self._on_read(document, file, is_cached)

    async def _fetch(self, document: Document, from_chunks: bool) -> File:
        if not from_chunks and document.dataset_id in self._owner_only:
            raise OwnerOnly
        async with self._cache.semaphore:
            with self._call.ragflow.limited_to(connections=1) as ragflow:
                return await (content.read_chunks if from_chunks else content.download)(ragflow, document)
