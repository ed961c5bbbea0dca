"""Get one document's text from RAGFlow, by downloading its file or by reading its chunks."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from connector import limits
from connector.errors import TooLarge
from connector.models import Document
from connector.ragflow import Ragflow
from connector.ragflow.reading_order.chunk_order import ChunkOrder
from connector.tasks import in_thread
from connector.text import decode_as, detect_encoding, encodable, guess_warning

_OVERSIZED = f"over {limits.FILE_BYTES // limits.MIB} MiB of text"

# The documents, pictures, sounds and videos that RAGFlow accepts. Their text exists only in their chunks.
_BINARY_SUFFIXES = frozenset(
    """pdf doc docx ppt pptx xls xlsx eml msg epub wps rtf hlp pages numbers key
    jpg jpeg png tif tiff gif bmp pcx tga exif fpx psd cdr pcd dxf ufo eps ai raw wmf webp avif apng icon ico
    wav flac ape alac wavpack wv mp3 aac ogg vorbis opus
    mpg mpeg avi rm rmvb mov wmv asf dat asx wvx mpe mpa mp4 mkv""".split()  # noqa: SIM905
)


class ChunkStart(NamedTuple):
    offset: int  # In `File.text`.
    id: str
    page: int | None


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class File:
    """The text of a document, or the `problem` that keeps this version of the document from being read."""

    text: bytes = b""  # UTF-8 without a byte order mark. CRLF has become LF.
    chunks: tuple[ChunkStart, ...] = ()  # Empty for a downloaded file.
    problem: str = ""
    expires_at: float = math.inf  # On the monotonic clock.
    is_encoding_guessed: bool = False


def is_text_file(document: Document) -> bool:
    """Return whether the uploaded file is the document's text. A document that was written in RAGFlow has no file."""
    _, dot, suffix = document.name.lower().rpartition(".")
    return not (dot and suffix in _BINARY_SUFFIXES) and not (document.size == 0 and document.chunk_count)


async def download(ragflow: Ragflow, document: Document) -> File:
    if (document.size or 0) > limits.FILE_BYTES:
        return File(problem=_OVERSIZED)
    try:
        return await in_thread(_decode, await ragflow.download(document, limits.FILE_BYTES), document.path)
    except TooLarge:
        return File(problem=_OVERSIZED)


def _decode(data: bytes, path: str) -> File:
    encoding = detect_encoding(data)
    try:
        # A CR without an LF does not end a line, so lines have the numbers that grep and git give them.
        text = decode_as(encoding, data, path).replace("\r\n", "\n")
    except ValueError as error:
        return File(problem=str(error))
    return File(text.encode(), is_encoding_guessed=not data.isascii() and bool(guess_warning(encoding)))


async def read_chunks(ragflow: Ragflow, document: Document) -> File:
    """Join the enabled chunks in reading order. Each chunk starts on a new line."""
    if document.state in ("parsing", "failed", "stopped") or (document.state == "waiting" and not document.chunk_count):
        return File(problem=f"not parsed (state: {document.state})")
    order = ChunkOrder(ragflow, document)
    text = bytearray()
    starts = []
    async for _, chunk in order.chunks():
        starts.append(ChunkStart(len(text), chunk.id, chunk.page))
        text += encodable(f"{chunk.content}\n").replace("\r\n", "\n").encode()
        if len(text) > limits.FILE_BYTES:
            return File(problem=_OVERSIZED)
    # Editing or disabling a chunk leaves no trace in the list of documents, so chunks are kept only for a time.
    expires_at = time.monotonic() + ragflow.connector.settings.cache_ttl
    return File(bytes(text), tuple(starts), "" if order.total else "RAGFlow extracted no text", expires_at)
