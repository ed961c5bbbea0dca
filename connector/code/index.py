"""Download the Python files of some datasets, parse them and build their call graph. Each step is cached.

This module is imported on the first call of the tool.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import compress
from posixpath import normpath
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from cachetools import LRUCache

from connector import limits
from connector.code.file_summary import Module
from connector.code.graph import Graph
from connector.code.reader import read
from connector.code.source import UnreadableSource
from connector.errors import ConnectorError, Refused, TimedOut, TooLarge, Unavailable
from connector.models import MARK_PREFIX, Dataset, Document
from connector.ragflow import Connector, Ragflow
from connector.tasks import together

_SUFFIX = ".py"
_MIN_FILE_WEIGHT = 1024  # A smaller file still counts as this many bytes in the caches.
_CACHE_BYTES = limits.SOURCE_BYTES + limits.SOURCE_FILES * _MIN_FILE_WEIGHT  # Enough for the largest allowed call.
_OVERSIZED = f"over {limits.SOURCE_FILE_BYTES // limits.MIB} MiB"
_MAX_FAILURES = 20  # Stop downloading a dataset after this many failures, if none of its files could be read.

# Parsing and graph queries share one thread. More threads would only compete for the GIL, and a graph is not
# thread-safe.
_worker = ThreadPoolExecutor(1, "code")

T = TypeVar("T")


@dataclass(slots=True)
class SourceFile:
    """A Python document.

    `data` is set until the file is parsed. Afterwards either `module` is set, or `problem` says why it was skipped.
    """

    document: Document
    data: bytes | None = None
    module: Module | None = None
    problem: str = ""
    weight: int = _MIN_FILE_WEIGHT  # The size that the file counts as in the caches.


class CodeIndex(NamedTuple):
    """The call graph of the readable files, and the files that could not be read."""

    graph: Graph
    skipped: list[SourceFile]


class _Caches:
    """The caches of one connector. Every key starts with the digest of a credential. Sizes are bytes of source."""

    def __init__(self) -> None:
        self.files = LRUCache[Hashable, SourceFile](_CACHE_BYTES, lambda file: file.weight)
        # Each entry is a graph and its weight. Only the worker thread uses this cache.
        self.graphs = LRUCache[Hashable, tuple[Graph, int]](_CACHE_BYTES, lambda entry: entry[1])
        self.locks = WeakValueDictionary[Hashable, asyncio.Lock]()


_caches = WeakKeyDictionary[Connector, _Caches]()


async def run_in_worker(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, work)


async def load_index(ragflow: Ragflow, datasets: Sequence[Dataset]) -> CodeIndex:
    """Return an up-to-date index of the datasets. Only new and changed files are downloaded and parsed."""
    caches = _caches.setdefault(ragflow.connector, _Caches())
    counts = await together(ragflow.count_documents(dataset, _SUFFIX) for dataset in datasets)
    _check_size(sum(counts), 0)  # Fail early, because listing too many files could take hundreds of requests.
    lists = await together(_python_files(ragflow, dataset) for dataset in compress(datasets, counts))
    documents = [document for listed in lists for document in listed]
    total_bytes = sum(_listed_size(document) for document in documents if not _oversized(document))
    _check_size(len(documents), total_bytes)
    downloads = [_Downloads(ragflow, caches, listed) for listed in lists if listed]
    names = {dataset.id: dataset.name for dataset in compress(datasets, counts)}
    try:
        async with ragflow.in_time():
            source_files = [file for each in downloads for file in await each.run()]
            for file in source_files:
                if file.data is not None:
                    await run_in_worker(partial(_parse, file))
            graph = await run_in_worker(partial(_get_or_build_graph, caches, ragflow.tenant, names, source_files))
    except TimedOut:
        done = [file for each in downloads for file in each.done.values()]
        parsed = sum(file.data is None for file in done)
        raise Unavailable(
            f"The call timed out with {len(done):,} of {len(documents):,} Python files downloaded and "
            f"{parsed:,} parsed. Progress is kept: call again to continue, or raise RAGFLOW_TIMEOUT."
        ) from None
    return CodeIndex(graph, [file for file in source_files if not file.module])


async def _python_files(ragflow: Ragflow, dataset: Dataset) -> list[Document]:
    """List the enabled Python documents of a dataset, without the duplicates that a running sync creates."""
    listed = await ragflow.uncached_documents(dataset.id, _SUFFIX)
    # Sync uploads a file under a temporary name that starts with MARK_PREFIX. While RAGFlow parses the new copy, the
    # old copy is named ./path.
    replaced = {normpath(document.name) for document in listed if document.name.startswith("./")}
    documents = [
        document
        for document in listed
        if document.enabled
        and document.name.lower().endswith(_SUFFIX)
        and not document.name.startswith(MARK_PREFIX)
        and (document.state == "done" or document.name not in replaced)
    ]
    return sorted(documents, key=lambda document: (document.name, document.id))


def _listed_size(document: Document) -> int:
    return document.size or 0


def _oversized(document: Document) -> bool:
    return _listed_size(document) > limits.SOURCE_FILE_BYTES


def _check_size(count: int, size: int) -> None:
    """Refuse the call if the number of files or their total bytes exceed the limits."""
    if count > limits.SOURCE_FILES or size > limits.SOURCE_BYTES:
        found = f"{count:,} Python files" if count > limits.SOURCE_FILES else f"{size / limits.MIB:.1f} MiB of Python"
        raise Refused(
            f"The datasets contain {found}, but the limit is {limits.SOURCE_FILES:,} files and "
            f"{limits.SOURCE_BYTES // limits.MIB} MiB. Name one dataset in dataset_id, split a large dataset, "
            "or search with ragflow_retrieval."
        )


def _parse(file: SourceFile) -> None:
    if file.data is None:  # A concurrent call has already parsed the file.
        return
    try:
        file.module = read(file.document.name, file.data, file.document.dataset_id)
    except UnreadableSource as error:
        file.problem = str(error)
    file.data = None


def _get_or_build_graph(
    caches: _Caches, tenant: bytes, dataset_names: dict[str, str], source_files: list[SourceFile]
) -> Graph:
    """Return the cached graph if it has the same modules. Otherwise build and cache a new graph."""
    key = (tenant, *dataset_names.items())
    modules = [file.module for file in source_files if file.module]
    if key in caches.graphs:
        if caches.graphs[key][0].modules == modules:
            return caches.graphs[key][0]
        del caches.graphs[key]  # Free the old graph first, so that two graphs are not in memory together.
    graph = Graph(modules, dataset_names)
    weight = _MIN_FILE_WEIGHT + sum(file.weight for file in source_files)
    caches.graphs[key] = graph, min(weight, _CACHE_BYTES)
    return graph


class _Downloads:
    """Fetches the files of one dataset for one call, from the cache where possible."""

    def __init__(self, ragflow: Ragflow, caches: _Caches, documents: list[Document]) -> None:
        self._ragflow = ragflow
        self._caches = caches
        self._documents = documents
        self._failures: list[str] = []
        self._has_any_file = False
        self.done: dict[str, SourceFile] = {}

    async def run(self) -> list[SourceFile]:
        tenant = self._ragflow.tenant
        # A concurrent call waits for this lock, and then finds the files in the cache.
        async with self._caches.locks.setdefault((tenant, self._documents[0].dataset_id), asyncio.Lock()):
            for document in self._documents:
                file = self._caches.files.get((tenant, document.id))
                if file and _version(file.document) == _version(document):
                    self.done[document.id] = file
                    self._has_any_file = True
            remaining = iter([document for document in self._documents if document.id not in self.done])

            async def download_remaining() -> None:
                for document in remaining:
                    self.done[document.id] = await self._download(document)

            # Half of the connections stay free for other callers.
            connections = max(self._ragflow.connector.settings.max_connections // 2, 1)
            await together(download_remaining() for _ in range(connections))
        return [self.done[document.id] for document in self._documents]

    async def _download(self, document: Document) -> SourceFile:
        if _oversized(document):
            return SourceFile(document, problem=_OVERSIZED)
        if len(self._failures) >= _MAX_FAILURES and not self._has_any_file:
            return SourceFile(document, problem=self._failures[-1])
        try:
            data = await self._ragflow.download(document, limits.SOURCE_FILE_BYTES)
        except TooLarge:
            file = SourceFile(document, problem=_OVERSIZED)
        except ConnectorError as error:
            if error.status is None:  # RAGFlow did not reply, so the remaining downloads would fail too.
                raise
            self._failures.append(f"not downloaded: {error}")
            # A failure is not cached, so the next call retries the download.
            return SourceFile(document, problem=self._failures[-1])
        else:
            file = SourceFile(document, data, weight=max(len(data), _MIN_FILE_WEIGHT))
        self._caches.files[self._ragflow.tenant, document.id] = file
        self._has_any_file = True
        return file


def _version(document: Document) -> Hashable:
    """Return a value that changes when the document is renamed or its content changes."""
    return document.name, document.updated_ms, document.size
