"""The RAGFlow routes that write, and the document listing that shows their effect.

No write is retried here after a lost reply. The caller lists the documents again to find out what happened.
"""

import asyncio
import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.abc import AbstractStreamWriter

from connector.errors import ConnectorError, Missing, Refused, UnknownRoute
from connector.models import Dataset, Document, Json
from connector.ragflow import endpoints, parse
from connector.ragflow.caller import API, DATASETS, Caller
from connector.ragflow.pool import Connector
from connector.ragflow.session import Method, Request
from connector.text import quote

_STOP_POLL_SECONDS = 0.2
_DENIAL_CODES = (108, 109, 401, 403)
_DENIAL = re.compile(r"(?i)don't own the dataset|permission|authorization")
_upload_locks: WeakKeyDictionary[Connector, asyncio.Lock] = WeakKeyDictionary()


class Denied(Refused):
    """The API key may read the dataset, but may not upload or rename its documents."""

    def __init__(self, message: str) -> None:
        super().__init__(
            f"This key may not add and rename documents in the dataset: {quote(message)}. RAGFlow lets only a "
            "dataset's owner rename documents. Use the owner's key, or sync to a dataset of your own."
        )


class UnsupportedType(Refused):
    """This version of RAGFlow does not accept the type of an uploaded file."""


class RemoteDocument(NamedTuple):
    """A document in RAGFlow, with the extra fields that a sync needs."""

    id: str
    info: Document
    upload_name: str  # RAGFlow's `location` field, which a rename does not change.
    metadata: Json  # Unlike `info.metadata`, this includes the sync's marks.
    parse_started: bool  # Whether a parse has been requested.
    progress_hash: int  # Changes whenever the parse reports progress. It is 0 until RAGFlow has queued the parse.
    queued: bool  # Whether the parse is waiting for a worker. Only 1.x distinguishes this from a running parse.
    parser_settings: str  # The `chunk_method` and `parser_config`, as JSON.


class Upload(NamedTuple):
    """A file to upload. Each call of `blocks` reads the content from the start."""

    name: str
    size: int
    blocks: Callable[[], Iterator[bytes]]


async def create_dataset(caller: Caller, name: str) -> Dataset:
    """Create a dataset. If the name is taken, RAGFlow may append a number, so check the name in the result."""
    body: Json = {"name": name}
    try:
        reply = await caller.json(Request(DATASETS, method="POST", body=body))
    except ConnectorError as error:
        if "parse" not in error.reply.message.lower():
            raise
        body |= {"parse_type": 1, "parser_id": "general"}  # 1.x needs these, and older versions refuse them.
        reply = await caller.json(Request(DATASETS, method="POST", body=body))
    return parse.dataset(reply.get("data") or {})


async def delete_dataset(caller: Caller, dataset: Dataset) -> None:
    await caller.json(Request(DATASETS, method="DELETE", body={"ids": [dataset.id]}))


class Writer:
    """Lists, uploads, updates, parses and deletes the documents of one dataset."""

    def __init__(self, caller: Caller, dataset_id: str) -> None:
        self._caller = caller
        self._dataset_id = dataset_id
        self._path = endpoints.documents(dataset_id)
        self._update_method: Method = "PATCH"

    async def documents(self) -> list[RemoteDocument]:
        return await self._caller.all_rows(self._path, "docs", self._remote_document)

    async def upload(self, uploads: Sequence[Upload]) -> list[RemoteDocument]:
        """Upload files in one request. RAGFlow may have stored some of them even if the request fails.

        A connector sends one upload request at a time. Concurrent requests would share a slow link and time out
        together. Also, on 0.27.0 two concurrent first uploads each create a folder in the file manager, and every
        later upload to the dataset then fails.
        """

        def form(on_progress: Callable[[], None]) -> aiohttp.FormData:
            fields = aiohttp.FormData()
            for upload in uploads:
                fields.add_field("file", _FilePayload(upload, on_progress), filename=upload.name)
            return fields

        try:
            async with _upload_locks.setdefault(self._caller.connector, asyncio.Lock()):
                reply = await self._caller.json(Request(self._path, method="POST", form=form))
        except ConnectorError as error:
            raise _upload_error(error) from None
        return [self._remote_document(row) for row in parse.rows(reply, "docs")[0]]

    async def update(self, document_id: str, changes: Json) -> bool:
        """Update a document, and return whether its parse has started. `meta_fields` replaces all its metadata."""
        try:
            reply = await self._update(f"{self._path}/{endpoints.segment(document_id)}", changes)
        except Missing as error:
            # 1.x can also answer with a permission error for a document that has just been deleted.
            if _is_denial(error) and await self._exists(document_id):
                raise Denied(error.reply.message) from None
            raise
        row = reply.get("data")
        return isinstance(row, dict) and _parse_started(row)

    async def copy_parser_settings(self, source: RemoteDocument, target: RemoteDocument) -> None:
        """Give `target` the chunk method and parser settings of `source`."""
        wanted, current = json.loads(source.parser_settings), json.loads(target.parser_settings)
        changes = {name: value for name, value in wanted.items() if value and value != current[name]}
        if "chunk_method" in changes:  # A new method resets the settings, unless the request includes them.
            changes["parser_config"] = wanted["parser_config"]
        try:
            await self.update(target.id, changes)
        except Missing as error:
            if "parser_config" not in error.reply.message:
                raise
            # 0.27 rejects many of the settings that it returns in a listing, unless they are nested under `ext`.
            await self.update(target.id, changes | {"parser_config": {"ext": wanted["parser_config"]}})

    async def parse(self, document_id: str) -> None:
        """Start parsing one document. Parses are not batched, since a corrupt file aborts a batch partway."""
        ids = {"document_ids": [document_id]}
        try:
            await self._post(f"{DATASETS}/{endpoints.segment(self._dataset_id)}/chunks", ids)
        except UnknownRoute:
            await self._post(f"{self._path}/parse", ids)  # A 1.x server may have only this route.
        except ConnectorError as error:
            # For a dataset with an ingestion pipeline, the error names the route to use instead.
            if "/documents/ingest" not in error.reply.message:
                raise
            await self._post(f"{API}/documents/ingest", {"doc_ids": [document_id], "run": 1, "delete": True})

    async def delete(self, document_ids: Sequence[str]) -> None:
        """Delete documents. 1.x does not delete a document during its parse, so stop any such parse and retry."""
        if not document_ids:  # Up to 0.24, an empty list deletes every document.
            return
        if await self._delete(document_ids):
            return
        running = [document_id for document_id in document_ids if await self._exists(document_id)]
        if running:
            await self._post(f"{self._path}/stop", {"document_ids": running})
        deadline = self._caller.deadline()
        for document_id in running:
            while not await self._delete([document_id]):
                if time.monotonic() > deadline:
                    raise Refused("RAGFlow has not yet stopped its parse, so its document was kept; sync again later")
                await asyncio.sleep(_STOP_POLL_SECONDS)

    async def _delete(self, document_ids: Sequence[str]) -> bool:
        """Send one delete request, and return whether all the documents were deleted."""
        reply = await self._caller.json(Request(self._path, method="DELETE", body={"ids": list(document_ids)}))
        data = reply.get("data")
        return not isinstance(data, dict) or data.get("deleted") in (None, len(document_ids))

    async def _post(self, path: str, body: Json) -> None:
        await self._caller.json(Request(path, method="POST", body=body))

    async def _update(self, path: str, changes: Json) -> Json:
        if self._update_method == "PATCH":
            with suppress(UnknownRoute):  # Versions before 0.25 have only PUT. The PATCH changed nothing.
                return await self._caller.json(Request(path, method="PATCH", body=changes))
            self._update_method = "PUT"
        return await self._caller.json(Request(path, method="PUT", body=changes))

    async def _exists(self, document_id: str) -> bool:
        with suppress(Missing):
            return bool(parse.rows(await self._caller.json(Request.get(self._path, {"id": document_id})), "docs")[0])
        return False

    def _remote_document(self, row: Json) -> RemoteDocument:
        document = parse.document(row, self._dataset_id)
        metadata = row.get("meta_fields")
        progress = [
            row.get(name) for name in ("progress", "progress_msg", "ingestion_status", "latest_ingestion_event")
        ]
        return RemoteDocument(
            id=document.id,
            info=document,
            upload_name=str(row.get("location") or ""),
            metadata=metadata if isinstance(metadata, dict) else {},
            parse_started=_parse_started(row),
            progress_hash=hash(str(progress)) if any(progress) else 0,
            queued=row.get("ingestion_status") in ("CREATED", "SCHEDULED"),
            parser_settings=_parser_settings(row),
        )


def _parse_started(row: Json) -> bool:
    status = row.get("ingestion_status") or row.get("run") or "UNSTART"
    return status not in ("UNSTART", "0")


def _parser_settings(row: Json) -> str:
    config = row.get("parser_config")
    settings = {
        "chunk_method": row.get("parser_id") or row.get("chunk_method"),
        "parser_config": {key: config[key] for key in config if key != "ext"} if isinstance(config, dict) else {},
    }
    # The JSON takes a few kilobytes and is the same for most documents, so interning it saves memory.
    return sys.intern(json.dumps(settings, sort_keys=True))


def _upload_error(error: ConnectorError) -> ConnectorError:
    """Translate a failed upload's error into a more specific error, if its cause is known."""
    if error.status == 413:
        return Refused(
            "it is too large for RAGFlow or its proxy (HTTP 413); raise the proxy's limit on a request's size "
            "(client_max_body_size in nginx), or RAGFlow's MAX_CONTENT_LENGTH"
        )
    if "has not been supported" in error.reply.message:
        return UnsupportedType("this version of RAGFlow does not accept its type")
    return Denied(error.reply.message) if isinstance(error, Missing) and _is_denial(error) else error


def _is_denial(error: ConnectorError) -> bool:
    return error.code in _DENIAL_CODES or bool(_DENIAL.search(error.reply.message))


class _FilePayload(aiohttp.Payload):
    """Streams a file, which is opened only when it is sent. The size is known, so the request has a Content-Length."""

    _autoclose = True

    def __init__(self, upload: Upload, on_progress: Callable[[], None]) -> None:
        super().__init__(upload, content_type="application/octet-stream")
        self._size = upload.size
        self._on_progress = on_progress

    async def write(self, writer: AbstractStreamWriter) -> None:
        blocks = self._value.blocks()
        while (block := await asyncio.to_thread(next, blocks, None)) is not None:
            await writer.write(block)
            self._on_progress()

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("A streamed file cannot be decoded.")
