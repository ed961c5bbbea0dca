"""The routes that read from RAGFlow."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from connector import limits
from connector.errors import (
    ConnectorError,
    FailedReply,
    Missing,
    ModelFailed,
    OwnerOnly,
    Refused,
    TimedOut,
    TooLarge,
    UnknownRoute,
)
from connector.models import Answer, Chat, Chunk, ChunkPage, Dataset, Document, Json, Picture, Query, Reranker, Window
from connector.ragflow import endpoints, envelope, parse, search_route
from connector.ragflow.cache import Cache, Entry
from connector.ragflow.caller import API, DATASETS, Caller
from connector.ragflow.list_cache import ListCache
from connector.ragflow.paging import ROWS_PER_PAGE
from connector.ragflow.pool import Connector
from connector.ragflow.session import PoolTimeout, Request

_MAX_LISTED_CHUNKS = 10_000  # The limit of RAGFlow's search engine.
_RUN_FILTERS = {"failed": "FAIL", "parsing": "RUNNING"}  # Before 1.0.
_INGESTION_FILTERS = {"failed": ["FAILED"], "parsing": ["CREATED", "SCHEDULED", "RUNNING"]}  # From 1.0.

T = TypeVar("T")


class Ragflow(Caller):
    """Reads datasets, documents, chunks and answers with one API key."""

    page_size = ROWS_PER_PAGE

    def __init__(self, connector: Connector, key: str) -> None:
        super().__init__(connector, key)
        self.lists = ListCache(self)

    @contextmanager
    def limited_to(self, connections: int) -> Iterator["Ragflow"]:
        """Yield a client for a part of this call. It uses at most `connections`, and has its own memory limit."""
        part = Ragflow(self.connector, self.key)
        part._call_start, part._semaphore = self._call_start, asyncio.Semaphore(connections)
        try:
            yield part
        finally:
            self.requests += part.requests
            self.cache_hits += part.cache_hits
            self.cache_misses += part.cache_misses

    def renew(self, long_lists: bool = True) -> bool:
        """Fetch cached data again when it is next needed. Return whether older data has been used.

        Without `long_lists`, lists that take many requests are only checked for uploads, parses and deletions.
        """
        return self.lists.renew(long_lists)

    async def cached(self, cache: Cache, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        """Return the value that is cached for this API key, or else the result of `fetch`."""
        return await self.lists.get_value(cache, key, fetch)

    async def datasets(self, current: bool = False) -> list[Dataset]:
        """Return the datasets that the key can see. With `current`, a cached list is checked against RAGFlow."""
        return list((await self.lists.datasets(current)).values())

    async def uncached_datasets(self) -> list[Dataset]:
        return await self.all_rows(DATASETS, "datasets", parse.dataset)

    async def documents(self, dataset_id: str, name_part: str = "") -> list[Document]:
        """Return a dataset's documents, or those whose names contain `name_part`."""
        return await self.lists.documents(dataset_id, name_part)

    async def documents_of(self, datasets: Sequence[Dataset]) -> list[Document]:
        return await self.lists.documents_of(datasets)

    async def current_documents(self, datasets: Sequence[Dataset]) -> list[Document]:
        """Like `documents_of`, but names and enabled flags are up to date too. It costs a request for each dataset."""
        return await self.lists.current_documents(datasets)

    def held_document(self, dataset_id: str, document_id: str) -> Document | None:
        """Return a document if it is cached. No request is sent."""
        return self.lists.peek_document(dataset_id, document_id)

    async def holds_text(self, dataset: Dataset) -> bool:
        """Return whether the dataset may have text to search. RAGFlow's chunk count can be stuck at 0."""
        if not dataset.empty or not dataset.document_count:
            return not dataset.empty

        async def fetch() -> bool:
            documents, total = await self.document_page(dataset.id, "", 1, ROWS_PER_PAGE)
            return total > len(documents) or any(document.chunk_count for document in documents)

        return await self.cached(self.connector.lookups, ("holds text", dataset.id, dataset.version), fetch)

    async def latest_documents(self, dataset_id: str, state: str = "") -> tuple[list[Document], int]:
        """Return a page of the most recently updated documents, and the total.

        `state` can be "failed" or "parsing". Before 0.21.1, RAGFlow ignores it.
        """
        query: Json = {"orderby": "update_time", "page_size": ROWS_PER_PAGE}
        if state in _RUN_FILTERS:
            query["ingestion_status"] = _INGESTION_FILTERS[state]
            with suppress(Missing):  # 1.x also reads `run`, and refuses the old value FAIL.
                return await self._document_page(dataset_id, query | {"run": _RUN_FILTERS[state]})
        return await self._document_page(dataset_id, query)

    async def document_page(self, dataset_id: str, name_part: str, page: int, size: int) -> tuple[list[Document], int]:
        """Return a page of documents, and the total. It is never cached, because people use it to watch a parse."""
        keywords = {"keywords": name_part} if name_part else {}
        return await self._document_page(dataset_id, {"page": page, "page_size": size, **keywords})

    async def _document_page(self, dataset_id: str, query: Json) -> tuple[list[Document], int]:
        rows, total = parse.rows(await self.json(Request.get(endpoints.documents(dataset_id), query)), "docs")
        return [parse.document(row, dataset_id) for row in rows], total or len(rows)

    async def document(self, dataset_id: str, document_id: str) -> list[tuple[Document, Json]]:
        """Return a list with the document and its details, or an empty list if the dataset lacks the document."""

        async def fetch() -> list[tuple[Document, Json]]:
            try:
                body = await self.json(Request.get(endpoints.documents(dataset_id), {"id": document_id}))
            except Missing:
                return []
            rows, _ = parse.rows(body, "docs")
            found = ((parse.document(row, dataset_id), parse.document_details(row, dataset_id)) for row in rows)
            return [pair for pair in found if (pair[0].id, pair[0].dataset_id) == (document_id, dataset_id)]

        return await self.cached(self.connector.lookups, ("document", dataset_id, document_id), fetch)

    async def download(self, document: Document, limit: int) -> bytes:
        """Return the file that was uploaded. Raise `TooLarge` if it has more than `limit` bytes."""
        if document.size == 0:  # RAGFlow answers the download of an empty file with an error.
            return b""
        path = f"{endpoints.documents(document.dataset_id)}/{endpoints.segment(document.id)}"
        response = await self.send(Request.get(path, limit=limit))
        # RAGFlow's errors and a gateway's login page also have status 200, but they are not sent as attachments.
        is_message = response.headers.get("Content-Type", "").startswith(("application/json", "text/html"))
        if response.status == 200 and ("Content-Disposition" in response.headers or not is_message):
            return bytes(response.body)
        try:
            self.unwrap(response)
        except ConnectorError as error:
            if "You do not own the dataset" in error.reply.message:
                raise OwnerOnly().from_reply(error.reply) from None
            raise
        raise envelope.unexpected().from_reply(FailedReply(response.status))

    def remember(self, hits: Iterable[Chunk]) -> None:
        """Record the documents of these hits for `document_hit`."""
        self.lists.remember_hits(hits)

    def document_hit(self, document_id: str) -> Document | None:
        """Return a document that a recent search found. RAGFlow has no route to find a document by its id alone."""
        return self.lists.hit_document(document_id)

    async def retrieve(self, query: Query, wide: bool) -> Window:
        """Return the first window of hits, or with `wide` the largest window that RAGFlow serves."""
        return await search_route.retrieve(self, query, wide)

    async def chunk_page(self, document: Document, page: int) -> ChunkPage:
        """Return a page of the document's chunks in RAGFlow's order, including disabled chunks."""
        try:
            return await self._chunks(document, {"page": page, "page_size": ROWS_PER_PAGE})
        except Refused:
            if page * ROWS_PER_PAGE <= _MAX_LISTED_CHUNKS:
                raise
            raise Refused(
                f"RAGFlow's search engine lists only the first {_MAX_LISTED_CHUNKS:,} chunks of a document. "
                "Start earlier, or search the rest with document_ids."
            ) from None

    async def chunk(self, document: Document, chunk_id: str) -> Chunk | None:
        """Return one chunk, or None if the document has no chunk with this id."""
        try:
            listed = await self._chunks(document, {"id": chunk_id, "page_size": ROWS_PER_PAGE})
        except Missing:
            await self.chunk_page(document, 1)  # This raises an error if the document itself is missing.
            return None
        except Refused:  # Either a transient error, or how 0.17 reports an unknown id. Search the whole list.
            listed = await self.chunk_page(document, 1)
        page = 1
        while not (found := [chunk for chunk in listed.chunks if chunk.id == chunk_id]):
            if not listed.chunks or page * ROWS_PER_PAGE >= listed.total:
                return None
            page += 1  # RAGFlow's Go server ignores `id` and lists every chunk.
            listed = await self.chunk_page(document, page)
        return found[0]

    async def _chunks(self, document: Document, query: dict[str, str | int]) -> ChunkPage:
        body = await self.json(Request.get(endpoints.chunks(document), query))
        rows, total = parse.rows(body, "chunks")
        chunk_count = parse.counted_chunks(body)
        if chunk_count and not rows and not total and "id" not in query:
            raise Refused(
                "RAGFlow lists no chunks of this parsed document. Up to 0.25.2 it does so for a teammate's dataset: "
                "use the owner's key, or search with document_ids."
            )
        chunks = [parse.chunk({"docnm_kwd": document.name, **row}, document.dataset_id, document.id) for row in rows]
        # Up to 0.25.0, RAGFlow returns a chunk even if it belongs to another document.
        own = [chunk for chunk in chunks if (chunk.dataset_id, chunk.document_id) == (document.dataset_id, document.id)]
        # A document that was disabled before it was parsed still has enabled chunks.
        if parse.lists_disabled_document(body):
            own = [chunk._replace(enabled=False) for chunk in own]
        return ChunkPage(own, total or len(rows), parse.listed_in_order(body), chunk_count)

    async def picture(self, chunk: Chunk) -> Picture:
        """Download the chunk's picture."""
        # RAGFlow serves any picture to any key, so accept only ids in the chunk's dataset or in the bucket that
        # ingestion pipelines share.
        if not chunk.image_id.startswith((f"{chunk.dataset_id}-", "imagetemps-")) or "/" in chunk.image_id:
            raise Refused("The picture is stored outside the chunk's dataset.")
        of_document = f"{API}/documents/{endpoints.segment(chunk.document_id)}/images/"  # For the shared bucket on 1.x.
        for route in (f"{API}/documents/images/", "/v1/document/image/", of_document):
            try:
                response = await self.send(
                    Request.get(route + endpoints.segment(chunk.image_id), limit=limits.PICTURE_BYTES)
                )
            except TooLarge:
                raise TooLarge(
                    f"The picture is over {limits.PICTURE_BYTES // limits.MIB} MiB: open it in RAGFlow."
                ) from None
            if response.status == 200 and (picture := parse.picture(bytes(response.body))):
                return picture
        raise Missing("RAGFlow did not serve the picture as PNG, JPEG, GIF or WebP.")

    async def rerankers(self) -> list[Reranker]:
        """Return the rerank models. The list is empty before 0.24, where an API key cannot list models."""

        async def fetch() -> list[Reranker]:
            with suppress(UnknownRoute, Missing, Refused):
                return parse.rerankers(await self.json(Request.get(f"{API}/models", {"type": "rerank"})))
            with suppress(UnknownRoute, Missing, Refused):
                return parse.legacy_rerankers(await self.json(Request.get("/v1/llm/my_llms")))
            return []

        return await self.cached(self.connector.lookups, "rerankers", fetch)

    async def version(self) -> str:
        """Return RAGFlow's version. It is empty before 0.24, where an API key cannot read it."""

        async def fetch() -> str:
            for root in (API, "/v1"):
                with suppress(UnknownRoute, Missing, Refused):
                    return parse.version(await self.json(Request.get(f"{root}/system/version")))
            return ""

        return await self.cached(self.connector.lookups, "version", fetch)

    async def chats(self) -> list[Chat]:
        """Return the chat assistants. They are never cached, because the allow-list needs their current datasets."""
        return await self.all_rows(f"{API}/chats", "chats", parse.chat)

    async def ask(self, chat: Chat, question: str) -> Answer:
        """Ask an assistant through the OpenAI-compatible route. Only that route never stores a conversation."""
        body = {"model": "model", "messages": [{"role": "user", "content": question}], "stream": False}
        body |= {"reference": True, "extra_body": {"reference": True}}
        path = f"{API}/openai/{endpoints.segment(chat.id)}/chat/completions"
        request = Request(path, method="POST", body=body, runs_model=True)
        secrets = self.connector.settings.secrets
        try:
            with suppress(UnknownRoute):  # Before 0.25.1. No model was called.
                return parse.answer(await self.json(request), self.key, *secrets)
            legacy = replace(request, path=request.path.replace("/openai/", "/chats_openai/", 1))
            return parse.answer(await self.json(legacy), self.key, *secrets)
        except PoolTimeout:
            raise
        except TimedOut:
            raise ModelFailed(
                "The assistant did not answer in time. Each attempt costs money: use ragflow_retrieval, "
                "or raise RAGFLOW_TIMEOUT."
            ) from None

    # The connector no longer calls the methods below. They stay for programs that were written against a release.

    def datasets_age(self) -> float:
        return self.lists.datasets_age()

    def doubt_own_lists(self) -> None:
        self.lists.restart()

    def hold(self, what: Hashable, size: int) -> None:
        self.lists.count_memory(what, size)

    async def entry(self, cache: Cache, key: Hashable, fetch: Callable[[], Awaitable[object]], since: float) -> Entry:
        return await self.lists.get_entry(cache, key, fetch, since)
