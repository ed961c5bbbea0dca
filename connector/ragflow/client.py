"""The routes that read."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from connector import limits
from connector.errors import Missing, ModelFailed, Refused, TimedOut, TooLarge, UnknownRoute
from connector.models import Answer, Chat, Chunk, ChunkPage, Dataset, Document, Json, Picture, Query, Reranker, Window
from connector.ragflow import endpoints, parse, search_route
from connector.ragflow.caller import API, DATASETS, PAGE, Caller
from connector.ragflow.lists import CachedList
from connector.ragflow.paging import Listing, Source
from connector.ragflow.pool import Connector
from connector.ragflow.session import Request
from connector.ragflow.untracked import untracked
from connector.tasks import together

_ENGINE_ROWS = 10_000
_FEW_PAGES = 10
_SHORT_DATASET_LIST = 3 * PAGE
_RUN_FILTERS = {"failed": "FAIL", "parsing": "RUNNING"}  # Before 1.0.
_INGESTION_FILTERS = {"failed": ["FAILED"], "parsing": ["CREATED", "SCHEDULED", "RUNNING"]}  # From 1.0.


class Ragflow(Caller):
    page_size = PAGE

    def __init__(self, connector: Connector, key: str) -> None:
        super().__init__(connector, key)
        self._datasets: Listing[Dataset] | None = None
        self._datasets_lock = asyncio.Lock()
        self._lists_read = defaultdict[str, set[Listing[Document]]](set)  # By dataset.

    async def datasets(self, current: bool = False) -> list[Dataset]:
        """With `current`, a list from before this call is checked against RAGFlow."""
        return list((await self._dataset_list(current)).rows.values())

    def datasets_age(self) -> float:
        """The seconds by which the last `datasets()` is older than this call."""
        return self.freshness.started - self._datasets.checked if self._datasets else 0

    async def _dataset_list(self, current: bool) -> Listing[Dataset]:
        since = self.freshness.oldest_long_list
        source = Source(DATASETS, "datasets", parse.dataset)
        cached = CachedList(self, self.connector.datasets, source, short=_SHORT_DATASET_LIST)
        if not current and not self.freshness.renewed:
            self._datasets = await cached.get(since, check=False)
            return self._datasets
        async with self._datasets_lock:  # One check serves the whole call.
            own = self._datasets
            if not (self._shared_deadline and own and own.started >= since and own.checked >= self.freshness.started):
                own = self._datasets = await cached.get(since)
            return own

    async def documents(self, dataset_id: str, name_part: str = "") -> list[Document]:
        return await self._documents(dataset_id, name_part, self.freshness.oldest_accepted)

    async def documents_of(self, datasets: Sequence[Dataset]) -> list[Document]:
        pages = sum(math.ceil((dataset.document_count or 1) / PAGE) for dataset in datasets)
        since = self.freshness.oldest_long_list if pages > _FEW_PAGES else self.freshness.oldest_accepted
        lists = await together(self._documents(dataset.id, "", since) for dataset in datasets)
        return untracked(list(chain.from_iterable(lists)))

    async def _documents(self, dataset_id: str, name_part: str, since: float) -> list[Document]:
        """The dataset's own row changes with each upload, parse and deletion, so one request checks every list."""
        dataset = (await self._dataset_list(current=True)).rows.get(dataset_id)
        version = dataset.version if dataset else None
        listing = await self._document_list(dataset_id, name_part).get(since, version=version)
        if self._shared_deadline:
            self._lists_read[dataset_id].add(listing)
        return untracked(list(listing.rows.values()))

    def _document_list(self, dataset_id: str, name_part: str = "") -> CachedList[Document]:
        read = partial(parse.document, dataset_id=dataset_id)
        source = Source(endpoints.documents(dataset_id), "docs", read, {"keywords": name_part} if name_part else {})
        return CachedList(self, self.connector.documents, source)

    def held_document(self, dataset_id: str, document_id: str) -> Document | None:
        """What a cached list or look-up says of a document. It costs no request."""
        for listing in self._lists_read[dataset_id]:
            if document_id in listing.rows:
                return listing.rows[document_id]
        if looked_up := self.connector.lookups.peek((self.tenant, ("document", dataset_id, document_id))):
            document: Document = looked_up[0][0]
            return document
        whole = self._document_list(dataset_id).held()
        return whole.rows.get(document_id) if whole else None

    async def holds_text(self, dataset: Dataset) -> bool:
        """Whether there may be something to search. A dataset's count of chunks is a counter, and can be stuck at 0."""
        if not dataset.empty or not dataset.document_count:
            return not dataset.empty

        async def fetch() -> bool:
            documents, total = await self.document_page(dataset.id, "", 1, PAGE)
            return total > len(documents) or any(document.chunk_count for document in documents)

        return await self.cached(self.connector.lookups, ("holds text", dataset.id, dataset.version), fetch)

    async def latest_documents(self, dataset_id: str, state: str = "") -> tuple[list[Document], int]:
        """A page of those that changed last, and the total. Before 0.21.1, RAGFlow ignores `state`."""
        query: Json = {"orderby": "update_time", "page_size": PAGE}
        if state in _RUN_FILTERS:
            query["ingestion_status"] = _INGESTION_FILTERS[state]
            with suppress(Missing):  # 1.x also reads `run`, and refuses the old value FAIL.
                return await self._document_page(dataset_id, query | {"run": _RUN_FILTERS[state]})
        return await self._document_page(dataset_id, query)

    async def document_page(self, dataset_id: str, name_part: str, page: int, size: int) -> tuple[list[Document], int]:
        """Never cached: people ask for this to watch parsing go on."""
        keywords = {"keywords": name_part} if name_part else {}
        return await self._document_page(dataset_id, {"page": page, "page_size": size, **keywords})

    async def _document_page(self, dataset_id: str, query: Json) -> tuple[list[Document], int]:
        rows, total = parse.rows(await self.json(Request.get(endpoints.documents(dataset_id), query)), "docs")
        return [parse.document(row, dataset_id) for row in rows], total or len(rows)

    async def document(self, dataset_id: str, document_id: str) -> list[tuple[Document, Json]]:
        """The document with its details, if that dataset holds it."""

        async def fetch() -> list[tuple[Document, Json]]:
            try:
                body = await self.json(Request.get(endpoints.documents(dataset_id), {"id": document_id}))
            except Missing:
                return []
            rows, _ = parse.rows(body, "docs")
            found = ((parse.document(row, dataset_id), parse.document_details(row, dataset_id)) for row in rows)
            return [pair for pair in found if (pair[0].id, pair[0].dataset_id) == (document_id, dataset_id)]

        return await self.cached(self.connector.lookups, ("document", dataset_id, document_id), fetch)

    def remember(self, hits: Iterable[Chunk]) -> None:
        for hit in hits:
            self.connector.documents_hit[self.tenant, hit.document_id] = hit.document._replace(metadata={})

    def document_hit(self, document_id: str) -> Document | None:
        """A document that a recent search found. No route leads from a document's id to its dataset."""
        if self.freshness.renewed:
            return None
        document = self.connector.documents_hit.get((self.tenant, document_id))
        if document:
            self.freshness.note_use(fetched_at=-math.inf)
        return document

    async def retrieve(self, query: Query, wide: bool) -> Window:
        return await search_route.retrieve(self, query, wide)

    async def chunk_page(self, document: Document, page: int) -> ChunkPage:
        """A page of the document's chunks in RAGFlow's order, the disabled ones too."""
        try:
            return await self._chunks(document, {"page": page, "page_size": PAGE})
        except Refused:
            if page * PAGE <= _ENGINE_ROWS:
                raise
            raise Refused(
                f"RAGFlow's search engine lists only the first {_ENGINE_ROWS:,} chunks of a document. "
                "Start earlier, or search the rest with document_ids."
            ) from None

    async def chunk(self, document: Document, chunk_id: str) -> Chunk | None:
        try:
            listed = await self._chunks(document, {"id": chunk_id, "page_size": PAGE})
        except Missing:
            await self.chunk_page(document, 1)  # Raises if it is the document that is missing.
            return None
        except Refused:  # A passing fault, or how 0.17 reports a miss. The list settles which.
            listed = await self.chunk_page(document, 1)
        page = 1
        while not (found := [chunk for chunk in listed.chunks if chunk.id == chunk_id]):
            if not listed.chunks or page * PAGE >= listed.total:
                return None
            page += 1  # The Go server ignores `id` and lists everything.
            listed = await self.chunk_page(document, page)
        return found[0]

    async def _chunks(self, document: Document, query: dict[str, str | int]) -> ChunkPage:
        body = await self.json(Request.get(endpoints.chunks(document), query))
        rows, total = parse.rows(body, "chunks")
        counted = parse.counted_chunks(body)
        if counted and not rows and not total and "id" not in query:
            raise Refused(
                "RAGFlow lists no chunks of this parsed document. Up to 0.25.2 it does so for a teammate's dataset: "
                "use the owner's key, or search with document_ids."
            )
        chunks = [parse.chunk({"docnm_kwd": document.name, **row}, document.dataset_id, document.id) for row in rows]
        # Up to 0.25.0, RAGFlow serves any chunk under any document.
        own = [chunk for chunk in chunks if (chunk.dataset_id, chunk.document_id) == (document.dataset_id, document.id)]
        if parse.lists_disabled_document(body):  # Its chunks are enabled if it was disabled before its parse.
            own = [chunk._replace(enabled=False) for chunk in own]
        return ChunkPage(own, total or len(rows), parse.listed_in_order(body), counted)

    async def picture(self, chunk: Chunk) -> Picture:
        # RAGFlow would serve any picture to anyone. Ingestion pipelines keep theirs in one shared bucket.
        if not chunk.image_id.startswith((f"{chunk.dataset_id}-", "imagetemps-")) or "/" in chunk.image_id:
            raise Refused("It is stored outside the chunk's dataset.")
        of_document = f"{API}/documents/{endpoints.segment(chunk.document_id)}/images/"  # For the shared bucket on 1.x.
        for route in (f"{API}/documents/images/", "/v1/document/image/", of_document):
            try:
                response = await self.send(
                    Request.get(route + endpoints.segment(chunk.image_id), limit=limits.PICTURE_BYTES)
                )
            except TooLarge:
                raise TooLarge(f"It is over {limits.PICTURE_BYTES // limits.MIB} MiB: open it in RAGFlow.") from None
            if response.status == 200 and (picture := parse.picture(bytes(response.body))):
                return picture
        raise Missing("RAGFlow did not serve it as PNG, JPEG, GIF or WebP.")

    async def rerankers(self) -> list[Reranker]:
        """Empty also where a key cannot list models, as before 0.24."""

        async def fetch() -> list[Reranker]:
            with suppress(UnknownRoute, Missing, Refused):
                return parse.rerankers(await self.json(Request.get(f"{API}/models", {"type": "rerank"})))
            with suppress(UnknownRoute, Missing, Refused):
                return parse.legacy_rerankers(await self.json(Request.get("/v1/llm/my_llms")))
            return []

        return await self.cached(self.connector.lookups, "rerankers", fetch)

    async def version(self) -> str:
        """Empty where a key cannot read it, as before 0.24."""

        async def fetch() -> str:
            for root in (API, "/v1"):
                with suppress(UnknownRoute, Missing, Refused):
                    return parse.version(await self.json(Request.get(f"{root}/system/version")))
            return ""

        return await self.cached(self.connector.lookups, "version", fetch)

    async def chats(self) -> list[Chat]:
        """Never cached: the allow-list must see the datasets that an assistant has now."""
        return await self.all_rows(f"{API}/chats", "chats", parse.chat)

    async def ask(self, chat: Chat, question: str) -> Answer:
        """Through the OpenAI-compatible route, the only one that stores no conversation on any version."""
        body = {"model": "model", "messages": [{"role": "user", "content": question}], "stream": False}
        body |= {"reference": True, "extra_body": {"reference": True}}
        path = f"{API}/openai/{endpoints.segment(chat.id)}/chat/completions"
        request = Request(path, method="POST", body=body, runs_model=True)
        secrets = self.connector.settings.secrets
        try:
            with suppress(UnknownRoute):  # Before 0.25.1. No model was called.
                return parse.answer(await self.json(request), self._key, *secrets)
            legacy = replace(request, path=request.path.replace("/openai/", "/chats_openai/", 1))
            return parse.answer(await self.json(legacy), self._key, *secrets)
        except TimedOut:
            raise ModelFailed(
                "The assistant did not answer in time. Asking again costs again: use ragflow_retrieval, "
                "or raise RAGFLOW_TIMEOUT."
            ) from None
