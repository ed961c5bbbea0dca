"""How a sync knows its own documents. This is a stored format: docs/sync.md describes version 1."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from connector.errors import Refused
from connector.models import MARK_PREFIX, Json
from connector.ragflow.writes import Stored
from connector.sync.files import File
from connector.sync.scan import Scan

VERSION = 1
# One key whose value is JSON text. RAGFlow's engine would take a path such as 2024-01-31 for a date, and then
# refuse every other path under that key.
KEY = f"{MARK_PREFIX}marks"
_KEY_DIGITS = 16
_UPLOAD_NAME = re.compile(
    rf"""
    {MARK_PREFIX} {VERSION}
    - (?P<folder>[0-9a-f]{{16}})
    - (?P<path>[0-9a-f]{{16}})
    - (?P<digest>[0-9a-f]{{32}})
    - (?P<generation>[0-9]{{1,9}})
    - [0-9a-f]{{8}}     # random, so that two runs never upload under one name
    \.
    """,
    re.VERBOSE,
)


class _AnyVersion(BaseModel):
    """What every version of the marks will hold."""

    version: int
    folder: str


class Marks(_AnyVersion):
    path: str
    digest: str
    generation: int
    link_base: str = ""
    repository: str = ""  # This and `place` are keys of where the file was uploaded from.
    place: str = ""

    @property
    def url(self) -> str:
        return f"{self.link_base.rstrip('/')}/{quote(self.path)}" if self.link_base else ""


class Copy(NamedTuple):
    """A document that this folder's sync uploaded."""

    stored: Stored
    path_key: str
    digest: str
    generation: int  # One more than that of the copies which it was uploaded to replace.
    marks: Marks | None  # None between the upload and the first update.

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def name(self) -> str:
        return self.stored.document.name

    @property
    def path(self) -> str:
        return self.marks.path if self.marks else self.name

    @property
    def failure(self) -> str:
        document = self.stored.document
        if document.state in ("failed", "stopped"):
            return document.reason or f"its parse {document.state}"
        # A file over the server's own size limit ends as done, with an error and no chunks.
        return document.reason if document.state == "done" and not document.chunk_count else ""

    @property
    def parsed(self) -> bool:
        return self.stored.document.state == "done" and not self.failure

    @property
    def has_no_text(self) -> bool:
        return self.parsed and self.stored.document.chunk_count == 0

    @property
    def idle(self) -> bool:
        """Not in RAGFlow's queue, though it may read as parsing."""
        return not self.stored.started or (self.stored.document.state == "parsing" and not self.stored.activity)

    @property
    def added_metadata(self) -> Json:
        """What others have put beside the marks."""
        added = dict(self.stored.metadata)
        added.pop(KEY, None)
        if self.marks and added.get("url") == self.marks.url:
            del added["url"]
        outline = added.get("outline")
        if isinstance(outline, list) and any(isinstance(entry, dict) for entry in outline):
            del added["outline"]  # RAGFlow writes this for a PDF, and refuses it when it is sent back.
        return added

    def holds(self, file: File) -> bool:
        return (self.path_key, self.digest) == (key(file.path), file.digest)


def key(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:_KEY_DIGITS]


def upload_name(folder: str, file: File, generation: int) -> str:
    """An upload carries no metadata, so its name holds the marks. It has no folders, which 1.x would drop."""
    parts = (VERSION, key(folder), key(file.path), file.digest, generation, secrets.token_hex(4))
    return MARK_PREFIX + "-".join(map(str, parts)) + PurePosixPath(file.name).suffix


def metadata(scan: Scan, file: File, generation: int, link_base: str, earlier: Marks | None = None) -> Json:
    """A copy keeps the origin of its `earlier` marks, so that a fresh checkout costs no write."""
    marks = earlier or Marks(
        version=VERSION,
        folder=scan.name,
        path=file.path,
        digest=file.digest,
        generation=generation,
        repository=key(scan.repository) if scan.repository else "",
        place=key(scan.place),
    )
    marks = marks.model_copy(update={"link_base": link_base})
    link = {"url": marks.url} if link_base else {}
    return link | {KEY: marks.model_dump_json()}


def sync_names(listing: Iterable[Stored]) -> set[str]:
    """The syncs whose marks this version can read."""
    names = set()
    for stored in listing:
        with suppress(ValidationError):
            header = _AnyVersion.model_validate_json(str(stored.metadata.get(KEY)))
            if header.version <= VERSION:
                names.add(header.folder)
    return names


def recognise(stored: Stored, folder: str) -> Copy | None:
    """None for every document that is not this folder's, whatever its name."""
    with suppress(ValidationError):
        text = str(stored.metadata.get(KEY))
        header = _AnyVersion.model_validate_json(text)
        if header.folder != folder:
            return None
        if header.version > VERSION:
            raise Refused(
                f"A newer ragflow-mcp has synced this folder: its marks are version {header.version}, and this one "
                f"knows version {VERSION}. Upgrade, then sync again."
            )
        marks = Marks.model_validate_json(text)
        return Copy(stored, key(marks.path), marks.digest, marks.generation, marks)
    named = _UPLOAD_NAME.match(stored.location) or _UPLOAD_NAME.match(stored.document.name)
    if named and named["folder"] == key(folder):
        return Copy(stored, named["path"], named["digest"], int(named["generation"]), None)
    return None
