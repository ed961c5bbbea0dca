"""The marks: metadata by which a sync recognizes its own documents.

The marks and the upload names are stored in RAGFlow, so their format must stay compatible. docs/architecture.md
describes version 1.
"""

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
from connector.models import MARK_PREFIX, MARKS_KEY, Json
from connector.ragflow.writes import RemoteDocument
from connector.sync.local_file import LocalFile
from connector.sync.scan import Origin

VERSION = 1
_HASH_DIGITS = 16
_UPLOAD_NAME = re.compile(
    rf"""
    {MARK_PREFIX} {VERSION}
    - (?P<folder>[0-9a-f]{{16}})
    - (?P<path>[0-9a-f]{{16}})
    - (?P<digest>[0-9a-f]{{32}})
    - (?P<generation>[0-9]{{1,9}})
    - [0-9a-f]{{8}}     # Random, so that two runs never upload under the same name.
    (\(\d+\))?          # RAGFlow appends a number if it receives the same upload twice.
    \.
    """,
    re.VERBOSE,
)


class _MarksHeader(BaseModel):
    """The fields that every version of the marks has."""

    version: int
    folder: str  # The name of the sync.


class Marks(_MarksHeader):
    """Version 1 of the marks. The field names are the stored JSON keys."""

    path: str
    digest: str
    generation: int
    link_base: str = ""
    # The next five fields record the folder's origin. See `origin_fields`.
    repository: str = ""  # A hash of the end of the git address and the path in the repository.
    place: str = ""  # A hash of the local path and inode.
    remote_host: str | None = None
    remote_path: str | None = None
    folder_name: str | None = None
    moved_from: str | None = None  # The id of the document that this one replaces, if the file was moved.
    default_parser: str | None = None  # The hash of the parser settings that the document had when uploaded.
    front_matter: list[str] | None = None  # The metadata keys that come from the file.

    @property
    def url(self) -> str:
        return f"{self.link_base.rstrip('/')}/{quote(self.path)}" if self.link_base else ""


class SyncedDocument(NamedTuple):
    """A document that a sync uploaded, identified by its marks or else by its upload name."""

    remote: RemoteDocument
    path_hash: str
    digest: str
    generation: int  # One more than the highest generation among the documents that this one replaces.
    marks: Marks | None  # None between the upload and the first update, or if the metadata was erased.

    @property
    def id(self) -> str:
        return self.remote.id

    @property
    def name(self) -> str:
        return self.remote.info.name

    @property
    def path(self) -> str:
        return self.marks.path if self.marks else posixpath.normpath(self.name)

    @property
    def parse_error(self) -> str:
        """RAGFlow's reason for a failed parse, or an empty string."""
        info = self.remote.info
        if info.state in ("failed", "stopped"):
            return info.reason or f"its parse {info.state}"
        # A file over the server's own size limit ends as done, with an error and no chunks.
        return info.reason if info.state == "done" and not info.chunk_count else ""

    @property
    def is_parsed(self) -> bool:
        return self.remote.info.state == "done" and not self.parse_error

    @property
    def is_unmarked_upload(self) -> bool:
        """Whether the document has no marks and its parse never started, as when a run is killed after an upload."""
        return not self.marks and not self.remote.parse_started

    @property
    def has_user_settings(self) -> bool:
        """Whether the document has metadata or settings that its replacement must inherit."""
        return bool(self.user_metadata) or self.has_custom_parser_settings or not self.remote.info.enabled

    @property
    def has_no_text(self) -> bool:
        return self.is_parsed and self.remote.info.chunk_count == 0

    @property
    def is_idle(self) -> bool:
        """Whether RAGFlow has not queued a parse, even though it may list the document as parsing."""
        remote = self.remote
        return not remote.parse_started or (remote.info.state == "parsing" and not remote.progress_hash)

    @property
    def front_matter_keys(self) -> list[str]:
        return (self.marks and self.marks.front_matter) or []

    @property
    def has_custom_parser_settings(self) -> bool:
        """Whether a user may have changed the document's parser settings since the upload."""
        if not self.marks:
            return self.remote.parse_started
        return self.marks.default_parser != short_hash(self.remote.parser_settings)

    @property
    def user_metadata(self) -> Json:
        """The metadata that the sync did not write. A user added it, or RAGFlow extracted it."""
        own_keys = {MARKS_KEY, *self.front_matter_keys}
        added = {name: value for name, value in self.remote.metadata.items() if name not in own_keys}
        if self.marks and added.get("url") == self.marks.url:
            del added["url"]
        outline = added.get("outline")
        if isinstance(outline, list) and any(isinstance(entry, dict) for entry in outline):
            del added["outline"]  # RAGFlow writes this for a PDF, and refuses it when it is sent back.
        return added

    def matches(self, file: LocalFile) -> bool:
        """Return whether the document has the file's path and current content."""
        return self.path_hash == short_hash(file.path) and self.digest in file.equivalent_digests


def short_hash(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:_HASH_DIGITS]


def upload_name(sync_name: str, file: LocalFile, generation: int) -> str:
    """Return a file name that encodes the essential marks, because an upload request cannot carry metadata.

    The name contains no slashes, because 1.x drops the folders from an uploaded name.
    """
    parts = (VERSION, short_hash(sync_name), short_hash(file.path), file.digest, generation, secrets.token_hex(4))
    return MARK_PREFIX + "-".join(map(str, parts)) + PurePosixPath(file.name).suffix


def origin_fields(origin: Origin) -> Json:
    """Return the marks that record a folder's origin. They are hashed, because anyone in the team can read them."""
    remote = origin.remote
    return {
        "repository": short_hash(remote.short_path) if remote.short_path else "",
        "place": short_hash(origin.location),
        "remote_host": short_hash(remote.host) if remote.path else None,
        "remote_path": short_hash(remote.path) if remote.path else None,
        "folder_name": short_hash(origin.folder_name),
    }


def metadata(marks: Marks, file: LocalFile, document: SyncedDocument, user_metadata: Json) -> Json:
    """Return the document's complete metadata: its link, the file's front matter, `user_metadata` and the marks."""
    keys = _front_matter_keys(file, user_metadata, has_link=bool(marks.url))
    front_matter: Json = {}
    for name in keys:
        # Take each value from the file only once, because RAGFlow may refuse the value or store it in another form.
        source = document.remote.metadata if name in document.front_matter_keys else file.front_matter
        if name in source:
            front_matter[name] = source[name]
    link = {"url": marks.url} if marks.url else {}
    marks = marks.model_copy(update={"front_matter": keys or None})
    return link | front_matter | user_metadata | {MARKS_KEY: marks.model_dump_json(exclude_none=True)}


def _front_matter_keys(file: LocalFile, user_metadata: Json, has_link: bool) -> list[str]:
    """Return the front matter keys to write, except for keys that a user has added with a different value."""
    keys = [name for name, value in file.front_matter.items() if str(user_metadata.get(name, value)) == str(value)]
    if has_link and "url" in keys and not str(file.front_matter["url"]).startswith(("http://", "https://")):
        keys.remove("url")  # Site generators use this key for a path.
    return keys


def was_marked(remote: RemoteDocument) -> bool:
    """Return whether a sync has marked the document, without relying on the listed metadata.

    A sync writes the marks together with the rename and before the parse, so either of those implies marks.
    """
    is_renamed = remote.info.name != remote.upload_name
    return (is_renamed or remote.parse_started) and bool(_UPLOAD_NAME.match(remote.upload_name))


def sync_names(listing: Iterable[RemoteDocument]) -> set[str]:
    """Return the names of the syncs in a listing, except for those whose marks have a newer version."""
    names = set()
    for remote in listing:
        with suppress(ValidationError):
            header = _MarksHeader.model_validate_json(str(remote.metadata.get(MARKS_KEY)))
            if header.version <= VERSION:
                names.add(header.folder)
    return names


def synced_documents(listing: Iterable[RemoteDocument], sync_name: str) -> list[SyncedDocument]:
    """Return the documents that belong to the sync. Raises Refused if any of their marks have a newer version."""
    recognized = (_recognize(remote, sync_name) for remote in listing)
    return [document for document in recognized if document]


def _recognize(remote: RemoteDocument, sync_name: str) -> SyncedDocument | None:
    """Identify a document by its marks or, if it has no valid marks, by its upload name."""
    with suppress(ValidationError):
        text = str(remote.metadata.get(MARKS_KEY))
        header = _MarksHeader.model_validate_json(text)
        if header.folder != sync_name:
            return None
        if header.version > VERSION:
            raise Refused(
                f"A newer ragflow-mcp has synced this folder: its marks are version {header.version}, and this "
                f"release supports only version {VERSION}. Upgrade, then sync again."
            )
        marks = Marks.model_validate_json(text)
        return SyncedDocument(remote, short_hash(marks.path), marks.digest, marks.generation, marks)
    named = _UPLOAD_NAME.match(remote.upload_name) or _UPLOAD_NAME.match(remote.info.name)
    if named and named["folder"] == short_hash(sync_name):
        return SyncedDocument(remote, named["path"], named["digest"], int(named["generation"]), None)
    return None
