"""The fake's HTTP routes. Most error replies are replayed from the recordings."""

import asyncio
from dataclasses import dataclass

from aiohttp import web

from tests.fake import order, ranking, rows
from tests.fake.account import KEY, Account
from tests.recordings import RECORDED

VERSIONS = ("0.21.1", "0.27.0", "1.0")
_JSON_BYTES = 2**20


@dataclass
class ReceivedRequest:
    """A request that the fake has received."""

    path: str
    query: dict
    body: dict
    headers: dict
    peer: tuple
    method: str
    cancelled: bool = False


class Failure(Exception):
    """Raised by a handler to end the request with the given response."""


def ok(data, **more):
    return web.json_response({"code": 0, "data": data, **more})


def failure(code, message, status=200):
    return Failure(web.json_response({"code": code, "message": message}, status=status))


def _parents_for_children(hits):
    scores = {}
    for chunk, score in hits:
        scores.setdefault(chunk.parent or chunk, score)
    return list(scores.items())


class FakeRagflow:
    def __init__(self, version="0.27.0"):
        self.version = version
        self.account = Account()
        self.accounts = {KEY: self.account}
        self.requests = []
        self.latency = 0
        self.faults = []  # Each is `async (request, seen) -> response | None`; the first response wins.
        self.pictures = {}
        self.extra_hits = []  # Rows to add to every search reply, like generated rows that bypass RAGFlow's filters.

    def routes(self):
        """Return the routes of this version. A subclass can add more."""
        routes = [
            web.get("/api/v1/datasets", self._datasets),
            web.get("/api/v1/datasets/{dataset}/documents", self._documents),
            web.get("/api/v1/datasets/{dataset}/documents/{document}/chunks", self._chunks),
            web.post("/api/v1/retrieval", self._retrieval),
            web.get("/api/v1/chats", self._chats),
        ]
        if self.version == "1.0":
            routes.append(web.get("/api/v1/documents/{document}/images/{image}", self._image))
        else:
            routes.append(web.post("/api/v1/chats_openai/{chat}/chat/completions", self._answer))
        if self.version == "0.21.1":
            return [
                *routes,
                web.get("/v1/document/image/{image}", self._image),
                web.get("/v1/llm/my_llms", self._browser_only),
                web.get("/v1/system/version", self._browser_only),
            ]
        return [
            *routes,
            web.post("/api/v1/openai/{chat}/chat/completions", self._answer),
            web.get("/api/v1/documents/images/{image}", self._image),
            web.get("/api/v1/models", self._models),
            web.get("/api/v1/system/version", self._version),
        ]

    async def start(self, port=0, ssl_context=None):
        app = web.Application(middlewares=[self._middleware], client_max_size=2**30)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, ssl_context=ssl_context).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"{'https' if ssl_context else 'http'}://127.0.0.1:{self.port}"
        return self

    async def stop(self):
        await self._runner.cleanup()

    def sent(self, ending):
        """Return the received requests whose path has this ending."""
        return [seen for seen in self.requests if seen.path.endswith(ending)]

    def recorded(self, name):
        """Return a Failure with the recorded reply of this name."""
        reply = RECORDED["0.21.1" if self.version == "0.21.1" else "0.27.0"][name]
        return Failure(web.json_response(reply["json"], status=reply["status"]))

    def missing(self, name):
        return failure(404, "Resource not found") if self.version == "1.0" else self.recorded(name)

    @web.middleware
    async def _middleware(self, request, handler):
        is_json = request.can_read_body and request.content_type == "application/json"
        if is_json and request.content_length > _JSON_BYTES:
            raise web.HTTPRequestEntityTooLarge(_JSON_BYTES, request.content_length)
        body = await request.json() if is_json else {}
        peer = request.transport.get_extra_info("peername")
        seen = ReceivedRequest(request.path, dict(request.query), body, dict(request.headers), peer, request.method)
        self.requests.append(seen)
        try:
            await asyncio.sleep(self.latency)
            for fault in self.faults:
                if (response := await fault(request, seen)) is not None:
                    return response
            if request.match_info.http_exception and self.version == "1.0":
                raise failure(404, f"Not Found: {request.path}", status=404)
            if request.match_info.http_exception:
                raise self.recorded("route_unknown")
            if self.account_of(request) is None:
                raise self.recorded("auth_invalid_datasets")
            return await handler(request)
        except Failure as error:
            return error.args[0]
        except asyncio.CancelledError:
            seen.cancelled = True
            raise

    def account_of(self, request):
        return self.accounts.get(request.headers.get("Authorization", "").removeprefix("Bearer "))

    def _page(self, request, items):
        page, size = int(request.query.get("page", 1)), int(request.query.get("page_size", 30))
        if self.version == "1.0" and request.path.endswith("/documents"):
            size = size if "page_size" in request.query and size <= 100 else 10
        if size > 100 and self.version != "0.21.1":
            raise self.recorded("datasets_size101")
        return items[(page - 1) * size : page * size]

    def one(self, items, id, recording):
        """Return the item with this id, or fail with the recorded reply for a missing item."""
        for item in items:
            if item.id == id:
                return item
        raise self.missing(recording)

    def dataset_of(self, request):
        return self.one(self.account_of(request).datasets, request.match_info["dataset"], "documents_unknown_dataset")

    def document_of(self, request):
        return self.one(self.dataset_of(request).documents, request.match_info["document"], "chunks_unknown_document")

    async def _datasets(self, request):
        if set(request.query) - {"page", "page_size", "orderby", "desc", "id", "name"}:
            raise self.recorded("datasets_unknown_param")
        found = order.by_update(self.account_of(request).datasets, request.query)
        if "id" in request.query:
            found = [self.one(found, request.query["id"], "documents_unknown_dataset")]
        return ok([rows.dataset(item, self.version) for item in self._page(request, found)], total_datasets=len(found))

    async def _documents(self, request):
        found = self.dataset_of(request).documents
        if self.version == "1.0":
            if unknown := order.wanted_states(request.query, self.version) - order.STATES_OF_1_0:
                raise failure(102, f"Invalid filter run status conditions: {', '.join(unknown)}")
            if "id" in request.query and all(document.id != request.query["id"] for document in found):
                raise failure(102, f"you don't own the document {request.query['id']}")
        if "id" in request.query:
            found = [self.one(found, request.query["id"], "documents_unknown_id")]
        found = order.documents(found, request.query, self.version)
        return ok({"docs": [self.document_row(item) for item in self._page(request, found)], "total": len(found)})

    def document_row(self, document):
        return rows.document(document, self.version)

    async def _chunks(self, request):
        known = {document.id for document in self.dataset_of(request).documents}
        if self.version == "1.0" and request.match_info["document"] not in known:
            raise failure(500, "document not found", status=500)
        document = self.document_of(request)
        found = order.chunks(document, self.version)
        if "id" in request.query and self.version == "1.0":
            found = [chunk for chunk in found if chunk.id == request.query["id"]]
        elif "id" in request.query:
            if self.version == "0.21.1":  # This version looks for the id in all datasets.
                found = [chunk for dataset in self.account_of(request).datasets for chunk in dataset.chunks]
            found = [self.one(found, request.query["id"], "chunks_by_id_unknown")]
        listed = [rows.listed_chunk(item, self.version) for item in self._page(request, found)]
        return ok({"chunks": listed, "total": len(found), "doc": rows.document(document, self.version)})

    async def _retrieval(self, request):
        body, account = await request.json(), self.account_of(request)
        self._check_options(body, account)
        datasets = [self.one(account.datasets, id, "retrieval_unknown_dataset") for id in body["dataset_ids"]]
        if len({dataset.model for dataset in datasets}) > 1:
            raise self.recorded("retrieval_mixed_embedding_models")
        if datasets[0].model in account.broken_models:
            raise self.recorded("retrieval_error_text_contains_401")
        documents = {document.id: document for dataset in datasets for document in dataset.documents}
        if not set(body.get("document_ids", ())) <= set(documents):
            raise self.missing("retrieval_document_ids_other_dataset")
        # As RAGFlow can do, ignore `metadata_condition` and search only the first owner's index.
        chosen = [documents[id] for id in body.get("document_ids") or documents]
        chunks = [chunk for item in chosen if item.dataset.owner == datasets[0].owner for chunk in item.chunks]
        hits, total = self.rank(body, chunks)
        if self.version != "0.21.1":
            hits = _parents_for_children(hits)
        found = [*self.extra_hits, *(rows.hit(chunk, score, body, self.version) for chunk, score in hits)]
        return ok({"chunks": found, "total": total, "doc_aggs": []})

    def rank(self, body, chunks):
        return ranking.page(self.version, ranking.candidates(body["question"], chunks), body)

    def _check_options(self, body, account):
        if any(body.get(name, 0) is None for name in ("document_ids", "top_k", "similarity_threshold")):
            raise self.recorded("retrieval_top_k_null")
        if not body.get("dataset_ids"):
            raise failure(102, "`dataset_ids` is required.")
        size = body.get("page_size", 30)
        if size > 100 and self.version != "0.21.1":
            raise self.recorded("retrieval_size101")
        if self.version == "1.0":
            if not isinstance(body.get("highlight", False), bool):
                raise failure(101, "json: cannot unmarshal string into field highlight of type bool")
            if body.get("page", 1) * size > body.get("rerank_candidates_count", 64):
                raise failure(102, "page * page_size exceeds rerank_candidates_count")
        if any(body.get(name) for name in ("keyword", "cross_languages", "use_kg")) and not account.has_chat_model:
            raise self.recorded("retrieval_keyword_no_chat_model")
        instances = ["@lab"] if self.version == "1.0" else ["", "@lab"]
        known = [f"{name}{instance}@Local" for name in account.rerankers for instance in instances]
        if body.get("rerank_id") and body["rerank_id"] not in known:
            if self.version == "1.0":
                cause = 'instance "default" lookup failed: record not found'
                raise failure(102, f"failed to get rerank model by rerank_id: model configuration unavailable: {cause}")
            raise self.recorded("retrieval_rerank_unknown")

    async def _chats(self, request):
        chats = self.account_of(request).chats
        listed = [rows.chat(item, self.version) for item in self._page(request, chats)]
        return ok(listed if self.version == "0.21.1" else {"chats": listed, "total": len(chats)})

    async def _answer(self, request):
        body = await request.json()
        chat = self.one(self.account_of(request).chats, request.match_info["chat"], "documents_unknown_id")
        if body.get("stream", True) or body["model"] != "model":
            raise failure(101, "The fake answers only to model `model`, without streaming.")
        message = {"role": "assistant", "content": chat.answer}
        if (body if self.version == "0.21.1" else body.get("extra_body", {})).get("reference"):
            message["reference"] = [rows.reference(chunk, self.version) for chunk in chat.references]
        return web.json_response({"choices": [{"message": message}], "object": "chat.completion"})

    async def _image(self, request):
        image = request.match_info["image"]
        needs_document = self.version == "1.0" and image.startswith("imagetemps-")
        if image not in self.pictures or (needs_document and "document" not in request.match_info):
            raise self.recorded("image_unknown")
        return web.Response(body=self.pictures[image], content_type="image/JPEG")

    async def _models(self, request):
        model = {"instance_name": "lab", "provider_name": "Local", "model_type": ["rerank"]}
        return ok([{"name": name, **model} for name in self.account_of(request).rerankers])

    async def _version(self, request):
        return ok({"version": "v1.0.0"} if self.version == "1.0" else f"v{self.version}")

    async def _browser_only(self, request):
        raise self.recorded("legacy_my_llms")
