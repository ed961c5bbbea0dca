"""RAGFlow's routes. All of them only read."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from connector import limits
from connector.errors import Missing, ModelFailed, Refused, TimedOut, TooLarge, UnknownRoute
from connector.models import Answer, Chat, Chunk, ChunkPage, Dataset, Document, Json, Picture, Query, Reranker, Window
from connector.ragflow import parse
from connector.ragflow.caller import API, DATASETS, PAGE, Caller
from connector.ragflow.session import Request

# Only page 1 is sound on every version. Size 32 fills RAGFlow's own window of 64 exactly, which is its fastest.
_FIRST_WINDOW = 32
_WIDEST_SAFE_WINDOW = 63
_ENGINE_ROWS = 10_000


def _segment(identifier: str) -> str:
    return quote(identifier, safe="", errors="replace")


def _documents(dataset_id: str) -> str:
    return f"{DATASETS}/{_segment(dataset_id)}/documents"


def _chunks(document: Document) -> str:
    return f"{_documents(document.dataset_id)}/{_segment(document.id)}/chunks"


class Ragflow(Caller):
    page_size = PAGE

    async def datasets(self) -> list[Dataset]:
        fetch = partial(self._all, DATASETS, "datasets", parse.dataset)
        return await self._cached(self._connector.datasets, "datasets", fetch)

    async def documents(self, dataset_id: str, name_part: str = "") -> list[Document]:
        query = {"keywords": name_part} if name_part else {}
        read = partial(parse.document, dataset_id=dataset_id)
        cache = self._connector.lookups if name_part else self._connector.documents
        fetch = partial(self._all, _documents(dataset_id), "docs", read, **query)
        return await self._cached(cache, ("documents", dataset_id, name_part), fetch)

    async def document_page(self, dataset_id: str, name_part: str, page: int, size: int) -> tuple[list[Document], int]:
        """Never cached: people ask for this to watch parsing go on."""
        query: dict[str, str | int] = {"page": page, "page_size": size} | ({"keywords": name_part} if name_part else {})
        rows, total = parse.rows(await self._json(Request(_documents(dataset_id), query)), "docs")
        return [parse.document(row, dataset_id) for row in rows], total or len(rows)

    async def document(self, dataset_id: str, document_id: str) -> list[tuple[Document, Json]]:
        """The document with its details, if that dataset holds it."""

        async def fetch() -> list[tuple[Document, Json]]:
            try:
                rows, _ = parse.rows(await self._json(Request(_documents(dataset_id), {"id": document_id})), "docs")
            except Missing:
                return []
            found = ((parse.document(row, dataset_id), parse.document_details(row, dataset_id)) for row in rows)
            return [pair for pair in found if (pair[0].id, pair[0].dataset_id) == (document_id, dataset_id)]

        return await self._cached(self._connector.lookups, ("document", dataset_id, document_id), fetch)

    def remember(self, hits: Iterable[Chunk]) -> None:
        for hit in hits:
            self._connector.documents_hit[self._tenant, hit.document_id] = hit.document._replace(metadata={})

    def document_hit(self, document_id: str) -> Document | None:
        """A document that a recent search found. No route leads from a document's id to its dataset."""
        document = None if self._renewed else self._connector.documents_hit.get((self._tenant, document_id))
        self._used_old_entry |= document is not None
        return document

    async def retrieve(self, query: Query, wide: bool) -> Window:
        if not wide:
            return await self._window(query, _FIRST_WINDOW)
        try:
            if (window := await self._window(query, PAGE)).hits:
                return window
        except (Refused, Missing) as error:
            if not isinstance(error, Missing) and not re.search("page_size|candidates", str(error)):
                raise
        # From size 64 up, 0.21.1 returns nothing, and a server that caps its candidates refuses.
        return await self._window(query, _WIDEST_SAFE_WINDOW)

    async def _window(self, query: Query, size: int) -> Window:
        # Unset options are left out: null is an error, and `highlight: false` turns it on up to 0.23.
        body = {name: value for name, value in query._asdict().items() if value or isinstance(value, float)}
        body |= {"page": 1, "page_size": size, "reference_metadata": {"include": True}}
        body |= {"include_knowledge_compilation": False}
        if size > _WIDEST_SAFE_WINDOW:
            body["rerank_candidates_count"] = size
        request = Request(f"{API}/retrieval", body=body, retry=not query.spends_chat_model)
        # 0.21.1 and 0.22 cut the page before they apply the threshold, so a short first window may have more behind it.
        return parse.window(await self._json(request), query, full_from=size // 2 if size == _FIRST_WINDOW else size)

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
        body = await self._json(Request(_chunks(document), query))
        rows, total = parse.rows(body, "chunks")
        if not rows and not total and parse.counted_chunks(body):
            raise Refused(
                "RAGFlow lists no chunks of this parsed document. Up to 0.25.2 it does so for a teammate's dataset: "
                "use the owner's key, or search with document_ids."
            )
        chunks = [parse.chunk({"docnm_kwd": document.name, **row}, document.dataset_id, document.id) for row in rows]
        # Up to 0.25.0, RAGFlow serves any chunk under any document.
        own = [chunk for chunk in chunks if (chunk.dataset_id, chunk.document_id) == (document.dataset_id, document.id)]
        return ChunkPage(own, total or len(rows))

    async def picture(self, chunk: Chunk) -> Picture:
        # RAGFlow would serve any picture to anyone. Ingestion pipelines keep theirs in one shared bucket.
        if not chunk.image_id.startswith((f"{chunk.dataset_id}-", "imagetemps-")) or "/" in chunk.image_id:
            raise Refused("It is stored outside the chunk's dataset.")
        for route in (f"{API}/documents/images/", "/v1/document/image/"):
            try:
                response = await self._send(Request(route + _segment(chunk.image_id), limit=limits.PICTURE_BYTES))
            except TooLarge:
                raise TooLarge(f"It is over {limits.PICTURE_BYTES // limits.MIB} MiB: open it in RAGFlow.") from None
            if response.status == 200 and (picture := parse.picture(bytes(response.body))):
                return picture
        raise Missing("RAGFlow did not serve it as PNG, JPEG, GIF or WebP.")

    async def rerankers(self) -> list[Reranker]:
        """Empty also where a key cannot list models, as before 0.24."""

        async def fetch() -> list[Reranker]:
            with suppress(UnknownRoute, Missing, Refused):
                return parse.rerankers(await self._json(Request(f"{API}/models", {"type": "rerank"})))
            with suppress(UnknownRoute, Missing, Refused):
                return parse.legacy_rerankers(await self._json(Request("/v1/llm/my_llms")))
            return []

        return await self._cached(self._connector.lookups, "rerankers", fetch)

    async def version(self) -> str:
        """Empty where a key cannot read it, as before 0.24."""

        async def fetch() -> str:
            for root in (API, "/v1"):
                with suppress(UnknownRoute, Missing, Refused):
                    return parse.version(await self._json(Request(f"{root}/system/version")))
            return ""

        return await self._cached(self._connector.lookups, "version", fetch)

    async def chats(self) -> list[Chat]:
        """Never cached: the allow-list must see the datasets that an assistant has now."""
        return await self._all(f"{API}/chats", "chats", parse.chat)

    async def ask(self, chat: Chat, question: str) -> Answer:
        """Through the OpenAI-compatible route, the only one that stores no conversation on any version."""
        body = {"model": "model", "messages": [{"role": "user", "content": question}], "stream": False}
        body |= {"reference": True, "extra_body": {"reference": True}}
        request = Request(f"{API}/openai/{_segment(chat.id)}/chat/completions", body=body, retry=False)
        try:
            with suppress(UnknownRoute):  # Before 0.25.1. No model was called.
                return parse.answer(await self._json(request), self._key)
            legacy = replace(request, path=request.path.replace("/openai/", "/chats_openai/", 1))
            return parse.answer(await self._json(legacy), self._key)
        except TimedOut:
            raise ModelFailed(
                "The assistant did not answer in time. Asking again costs again: use ragflow_retrieval, "
                "or raise RAGFLOW_TIMEOUT."
            ) from None
