"""Examines one local file: checks that it may be uploaded, and computes its document name, digest and metadata."""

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
from connector.sync.credentials import NO_CREDENTIALS, OVERLAP_BYTES, Credentials
from connector.text import guess_warning

MAX_FILE_BYTES = 128 * limits.MIB  # RAGFlow's default limit. RAGFlow stores a larger file but does not parse it.
_MAX_NAME_BYTES = 240  # RAGFlow allows 255. The rest is reserved for the `./` prefixes that make a name unique.
_DIGEST_DIGITS = 32
_FOUR_BYTE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # MySQL can reject these, such as emoji, in a name.

# The file types that RAGFlow parses. Any other text file is uploaded with .txt appended to its name.
_DOCUMENTS = {".pdf", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".eml", ".epub"}
_PROSE_AND_DATA = {".md", ".txt", ".csv", ".json", ".jsonl", ".htm", ".html"}
_CODE = {".py", ".js", ".ts", ".java", ".c", ".cpp", ".h", ".cs", ".go", ".kt", ".php", ".sh", ".sql"}
_PARSED_SUFFIXES = _DOCUMENTS | _PROSE_AND_DATA | _CODE

# File types that would fill search results with markup or encoded bytes. Maps each reason to a pattern of suffixes.
_NOT_SEARCHABLE = {
    "RAGFlow would index its raw bytes; save it as .eml or PDF": r"msg|oft|emlx|mbox",
    "RAGFlow would index its markup; save it as .docx or PDF": r"rtf|mht|mhtml|fod[tsp]",
    "it is only a link to a document; export the document to this folder": (
        r"g(doc|sheet|slides|form|draw|map|site|jam|script|table|link)|paper|url|webloc|lnk|desktop"
    ),
    "it is a picture or a generated file": r"svg|eps|ps|dxf|drawio|excalidraw|(js|css)\.map",
}
_LFS_OR_ANNEX_POINTER = re.compile(
    rb"version \S+\s+(ext-.*\s+)*oid sha256:[0-9a-f]{64}\s+size \d+\s*|/annex/objects/\S+\s*"
)


class FileSkipped(Exception):
    """The file does not belong in RAGFlow. It is reported as skipped, and the sync still succeeds."""


class FileFailed(Exception):
    """The file belongs in RAGFlow but cannot be uploaded. It is reported as a failure."""


class LocalFile(NamedTuple):
    """A file that can be uploaded, as it was when the folder was scanned."""

    path: str  # Relative to the synced folder, with forward slashes, in Unicode NFC.
    source: Path  # The file to read. For a symbolic link, this is its target.
    encoding: str  # Empty for a binary document, which is uploaded unchanged.
    size: int  # `size` and `digest` describe the uploaded bytes, which can differ from the bytes on disk.
    digest: str
    equivalent_digests: frozenset[str]  # A document with any of these digests has this file's text.
    blank: bool  # Whether the content is empty or only whitespace.
    front_matter: Json
    warnings: tuple[str, ...]

    @property
    def name(self) -> str:
        """The preferred name of the file's document. A path that is too long is truncated at the start."""
        name = self.path if _suffix(self.path) in _PARSED_SUFFIXES else f"{self.path}.txt"
        name = _FOUR_BYTE_CHARACTER.sub("_", name)
        if len(name.encode()) > _MAX_NAME_BYTES:
            return "…" + name.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")
        return name

    def blocks(self) -> Iterator[bytes]:
        """Yield the bytes to upload. Raise OSError, which aborts the upload, if they have changed since the scan."""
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
        except (FileSkipped, FileFailed, OSError):
            return True


def examine(path: str, source: Path, credentials: Credentials) -> LocalFile:
    """Check and read the file `source`. Raises FileSkipped, FileFailed or OSError if it cannot be uploaded."""
    if reason := credentials.check_name(source) or _unsearchable_reason(path):
        raise FileSkipped(reason)
    suffix = _suffix(path)
    start = next(content.blocks(source), b"")
    if _LFS_OR_ANNEX_POINTER.fullmatch(start):
        raise skip_or_fail(path, "it is only a pointer to the file; fetch the file with git lfs pull or git annex get")
    if suffix in _DOCUMENTS and not start:
        raise FileFailed("it is empty, so it may exist only in the cloud; download it or ignore it")
    if suffix not in _PARSED_SUFFIXES and _is_binary(start):
        raise FileSkipped("it is neither text nor a type of document that RAGFlow parses")
    if source.stat().st_size > MAX_FILE_BYTES:
        raise FileFailed(f"it is over RAGFlow's limit of {MAX_FILE_BYTES // limits.MIB} MiB; split it or ignore it")
    try:
        encoding = "" if suffix in _DOCUMENTS else content.encoding_of(source)
        return _read(path, source, encoding, credentials)
    except ValueError as error:
        raise skip_or_fail(path, str(error)) from None


def skip_or_fail(path: str, reason: str) -> FileSkipped | FileFailed:
    """Return `FileFailed` for a type that RAGFlow parses, and `FileSkipped` for any other, which may be binary."""
    return FileFailed(reason) if _suffix(path) in _PARSED_SUFFIXES else FileSkipped(reason)


def _read(path: str, source: Path, encoding: str, credentials: Credentials) -> LocalFile:
    """Read the whole file to check it for keys, compute its digests and parse its front matter."""
    upload_hash = hashlib.sha256()
    crlf_hash = hashlib.sha256()
    size = 0
    first_block = tail = b""
    blank = True
    for block in content.blocks(source, encoding):
        if reason := credentials.check_content(tail + block):
            raise FileSkipped(reason)
        upload_hash.update(block)
        crlf_hash.update(block.replace(b"\n", b"\r\n") if encoding else block)
        size += len(block)
        first_block = first_block or block
        tail = block[-OVERLAP_BYTES:]
        blank = blank and block.isspace()
    # Documents from earlier releases have the digest of the raw bytes, with the line endings of their checkout.
    with source.open("rb") as file:
        raw_hash = hashlib.file_digest(file, "sha256") if encoding else upload_hash
    digests = [digest.hexdigest()[:_DIGEST_DIGITS] for digest in (upload_hash, crlf_hash, raw_hash)]

    metadata: Json = {}
    warnings = [f"it {warning}"] if encoding and (warning := guess_warning(encoding)) else []
    try:
        metadata, _ = front_matter.split(PurePosixPath(path), first_block.decode() if encoding else "")
    except ValueError as error:
        warnings.append(f"its front matter is {error}, so it was not used as metadata")
    return LocalFile(path, source, encoding, size, digests[0], frozenset(digests), blank, metadata, tuple(warnings))


def _unsearchable_reason(path: str) -> str:
    for reason, suffixes in _NOT_SEARCHABLE.items():
        if re.search(rf"(?i)\.({suffixes})$", path):
            return reason
    return ""


def _is_binary(start: bytes) -> bool:
    return b"\0" in start and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()
