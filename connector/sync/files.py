"""One file: whether it may go up, under which name, and as which bytes."""

import codecs
import hashlib
import re
import string
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from connector import limits
from connector.text import decode

LARGEST_FILE = 128 * limits.MIB  # RAGFlow's default. It stores a larger file, and then parses nothing.
_BLOCK = 256 * 1024
_NAME_BYTES = 240  # RAGFlow takes 255. The rest is for the `./` of a name that is taken.
_DIGEST_DIGITS = 32
_FOUR_BYTE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # Such as emoji. MySQL can refuse them in a name.

# What RAGFlow parses under its own name on every version. Other text goes up as .txt.
_DOCUMENTS = {".pdf", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".eml", ".msg", ".epub"}
_PROSE_AND_DATA = {".md", ".txt", ".csv", ".json", ".jsonl", ".htm", ".html"}
_CODE = {".py", ".js", ".ts", ".java", ".c", ".cpp", ".h", ".cs", ".go", ".kt", ".php", ".sh", ".sql"}
_TEXTS = _PROSE_AND_DATA | _CODE

_SECRET_NAME = re.compile(r"(?i).*\.(env|key|pem|ppk)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?")
_PRIVATE_KEY = re.compile(
    rb"""
    BEGIN\ [A-Z0-9 ]{0,20} PRIVATE\ KEY (\ BLOCK)? \ ?-{4,5}    # PEM, OpenSSH or PGP, with a body, since prose
        ( [ \t]*[\r\n] | \ *\\[rn] | (?s:.{0,80}?) [A-Za-z0-9+/]{40} )    # may name the header
    | LS0tLS1CRUdJTi [A-Za-z0-9+/]{0,30} ( UFJJVkFURSBLRV | BSSVZBVEUgS0VZ | QUklWQVRFIEtFW )    # the same in base64
    | PuTTY-User-Key-File-\d:
    | AGE-SECRET-KEY-1[A-Z0-9]{50}
    """,
    re.VERBOSE,
)
_BLANK = codecs.BOM_UTF8 + string.whitespace.encode()
_KEY_OVERLAP = 200  # A key's header may straddle two blocks.


class Skipped(Exception):
    """The file is not for RAGFlow, and the folder is in step without it."""


class Unreadable(Exception):
    """The file should go up, and cannot."""


class File(NamedTuple):
    path: str  # Within the folder, with slashes, in composed Unicode.
    source: Path
    size: int
    digest: str
    recode: bool  # RAGFlow garbles most text that is not UTF-8.
    blank: bool

    @property
    def name(self) -> str:
        """Its document's name. A path that is too long keeps its end."""
        name = self.path if _suffix(self.path) in _DOCUMENTS | _TEXTS else f"{self.path}.txt"
        name = _FOUR_BYTE_CHARACTER.sub("_", name)
        if len(name.encode()) > _NAME_BYTES:
            return "…" + name.encode()[-_NAME_BYTES:].decode(errors="ignore")
        return name

    def blocks(self) -> Iterator[bytes]:
        """The bytes that were examined. If they have changed, the error leaves the upload incomplete."""
        digest, size = hashlib.sha256(), 0
        for block in _blocks(self.source, self.recode):
            digest.update(block)
            size += len(block)
            if size > self.size:
                break
            yield block
        if digest.hexdigest()[:_DIGEST_DIGITS] != self.digest:
            raise OSError("The file has changed.")

    def has_changed(self) -> bool:
        try:
            return examine(self.path, self.source) != self
        except (Skipped, Unreadable, OSError):
            return True


def examine(path: str, source: Path) -> File:
    """Raises Skipped, Unreadable or OSError."""
    if _SECRET_NAME.fullmatch(source.name):
        raise Skipped("files of this name hold keys or passwords")
    suffix = _suffix(path)
    if suffix not in _DOCUMENTS | _TEXTS and _is_binary(source):
        raise Skipped("it is neither text nor a type of document that RAGFlow parses")
    if source.stat().st_size > LARGEST_FILE:
        raise Unreadable(f"it is over RAGFlow's limit of {LARGEST_FILE // limits.MIB} MiB; split it or ignore it")
    try:
        return _read(path, source, recode=suffix not in _DOCUMENTS and not _is_utf8(source))
    except ValueError as error:
        if suffix in _TEXTS:
            raise Unreadable(str(error)) from None
        raise Skipped(str(error)) from None


def read_text(source: Path) -> str:
    """Raises ValueError or OSError."""
    text = decode(source.read_bytes(), str(source))
    if "\0" in text:
        raise ValueError("it is not text, or it mixes encodings; save it as UTF-8")
    return text


def reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"it cannot be read ({error.strerror}); check its permissions"
    return str(error)


def _read(path: str, source: Path, recode: bool) -> File:
    digest, size, tail, blank = hashlib.sha256(), 0, b"", True
    for block in _blocks(source, recode):
        if _PRIVATE_KEY.search(tail + block):
            raise Skipped("it holds a private key")
        digest.update(block)
        size += len(block)
        tail = block[-_KEY_OVERLAP:]
        blank = blank and not block.strip(_BLANK)
    return File(path, source, size, digest.hexdigest()[:_DIGEST_DIGITS], recode, blank)


def _blocks(source: Path, recode: bool = False) -> Iterator[bytes]:
    if recode:
        yield read_text(source).encode()
        return
    with source.open("rb") as file:
        while block := file.read(_BLOCK):
            yield block


def _is_utf8(source: Path) -> bool:
    try:
        return not any("\0" in text for text in codecs.iterdecode(_blocks(source), "utf-8"))
    except UnicodeDecodeError:
        return False


def _is_binary(source: Path) -> bool:
    start = next(_blocks(source), b"")
    return b"\0" in start and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()
