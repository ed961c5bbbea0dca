"""Parse the source files of some datasets and build their call graph. Both steps are cached.

This module is imported on the first call of the tool.
"""

import asyncio
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary, finalize

from connector import limits
from connector.call import Call
from connector.code.file_summary import Module
from connector.code.graph import Graph
from connector.code.languages import is_source
from connector.code.reader import read
from connector.code.source import UnreadableSource
from connector.errors import Busy, Refused, TimedOut, Unavailable
from connector.files.cache import cache_of
from connector.files.content import File
from connector.files.listing import list_documents
from connector.files.reader import Reader
from connector.models import Dataset, Document
from connector.ragflow import Connector
from connector.tasks import ThreadPool

_OVERSIZED = f"over {limits.SOURCE_FILE_BYTES // limits.MIB} MiB"
_READ_FEWER = 'Read fewer: give a folder or a pattern in document_ids, such as "src/", or one dataset in dataset_id.'
_TOKENS_PER_FILE = 50  # An empty file takes as much memory as this many tokens.

# Parsing and graph queries share one thread. More threads would only compete for the GIL, and a graph is not
# thread-safe.
run_in_worker = ThreadPool(1, "code").run


class CodeIndex(NamedTuple):
    """The call graph of the readable files, and the files that could not be read, each with the reason."""

    graph: Graph
    skipped: list[tuple[Document, str]]
    left_out: list[str]  # Notes on disabled source files and unfinished uploads.
    is_narrowed: bool  # The call selected some documents.


class _ParseCache:
    """The modules and graphs of one connector. Each of the two is limited to SOURCE_TOKENS."""

    def __init__(self) -> None:
        self.modules = WeakKeyDictionary[File, Module | str]()  # A string says why the file cannot be parsed.
        self._graphs: dict[Hashable, Graph] = {}  # The last is the newest.
        self._lock = asyncio.Lock()

    async def parse(self, files: dict[File, Document]) -> None:
        if all(file in self.modules for file in files):
            return
        async with self._lock:
            tokens = _tokens(self.modules.values())
            for file in (file for file in files if file not in self.modules):
                module = await run_in_worker(_parse, file, files[file])
                tokens += _tokens([module])
                if tokens > limits.SOURCE_TOKENS:
                    self._keep_only(files)
                    tokens = _tokens([*self.modules.values(), module])
                if tokens > limits.SOURCE_TOKENS:
                    raise Refused(f"The source files have over {limits.SOURCE_TOKENS:,} tokens. {_READ_FEWER}")
                self.modules[file] = module
                finalize(file, self._graphs.clear)  # A graph would keep the module of an evicted file in memory.

    def _keep_only(self, files: Iterable[File]) -> None:
        self.modules = WeakKeyDictionary({file: self.modules[file] for file in files if file in self.modules})
        self._graphs.clear()

    def graph(self, modules: Sequence[Module], dataset_names: dict[str, str]) -> Graph:
        key = *dataset_names.items(), *map(id, modules)
        if not (graph := self._graphs.pop(key, None)):
            tokens = _tokens(modules)
            for other_key, other in reversed(list(self._graphs.items())):
                tokens += _tokens(other.modules)
                if tokens > limits.SOURCE_TOKENS:
                    self._graphs.pop(other_key, None)
            graph = Graph(modules, dataset_names)
        if modules:
            self._graphs[key] = graph
        return graph


_caches = WeakKeyDictionary[Connector, _ParseCache]()


async def load_index(call: Call, datasets: Sequence[Dataset], references: Sequence[str]) -> CodeIndex:
    """Return an up-to-date index of the datasets, or of the documents in them that `references` select."""
    listed = await list_documents(call.ragflow, datasets, references)
    documents = [document for document in listed.enabled if is_source(document.path)]
    wanted = [document for document in documents if (document.size or 0) <= limits.SOURCE_FILE_BYTES]
    _check_size([document.size or 0 for document in wanted])
    reader = Reader(call, _require_room, use_chunks=False)
    cache = _caches.setdefault(call.ragflow.connector, _ParseCache())
    with cache_of(call.ragflow.connector).in_use():
        try:
            await reader.read(wanted)
            files = {reader.files[document.id]: document for document in wanted}
            async with call.ragflow.in_time():
                await cache.parse(files)
        except TimedOut:
            raise Unavailable(
                f"The call timed out with {len(reader.files):,} of {len(wanted):,} source files downloaded and "
                f"{sum(file in cache.modules for file in reader.files.values()):,} parsed. Progress is kept: call "
                "again to continue, read fewer files with document_ids, or raise RAGFLOW_TIMEOUT."
            ) from None
        modules = {file: module for file in files if isinstance(module := cache.modules[file], Module)}
        skipped = [(document, str(cache.modules[file])) for file, document in files.items() if file not in modules]
        skipped += [(document, _OVERSIZED) for document in documents if document.id not in reader.files]
        projects = {document.dataset_id for document in documents}
        names = {dataset.id: dataset.name for dataset in datasets if dataset.id in projects}
        graph = await run_in_worker(cache.graph, list(modules.values()), dict(sorted(names.items())))
    left_out = listed._replace(disabled=[each for each in listed.disabled if is_source(each.path)]).notes()
    return CodeIndex(graph, skipped, left_out, is_narrowed=bool(references))


def _tokens(modules: Iterable[Module | str]) -> int:
    return sum(module.tokens + _TOKENS_PER_FILE for module in modules if isinstance(module, Module))


def _check_size(sizes: Sequence[int]) -> None:
    if len(sizes) > limits.SOURCE_FILES or sum(sizes) > limits.SOURCE_BYTES:
        raise Refused(
            f"There are {len(sizes):,} source files with {sum(sizes) / limits.MIB:.1f} MiB, but the limit is "
            f"{limits.SOURCE_FILES:,} files and {limits.SOURCE_BYTES // limits.MIB} MiB. {_READ_FEWER}"
        )


async def _require_room(document: Document, file: File, is_cached: bool) -> None:
    if not is_cached:
        raise Busy("The file cache is full of text that other calls are using. Try again in a minute.")


def _parse(file: File, document: Document) -> Module | str:
    if file.problem:
        return file.problem
    if len(file.text) > limits.SOURCE_FILE_BYTES:
        return _OVERSIZED
    try:
        return read(document.path, file.text, document.dataset_id)
    except UnreadableSource as error:
        return str(error)
