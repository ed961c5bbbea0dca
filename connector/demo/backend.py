"""An HTTP server on loopback that serves the files of `library` through RAGFlow's routes."""

import hmac
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from connector.demo import library
from connector.demo.index import Index
from connector.demo.library import File, identifier
from connector.models import Json
from connector.settings import Settings
from connector.text import fold

logger = logging.getLogger(__name__)


class _Api:
    """The route handlers, and the datasets, documents and chunks in RAGFlow's JSON format."""

    def __init__(self, files: Sequence[File]) -> None:
        self.datasets: dict[str, Json] = {}
        self.documents: dict[str, list[Json]] = {}
        self.chunks: dict[str, list[Json]] = {}
        self.originals: dict[str, bytes] = {}
        for file in files:
            self._add(file)
        self.searchable = [chunk for chunks in self.chunks.values() for chunk in chunks]
        self.index = Index(f"{Path(chunk['document_keyword']).stem} {chunk['content']}" for chunk in self.searchable)

    def _add(self, file: File) -> None:
        dataset_id, document_id = identifier(file.dataset), identifier(file.dataset, file.name)
        dataset = self.datasets.setdefault(
            dataset_id,
            {"id": dataset_id, "name": file.dataset, "embedding_model": "none", "document_count": 0, "chunk_count": 0},
        )
        dataset["document_count"] += 1
        dataset["chunk_count"] += len(file.chunks)
        self.documents.setdefault(dataset_id, []).append(
            {
                "id": document_id,
                "name": file.name,
                "dataset_id": dataset_id,
                "size": file.size,
                "run": "DONE",
                "chunk_count": len(file.chunks),
                "update_time": file.updated_ms,
                "meta_fields": file.metadata,
            }
        )
        self.originals[document_id] = file.data
        self.chunks[document_id] = [
            {
                "id": identifier(document_id, content)[:16],
                "content": content,
                "document_id": document_id,
                "document_keyword": file.name,
                "dataset_id": dataset_id,
                "document_metadata": file.metadata,
                # RAGFlow gives these positions to the chunks of a text file.
                "positions": [[number + 1, number, number, number, number]],
            }
            for number, content in enumerate(file.chunks)
        ]

    async def list_datasets(self, request: web.Request) -> web.Response:
        return _page(request, "datasets", list(self.datasets.values()))

    async def list_documents(self, request: web.Request) -> web.Response:
        name_part = fold(request.query.get("keywords", ""))
        documents = self.documents.get(request.match_info["dataset"], [])
        return _page(request, "docs", [document for document in documents if name_part in fold(document["name"])])

    async def list_chunks(self, request: web.Request) -> web.Response:
        return _page(request, "chunks", self.chunks.get(request.match_info["document"], []))

    async def download(self, request: web.Request) -> web.Response:
        if (data := self.originals.get(request.match_info["document"])) is None:
            return web.json_response({"code": 102, "message": "document not found"})
        return web.Response(body=data, headers={"Content-Disposition": "attachment"})

    async def list_chats(self, request: web.Request) -> web.Response:
        return _page(request, "chats", [])

    async def version(self, request: web.Request) -> web.Response:
        return web.json_response({"code": 0, "data": "demo backend, not RAGFlow"})

    async def retrieve(self, request: web.Request) -> web.Response:
        query = await request.json()
        datasets, documents = set(query["dataset_ids"]), set(query.get("document_ids", ()))
        matches = []
        for number, score in self.index.search(query["question"]):
            chunk = self.searchable[number]
            if chunk["dataset_id"] in datasets and (not documents or chunk["document_id"] in documents):
                matches.append((chunk, score))
        # BM25 has no upper bound, so each score is divided by the best score.
        scored = ((chunk, score / matches[0][1]) for chunk, score in matches)
        hits = [chunk | {"similarity": score} for chunk, score in scored if score >= query["similarity_threshold"]]
        return web.json_response({"code": 0, "data": {"chunks": hits[: query["page_size"]], "total": len(hits)}})


def _page(request: web.Request, name: str, rows: list[Json]) -> web.Response:
    """Reply with the requested page of the rows, under the key `name`."""
    if "id" in request.query:
        rows = [row for row in rows if row["id"] == request.query["id"]]
    page, size = int(request.query.get("page", 1)), int(request.query.get("page_size", 30))
    return web.json_response({"code": 0, "data": {name: rows[(page - 1) * size : page * size], "total": len(rows)}})


@asynccontextmanager
async def serve(folder: Path | None, key: str) -> AsyncIterator[str]:
    """Serve the folder, or the sample if it is None, and yield the base URL. Requests must send `key`."""

    @web.middleware
    async def require_key(request: web.Request, handler: Handler) -> web.StreamResponse:
        sent = request.headers.get("Authorization", "").encode(errors="replace")
        if hmac.compare_digest(sent, f"Bearer {key}".encode()):
            return await handler(request)
        return web.json_response({"code": 401, "message": "Unauthorized"}, status=401)

    api = _Api(library.load(folder or library.SAMPLE))
    app = web.Application(middlewares=[require_key])
    app.add_routes(
        [
            web.get("/api/v1/datasets", api.list_datasets),
            web.get("/api/v1/datasets/{dataset}/documents", api.list_documents),
            web.get("/api/v1/datasets/{dataset}/documents/{document}", api.download),
            web.get("/api/v1/datasets/{dataset}/documents/{document}/chunks", api.list_chunks),
            web.get("/api/v1/chats", api.list_chats),
            web.get("/api/v1/system/version", api.version),
            web.post("/api/v1/retrieval", api.retrieve),
        ]
    )
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        with closing(api.index):
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def in_place_of_ragflow(settings: Settings, folder: str) -> AsyncIterator[Settings]:
    """Run the demo backend, and yield a copy of the settings that points to it."""
    key = settings.api_key or settings.auth_token or secrets.token_hex()
    async with serve(Path(folder) if folder else None, key) as url:
        logger.debug("The demo backend listens at %s", url)
        yield settings.model_copy(update={"base_url": url, "api_key": key, "demo": True})
