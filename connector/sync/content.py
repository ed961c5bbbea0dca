"""Produces the bytes to upload. Binary documents are unchanged, and text becomes UTF-8 with LF line endings."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from connector.text import detect_encoding

_BLOCK_SIZE = 256 * 1024
_INLINE_DATA = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")


class _Cell(BaseModel):
    source: str | list[str] = ""


class _Notebook(BaseModel):
    cells: list[_Cell]


def encoding_of(source: Path) -> str:
    """Detect the file's encoding. The whole file is read into memory only if it is not UTF-8."""
    try:
        if not any("\0" in text for text in codecs.iterdecode(blocks(source), "utf-8")):
            return "utf-8-sig"
    except UnicodeDecodeError:
        pass
    return detect_encoding(source.read_bytes())


def blocks(source: Path, encoding: str = "") -> Iterator[bytes]:
    """Yield the file's text as blocks of UTF-8 or, if no encoding is given, its raw bytes.

    Raises OSError, or ValueError with a message for the user.
    """
    if not encoding:
        with source.open("rb") as file:
            while block := file.read(_BLOCK_SIZE):
                yield block
    elif source.suffix.lower() == ".ipynb":
        yield _notebook_text("".join(_text_blocks(source, encoding))).encode()
    else:
        yield from map(str.encode, _text_blocks(source, encoding))


def _text_blocks(source: Path, encoding: str) -> Iterator[str]:
    not_text = ValueError("it is not text, or it mixes encodings; save it as UTF-8")
    try:
        with source.open(encoding=encoding) as file:
            while text := file.read(_BLOCK_SIZE):
                if "\0" in text:
                    raise not_text
                yield text
    except UnicodeError:
        raise not_text from None


def _notebook_text(text: str) -> str:
    """Return the source of all cells. Outputs are omitted, because they contain images and long tables."""
    try:
        cells = _Notebook.model_validate_json(text).cells
    except ValidationError:
        raise ValueError("it is not a notebook in format 4; open it in Jupyter and save it again") from None
    sources = "\n\n".join("".join(cell.source) for cell in cells)
    return _INLINE_DATA.sub("", sources).replace("\r\n", "\n") + "\n"
