"""The routes that write, and the list that shows what they did. No write is retried here."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.abc import AbstractStreamWriter

from connector.errors import ConnectorError, Missing, Refused, UnknownRoute
from connector.models import Dataset, Document, Json
from connector.ragflow import parse, paths
from connector.ragflow.caller import API, DATASETS, Caller
from connector.ragflow.pool import Connector
from connector.ragflow.session import Method, Request
from connector.text import quote

_BAD_ARGUMENT = 101
_DENIAL_CODES = (108, 109, 401, 403)
_DENIAL = re.compile(r"(?i)don't own the dataset|permission|authorization")
_first_uploads: WeakKeyDictionary[Connector, asyncio.Lock] = WeakKeyDictionary()


class Denied(Refused):
    """The key may read the dataset, but not change it as a sync must."""

    def __init__(self, said: str) -> None:
        super().__init__(
            f"This key may not add and rename documents in the dataset: {quote(said)}. RAGFlow lets only a dataset's "
            "owner rename. Use the owner's key, or sync to a dataset of your own."
        )


class Stored(NamedTuple):
    """A document as a writer must see it."""

    id: str
    document: Document
    location: str  # The name that it was uploaded under. A rename leaves this alone.
    metadata: Json  # With the marks.
    started: bool  # Its parse has been asked for.
    activity: int  # Changes as a parse goes on, and is 0 until RAGFlow has queued one.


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
        if error.code != _BAD_ARGUMENT or "parse" not in error.reply.message.lower():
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
        self._path = paths.documents(dataset_id)
        self._update_method: Method = "PATCH"
        self._has_uploaded = False

    async def documents(self) -> list[Stored]:
        return await self._caller.all_rows(self._path, "docs", self._stored)

    async def upload(self, uploads: Sequence[Upload]) -> list[Stored]:
        """After a failure, some of the files may be stored all the same.

        A first upload goes alone. It makes a folder in RAGFlow's file manager, and if two make one each, 0.27.0
        fails every later upload to the dataset.
        """
        if not self._has_uploaded:
            async with _first_uploads.setdefault(self._caller.connector, asyncio.Lock()):
                if not self._has_uploaded:
                    stored = await self._upload(uploads)
                    self._has_uploaded = True
                    return stored
        return await self._upload(uploads)

    async def _upload(self, uploads: Sequence[Upload]) -> list[Stored]:
        def form() -> aiohttp.FormData:
            fields = aiohttp.FormData()
            for upload in uploads:
                fields.add_field("file", _Stream(upload), filename=upload.name)
            return fields

        try:
            reply = await self._caller.json(Request(self._path, method="POST", form=form))
        except Missing as error:
            if _is_denial(error):
                raise Denied(error.reply.message) from None
            raise
        return [self._stored(row) for row in parse.rows(reply, "docs")[0]]

    async def update(self, document_id: str, changes: Json) -> bool:
        """Set `name`, `enabled` or the whole of `meta_fields`. Returns whether its parse has been asked for."""
        try:
            reply = await self._update(f"{self._path}/{paths.segment(document_id)}", changes)
        except Missing as error:
            # 1.x can say the same of a document that has just been deleted.
            if _is_denial(error) and await self._exists(document_id):
                raise Denied(error.reply.message) from None
            raise
        return isinstance(row := reply.get("data"), dict) and _started(row)

    async def parse(self, document_id: str) -> None:
        """One at a time: a corrupt file ends a batch at an unknown point."""
        path = f"{DATASETS}/{paths.segment(self._dataset_id)}/chunks"
        try:
            await self._caller.json(Request(path, method="POST", body={"document_ids": [document_id]}))
        except ConnectorError as error:
            if "/documents/ingest" not in error.reply.message:  # The route for a dataset with an ingestion pipeline.
                raise
            body = {"doc_ids": [document_id], "run": 1, "delete": True}
            await self._caller.json(Request(f"{API}/documents/ingest", method="POST", body=body))

    async def delete(self, document_ids: Sequence[str]) -> None:
        if document_ids:  # Up to 0.24, an empty list deletes every document.
            await self._caller.json(Request(self._path, method="DELETE", body={"ids": list(document_ids)}))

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
        progress, log = row.get("progress"), row.get("progress_msg")
        return Stored(
            id=document.id,
            document=document,
            location=str(row.get("location") or ""),
            metadata=metadata if isinstance(metadata, dict) else {},
            started=_started(row),
            activity=hash(f"{progress} {log}") if progress or log else 0,
        )


def _started(row: Json) -> bool:
    return (row.get("ingestion_status") or row.get("run") or "UNSTART") not in ("UNSTART", "0")


def _is_denial(error: ConnectorError) -> bool:
    return error.code in _DENIAL_CODES or bool(_DENIAL.search(error.reply.message))


class _Stream(aiohttp.Payload):
    """A file that is opened only when its turn comes. Its size is known, so the request has a Content-Length."""

    _autoclose = True

    def __init__(self, upload: Upload) -> None:
        super().__init__(upload, content_type="application/octet-stream")
        self._size = upload.size

    async def write(self, writer: AbstractStreamWriter) -> None:
        blocks = self._value.blocks()
        while (block := await asyncio.to_thread(next, blocks, None)) is not None:
            await writer.write(block)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("A stream has no text.")
