"""The Python files of some datasets, downloaded, parsed and linked once. Imported at the first call of the tool."""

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
from connector.code.graph import Graph
from connector.code.model import Module
from connector.code.reader import read
from connector.code.source import Unreadable
from connector.errors import ConnectorError, Refused, TimedOut, TooLarge, Unavailable
from connector.models import MARK_PREFIX, Dataset, Document
from connector.ragflow import Connector, Ragflow, files
from connector.tasks import together

_SUFFIX = ".py"
_LEAST_BYTES = 1024  # What a file counts as in the caches, however small.
_CACHE_BYTES = limits.SOURCE_BYTES + limits.SOURCE_FILES * _LEAST_BYTES  # Room for all that one call may read.
_OVERSIZED = f"over {limits.SOURCE_FILE_BYTES // limits.MIB} MiB"
_FAILURES_TO_GIVE_UP = 20

# One thread. More would only take turns at the GIL, and a graph's queries fill its memo without a lock.
_worker = ThreadPoolExecutor(1, "code")

T = TypeVar("T")


@dataclass(slots=True)
class File:
    """Holds one of the three: its bytes until they are parsed, its module, or the reason why it has none."""

    document: Document
    data: bytes | None = None
    module: Module | None = None
    problem: str = ""
    weight: int = _LEAST_BYTES


class Index(NamedTuple):
    graph: Graph
    skipped: list[File]


class _Caches:
    """Every key starts with the digest of a credential. Sizes are bytes of source."""

    def __init__(self) -> None:
        self.files = LRUCache[Hashable, File](_CACHE_BYTES, lambda file: file.weight)
        self.graphs = LRUCache[Hashable, tuple[Graph, int]](_CACHE_BYTES, lambda entry: entry[1])  # The worker's.
        self.locks = WeakValueDictionary[Hashable, asyncio.Lock]()


_caches = WeakKeyDictionary[Connector, _Caches]()


async def on_the_worker(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, work)


async def index_of(ragflow: Ragflow, datasets: Sequence[Dataset]) -> Index:
    caches = _caches.setdefault(ragflow.connector, _Caches())
    counts = await together(files.count_named(ragflow, dataset, _SUFFIX) for dataset in datasets)
    _check_size(sum(counts), 0)  # Before hundreds of requests for the lists.
    lists = await together(_python_files(ragflow, dataset) for dataset in compress(datasets, counts))
    documents = [document for listed in lists for document in listed]
    _check_size(len(documents), sum(_listed_size(document) for document in documents if not _oversized(document)))
    downloads = [_Downloads(ragflow, caches, listed) for listed in lists if listed]
    names = {dataset.id: dataset.name for dataset in compress(datasets, counts)}
    try:
        async with ragflow.in_time():
            found = [file for each in downloads for file in await each.run()]
            for file in found:
                if file.data is not None:
                    await on_the_worker(partial(_parse, file))
            graph = await on_the_worker(partial(_link, caches, ragflow.tenant, names, found))
    except TimedOut:
        done = [file for each in downloads for file in each.done.values()]
        parsed = sum(file.data is None for file in done)
        raise Unavailable(
            f"Time ran out with {len(done):,} of {len(documents):,} Python files downloaded and {parsed:,} parsed. "
            "The work so far is kept: call again to go on, or raise RAGFLOW_TIMEOUT."
        ) from None
    return Index(graph, [file for file in found if not file.module])


async def _python_files(ragflow: Ragflow, dataset: Dataset) -> list[Document]:
    listed = await files.named(ragflow, dataset, _SUFFIX)
    # A sync uploads under a passing name, and calls the old copy ./path while the new one parses.
    replaced = {normpath(document.name) for document in listed if document.name.startswith("./")}
    found = [
        document
        for document in listed
        if document.enabled
        and document.name.lower().endswith(_SUFFIX)
        and not document.name.startswith(MARK_PREFIX)
        and (document.state == "done" or document.name not in replaced)
    ]
    return sorted(found, key=lambda document: (document.name, document.id))


def _listed_size(document: Document) -> int:
    return document.size or 0


def _oversized(document: Document) -> bool:
    return _listed_size(document) > limits.SOURCE_FILE_BYTES


def _check_size(count: int, size: int) -> None:
    if count > limits.SOURCE_FILES or size > limits.SOURCE_BYTES:
        found = f"{count:,} Python files" if count > limits.SOURCE_FILES else f"{size / limits.MIB:.1f} MiB of Python"
        raise Refused(
            f"That is {found}, and the limit is {limits.SOURCE_FILES:,} files and {limits.SOURCE_BYTES // limits.MIB} "
            "MiB. Name one dataset in dataset_id, split a large one, or search with ragflow_retrieval."
        )


def _parse(file: File) -> None:
    if file.data is None:  # A concurrent call has already parsed the file.
        return
    try:
        file.module = read(file.document.name, file.data, file.document.dataset_id)
    except Unreadable as error:
        file.problem = str(error)
    file.data = None


def _link(caches: _Caches, tenant: bytes, dataset_names: dict[str, str], found: list[File]) -> Graph:
    key = (tenant, *dataset_names.items())
    modules = [file.module for file in found if file.module]
    if key in caches.graphs:
        if caches.graphs[key][0].modules == modules:
            return caches.graphs[key][0]
        del caches.graphs[key]  # Before its successor takes as much room again.
    graph = Graph(modules, dataset_names)
    weight = _LEAST_BYTES + sum(file.weight for file in found)
    caches.graphs[key] = graph, min(weight, _CACHE_BYTES)
    return graph


class _Downloads:
    """One call's pass over one dataset's files."""

    def __init__(self, ragflow: Ragflow, caches: _Caches, documents: list[Document]) -> None:
        self._ragflow = ragflow
        self._caches = caches
        self._documents = documents
        self._failures: list[str] = []
        self._has_any_file = False
        self.done: dict[str, File] = {}

    async def run(self) -> list[File]:
        tenant = self._ragflow.tenant
        # A call that arrives meanwhile waits, and then finds the files in the cache.
        async with self._caches.locks.setdefault((tenant, self._documents[0].dataset_id), asyncio.Lock()):
            for document in self._documents:
                file = self._caches.files.get((tenant, document.id))
                if file and _version(file.document) == _version(document):
                    self.done[document.id] = file
                    self._has_any_file = True
            wanted = iter([document for document in self._documents if document.id not in self.done])

            async def keep_going() -> None:
                for document in wanted:
                    self.done[document.id] = await self._download(document)

            # Half of the connections stay free for other callers.
            connections = max(self._ragflow.connector.settings.max_connections // 2, 1)
            await together(keep_going() for _ in range(connections))
        return [self.done[document.id] for document in self._documents]

    async def _download(self, document: Document) -> File:
        if _oversized(document):
            return File(document, problem=_OVERSIZED)
        if len(self._failures) >= _FAILURES_TO_GIVE_UP and not self._has_any_file:
            return File(document, problem=self._failures[-1])
        try:
            data = await files.download(self._ragflow, document, limits.SOURCE_FILE_BYTES)
        except TooLarge:
            file = File(document, problem=_OVERSIZED)
        except ConnectorError as error:
            if error.status is None:  # No reply at all, so the next file would fare no better.
                raise
            self._failures.append(f"not downloaded: {error}")
            return File(document, problem=self._failures[-1])  # Not cached, so the next call tries again.
        else:
            file = File(document, data, weight=max(len(data), _LEAST_BYTES))
        self._caches.files[self._ragflow.tenant, document.id] = file
        self._has_any_file = True
        return file


def _version(document: Document) -> Hashable:
    return document.name, document.updated_ms, document.size
