"""How a sync knows its own documents. This is a stored format: docs/architecture.md describes version 1."""

import hashlib
import posixpath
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
from connector.sync.scan import Origin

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
    (\(\d+\))?        # RAGFlow's number, if one upload arrived twice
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
    repository: str = ""  # From here to `folder_name`, the fields are those of `origin_fields`.
    place: str = ""
    remote_host: str | None = None
    remote_path: str | None = None
    folder_name: str | None = None
    moved_from: str | None = None  # The id of the document that this one replaces, if that had another path.
    default_parser: str | None = None  # The key of the parser settings that the document got at its upload.
    front_matter: list[str] | None = None  # The metadata keys that come from the file.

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
        return self.marks.path if self.marks else posixpath.normpath(self.name)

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
    def is_bare_upload(self) -> bool:
        """Whether an interrupted run uploaded this document, and neither marked it nor started its parse."""
        return not self.marks and not self.stored.started

    @property
    def has_settings(self) -> bool:
        """Whether the document has metadata or settings that its replacement must inherit."""
        return bool(self.added_metadata) or self.has_own_parser or not self.stored.document.enabled

    @property
    def has_no_text(self) -> bool:
        return self.parsed and self.stored.document.chunk_count == 0

    @property
    def idle(self) -> bool:
        """Not in RAGFlow's queue, though it may read as parsing."""
        return not self.stored.started or (self.stored.document.state == "parsing" and not self.stored.activity)

    @property
    def front_matter_keys(self) -> list[str]:
        return (self.marks and self.marks.front_matter) or []

    @property
    def has_own_parser(self) -> bool:
        """Whether someone may have changed the document's parser settings since the upload."""
        return self.marks.default_parser != key(self.stored.parser) if self.marks else self.stored.started

    @property
    def added_metadata(self) -> Json:
        """The metadata that the sync did not write."""
        own_keys = {KEY, *self.front_matter_keys}
        added = {name: value for name, value in self.stored.metadata.items() if name not in own_keys}
        if self.marks and added.get("url") == self.marks.url:
            del added["url"]
        outline = added.get("outline")
        if isinstance(outline, list) and any(isinstance(entry, dict) for entry in outline):
            del added["outline"]  # RAGFlow writes this for a PDF, and refuses it when it is sent back.
        return added

    def holds(self, file: File) -> bool:
        return self.path_key == key(file.path) and self.digest in file.same_digests


def key(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:_KEY_DIGITS]


def upload_name(folder: str, file: File, generation: int) -> str:
    """An upload carries no metadata, so its name holds the marks. It has no folders, which 1.x would drop."""
    parts = (VERSION, key(folder), key(file.path), file.digest, generation, secrets.token_hex(4))
    return MARK_PREFIX + "-".join(map(str, parts)) + PurePosixPath(file.name).suffix


def origin_fields(origin: Origin) -> Json:
    """The marks that say where a file was uploaded from. They are hashed, since anyone in the team can read them."""
    remote = origin.remote
    return {
        "repository": key(remote.short_path) if remote.short_path else "",
        "place": key(origin.place),
        "remote_host": key(remote.host) if remote.path else None,
        "remote_path": key(remote.path) if remote.path else None,
        "folder_name": key(origin.folder_name),
    }


def metadata(marks: Marks, file: File, copy: Copy, added: Json) -> Json:
    """All the metadata that the copy should have: its link, the file's front matter, `added`, and the marks."""
    keys = _front_matter_keys(file, added, has_link=bool(marks.url))
    # A key is written to a copy only once, since RAGFlow may refuse its value, or store it in another form.
    sources = {name: copy.stored.metadata if name in copy.front_matter_keys else file.front_matter for name in keys}
    front_matter = {name: source[name] for name, source in sources.items() if name in source}
    link = {"url": marks.url} if marks.url else {}
    marks = marks.model_copy(update={"front_matter": keys or None})
    return link | front_matter | added | {KEY: marks.model_dump_json(exclude_none=True)}


def _front_matter_keys(file: File, added: Json, has_link: bool) -> list[str]:
    """The front matter keys to write, without those that a person has added with another value."""
    keys = [name for name, value in file.front_matter.items() if str(added.get(name, value)) == str(value)]
    if has_link and "url" in keys and not str(file.front_matter["url"]).startswith(("http://", "https://")):
        keys.remove("url")  # Site generators use this key for a path.
    return keys


def was_marked(stored: Stored) -> bool:
    """Whether a sync has marked the document. The marks are written with the rename, before the parse."""
    is_renamed = stored.document.name != stored.location
    return (is_renamed or stored.started) and bool(_UPLOAD_NAME.match(stored.location))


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
