"""The routes that write, and the list that shows what they did. No write is repeated after a lost reply."""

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
    """The key may read the dataset, but not change it as a sync must."""

    def __init__(self, said: str) -> None:
        super().__init__(
            f"This key may not add and rename documents in the dataset: {quote(said)}. RAGFlow lets only a dataset's "
            "owner rename. Use the owner's key, or sync to a dataset of your own."
        )


class UnsupportedType(Refused):
    """This version of RAGFlow does not accept the type of an uploaded file."""


class Stored(NamedTuple):
    """A document as a writer must see it."""

    id: str
    document: Document
    location: str  # The name that it was uploaded under. A rename leaves this alone.
    metadata: Json  # With the marks.
    started: bool  # Its parse has been asked for.
    activity: int  # Changes as a parse goes on, and is 0 until RAGFlow has queued one.
    queued: bool  # Its parse waits for a worker. Only 1.x tells this from a running parse.
    parser: str  # Its `chunk_method` and `parser_config`, as JSON.


class Upload(NamedTuple):
    name: str
    size: int
    blocks: Callable[[], Iterator[bytes]]


async def create_dataset(caller: Caller, name: str) -> Dataset:
    """RAGFlow may number a name that is taken, so look at the one that comes back."""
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
    """The documents of one dataset."""

    def __init__(self, caller: Caller, dataset_id: str) -> None:
        self._caller = caller
        self._dataset_id = dataset_id
        self._path = endpoints.documents(dataset_id)
        self._update_method: Method = "PATCH"

    async def documents(self) -> list[Stored]:
        return await self._caller.all_rows(self._path, "docs", self._stored)

    async def upload(self, uploads: Sequence[Upload]) -> list[Stored]:
        """After a failure, some of the files may be stored all the same.

        Uploads go one at a time. Side by side they would share a slow link and time out together. Also, two first
        uploads each make a folder in the file manager of 0.27.0, which then fails every later upload to the dataset.
        """

        def form(on_progress: Callable[[], None]) -> aiohttp.FormData:
            fields = aiohttp.FormData()
            for upload in uploads:
                fields.add_field("file", _Stream(upload, on_progress), filename=upload.name)
            return fields

        try:
            async with _upload_locks.setdefault(self._caller.connector, asyncio.Lock()):
                reply = await self._caller.json(Request(self._path, method="POST", form=form))
        except ConnectorError as error:
            raise _upload_error(error) from None
        return [self._stored(row) for row in parse.rows(reply, "docs")[0]]

    async def update(self, document_id: str, changes: Json) -> bool:
        """Set `name`, `enabled` or the whole of `meta_fields`. Returns whether its parse has been asked for."""
        try:
            reply = await self._update(f"{self._path}/{endpoints.segment(document_id)}", changes)
        except Missing as error:
            # 1.x can say the same of a document that has just been deleted.
            if _is_denial(error) and await self._exists(document_id):
                raise Denied(error.reply.message) from None
            raise
        return isinstance(row := reply.get("data"), dict) and _started(row)

    async def copy_parser(self, source: Stored, target: Stored) -> None:
        """Give `target` the chunk method and parser settings of `source`."""
        wanted, current = json.loads(source.parser), json.loads(target.parser)
        changes = {name: value for name, value in wanted.items() if value and value != current[name]}
        if "chunk_method" in changes:  # A new method resets the settings, unless the request includes them.
            changes["parser_config"] = wanted["parser_config"]
        try:
            await self.update(target.id, changes)
        except Missing as error:
            if "parser_config" not in error.reply.message:
                raise
            # 0.27 refuses many of the settings that it lists, unless they come under `ext`.
            await self.update(target.id, changes | {"parser_config": {"ext": wanted["parser_config"]}})

    async def parse(self, document_id: str) -> None:
        """One at a time: a corrupt file ends a batch at an unknown point."""
        ids = {"document_ids": [document_id]}
        try:
            await self._post(f"{DATASETS}/{endpoints.segment(self._dataset_id)}/chunks", ids)
        except UnknownRoute:
            await self._post(f"{self._path}/parse", ids)  # The route that a live 1.x is known to have.
        except ConnectorError as error:
            if "/documents/ingest" not in error.reply.message:  # The route for a dataset with an ingestion pipeline.
                raise
            await self._post(f"{API}/documents/ingest", {"doc_ids": [document_id], "run": 1, "delete": True})

    async def delete(self, document_ids: Sequence[str]) -> None:
        """1.x does not delete a document while it is being parsed, so such a parse is stopped first."""
        if not document_ids or await self._delete(document_ids):  # Up to 0.24, an empty list deletes every document.
            return
        running = [document_id for document_id in document_ids if await self._exists(document_id)]
        if running:
            await self._post(f"{self._path}/stop", {"document_ids": running})
        deadline = self._caller.deadline()
        for document_id in running:
            while not await self._delete([document_id]):
                if time.monotonic() > deadline:
                    raise Refused("RAGFlow has not yet stopped its parse, so its document stays; sync again later")
                await asyncio.sleep(_STOP_POLL_SECONDS)

    async def _delete(self, document_ids: Sequence[str]) -> bool:
        """Returns whether all were deleted."""
        reply = await self._caller.json(Request(self._path, method="DELETE", body={"ids": list(document_ids)}))
        data = reply.get("data")
        return not isinstance(data, dict) or data.get("deleted") in (None, len(document_ids))

    async def _post(self, path: str, body: Json) -> None:
        await self._caller.json(Request(path, method="POST", body=body))

    async def _update(self, path: str, changes: Json) -> Json:
        if self._update_method == "PATCH":
            with suppress(UnknownRoute):  # Before 0.25. Nothing was changed.
                return await self._caller.json(Request(path, method="PATCH", body=changes))
            self._update_method = "PUT"
        return await self._caller.json(Request(path, method="PUT", body=changes))

    async def _exists(self, document_id: str) -> bool:
        with suppress(Missing):
            return bool(parse.rows(await self._caller.json(Request.get(self._path, {"id": document_id})), "docs")[0])
        return False

    def _stored(self, row: Json) -> Stored:
        document = parse.document(row, self._dataset_id)
        metadata = row.get("meta_fields")
        reported = [
            row.get(name) for name in ("progress", "progress_msg", "ingestion_status", "latest_ingestion_event")
        ]
        return Stored(
            id=document.id,
            document=document,
            location=str(row.get("location") or ""),
            metadata=metadata if isinstance(metadata, dict) else {},
            started=_started(row),
            activity=hash(str(reported)) if any(reported) else 0,
            queued=row.get("ingestion_status") in ("CREATED", "SCHEDULED"),
            parser=_parser(row),
        )


def _started(row: Json) -> bool:
    return (row.get("ingestion_status") or row.get("run") or "UNSTART") not in ("UNSTART", "0")


def _parser(row: Json) -> str:
    config = row.get("parser_config")
    settings = {
        "chunk_method": row.get("parser_id") or row.get("chunk_method"),
        "parser_config": {key: config[key] for key in config if key != "ext"} if isinstance(config, dict) else {},
    }
    return sys.intern(json.dumps(settings, sort_keys=True))  # Most documents have the same few kilobytes.


def _upload_error(error: ConnectorError) -> ConnectorError:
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


class _Stream(aiohttp.Payload):
    """A file that is opened only when its turn comes. Its size is known, so the request has a Content-Length."""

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
        raise TypeError("A stream has no text.")
