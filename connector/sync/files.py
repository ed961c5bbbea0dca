"""One file: whether it may be uploaded, under which name, and with which digest and metadata."""

import codecs
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from connector import limits
from connector.folders import front_matter
from connector.models import Json
from connector.sync import content
from connector.sync.credentials import NO_CREDENTIALS, OVERLAP, Credentials
from connector.text import guess_warning

LARGEST_FILE = 128 * limits.MIB  # RAGFlow's default. It stores a larger file, and then parses nothing.
_NAME_BYTES = 240  # RAGFlow takes 255. The rest is for the `./` of a name that is taken.
_DIGEST_DIGITS = 32
_FOUR_BYTE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # Such as emoji. MySQL can refuse them in a name.

# What RAGFlow parses under its own name. Other text is uploaded as .txt.
_DOCUMENTS = {".pdf", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".eml", ".epub"}
_PROSE_AND_DATA = {".md", ".txt", ".csv", ".json", ".jsonl", ".htm", ".html"}
_CODE = {".py", ".js", ".ts", ".java", ".c", ".cpp", ".h", ".cs", ".go", ".kt", ".php", ".sh", ".sql"}
_PARSED = _DOCUMENTS | _PROSE_AND_DATA | _CODE

# Files that would fill searches with markup or encoded bytes, by the reason for skipping them.
_NOT_SEARCHABLE = {
    "RAGFlow would index its raw bytes; save it as .eml or PDF": r"msg|oft|emlx|mbox",
    "RAGFlow would index its markup; save it as .docx or PDF": r"rtf|mht|mhtml|fod[tsp]",
    "it is only a link to a document; export the document to this folder": (
        r"g(doc|sheet|slides|form|draw|map|site|jam|script|table|link)|paper|url|webloc|lnk|desktop"
    ),
    "it is a picture or a generated file": r"svg|eps|ps|dxf|drawio|excalidraw|(js|css)\.map",
}
_POINTER = re.compile(rb"version \S+\s+(ext-.*\s+)*oid sha256:[0-9a-f]{64}\s+size \d+\s*|/annex/objects/\S+\s*")


class Skipped(Exception):
    """The file is not for RAGFlow, and the folder is in step without it."""


class Unreadable(Exception):
    """The file should be uploaded, and cannot be."""


class File(NamedTuple):
    path: str  # Within the folder, with slashes, in composed Unicode.
    source: Path
    encoding: str  # Empty for a document, which is sent as it is.
    size: int  # This and `digest` are of the bytes that are sent.
    digest: str
    same_digests: frozenset[str]  # A document with any of these digests has this file's text.
    blank: bool
    front_matter: Json
    warnings: tuple[str, ...]

    @property
    def name(self) -> str:
        """Its document's name. A path that is too long keeps its end."""
        name = self.path if _suffix(self.path) in _PARSED else f"{self.path}.txt"
        name = _FOUR_BYTE_CHARACTER.sub("_", name)
        if len(name.encode()) > _NAME_BYTES:
            return "…" + name.encode()[-_NAME_BYTES:].decode(errors="ignore")
        return name

    def blocks(self) -> Iterator[bytes]:
        """The bytes that were examined. If they have changed, the error leaves the upload incomplete."""
        digest, size = hashlib.sha256(), 0
        for block in content.blocks(self.source, self.encoding):
            digest.update(block)
            size += len(block)
            if size > self.size:
                break
            yield block
        if digest.hexdigest()[:_DIGEST_DIGITS] != self.digest:
            raise OSError("The file has changed.")

    def has_changed(self) -> bool:
        try:
            return examine(self.path, self.source, NO_CREDENTIALS) != self
        except (Skipped, Unreadable, OSError):
            return True


def examine(path: str, source: Path, credentials: Credentials) -> File:
    """Raises Skipped, Unreadable or OSError."""
    if reason := credentials.check_name(source) or _unsearchable_reason(path):
        raise Skipped(reason)
    suffix, start = _suffix(path), next(content.blocks(source), b"")
    if _POINTER.fullmatch(start):
        raise unusable(path, "it is only a pointer to the file; fetch the file with git lfs pull or git annex get")
    if suffix in _DOCUMENTS and not start:
        raise Unreadable("it has no bytes, like a file that is only in the cloud; download it or ignore it")
    if suffix not in _PARSED and _is_binary(start):
        raise Skipped("it is neither text nor a type of document that RAGFlow parses")
    if source.stat().st_size > LARGEST_FILE:
        raise Unreadable(f"it is over RAGFlow's limit of {LARGEST_FILE // limits.MIB} MiB; split it or ignore it")
    try:
        return _read(path, source, "" if suffix in _DOCUMENTS else content.encoding_of(source), credentials)
    except ValueError as error:
        raise unusable(path, str(error)) from None


def unusable(path: str, reason: str) -> Skipped | Unreadable:
    """A problem is a failure only for the types that RAGFlow parses. Any other file might be a picture."""
    return Unreadable(reason) if _suffix(path) in _PARSED else Skipped(reason)


def _read(path: str, source: Path, encoding: str, credentials: Credentials) -> File:
    sent, with_crlf = hashlib.sha256(), hashlib.sha256()
    size, start, tail, blank = 0, b"", b"", True
    for block in content.blocks(source, encoding):
        if reason := credentials.check_content(tail + block):
            raise Skipped(reason)
        sent.update(block)
        with_crlf.update(block.replace(b"\n", b"\r\n") if encoding else block)
        size += len(block)
        start, tail = start or block, block[-OVERLAP:]
        blank = blank and block.isspace()
    # Documents from earlier releases have the digest of the file's own bytes, with the line ends of their checkout.
    with source.open("rb") as file:
        own = hashlib.file_digest(file, "sha256") if encoding else sent
    digests = [digest.hexdigest()[:_DIGEST_DIGITS] for digest in (sent, with_crlf, own)]

    metadata: Json = {}
    warnings = [f"it {warning}"] if encoding and (warning := guess_warning(encoding)) else []
    try:
        metadata, _ = front_matter.split(PurePosixPath(path), start.decode() if encoding else "")
    except ValueError as error:
        warnings.append(f"its front matter is {error}, so it gives no metadata")
    return File(path, source, encoding, size, digests[0], frozenset(digests), blank, metadata, tuple(warnings))


def _unsearchable_reason(path: str) -> str:
    reasons = (reason for reason, suffixes in _NOT_SEARCHABLE.items() if re.search(rf"(?i)\.({suffixes})$", path))
    return next(reasons, "")


def _is_binary(start: bytes) -> bool:
    return b"\0" in start and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()
