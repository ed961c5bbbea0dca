"""The bytes that are sent for a file: a document as it is, and text as UTF-8 with LF line ends."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from connector.text import detect_encoding

_BLOCK = 256 * 1024
_INLINE_DATA = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")


class _Cell(BaseModel):
    source: str | list[str] = ""


class _Notebook(BaseModel):
    cells: list[_Cell]


def encoding_of(source: Path) -> str:
    """Only a file that is not UTF-8 is read into memory whole."""
    try:
        if not any("\0" in text for text in codecs.iterdecode(blocks(source), "utf-8")):
            return "utf-8-sig"
    except UnicodeDecodeError:
        pass
    return detect_encoding(source.read_bytes())


def blocks(source: Path, encoding: str = "") -> Iterator[bytes]:
    """Without an encoding, yield the file's own bytes. Raises OSError, or ValueError with the reason."""
    if not encoding:
        with source.open("rb") as file:
            while block := file.read(_BLOCK):
                yield block
    elif source.suffix.lower() == ".ipynb":
        yield _notebook_text("".join(_text_blocks(source, encoding))).encode()
    else:
        yield from map(str.encode, _text_blocks(source, encoding))


def _text_blocks(source: Path, encoding: str) -> Iterator[str]:
    not_text = ValueError("it is not text, or it mixes encodings; save it as UTF-8")
    try:
        with source.open(encoding=encoding) as file:
            while text := file.read(_BLOCK):
                if "\0" in text:
                    raise not_text
                yield text
    except UnicodeError:
        raise not_text from None


def _notebook_text(text: str) -> str:
    """The source of each cell. Outputs are left out, since they hold pictures and long tables."""
    try:
        cells = _Notebook.model_validate_json(text).cells
    except ValidationError:
        raise ValueError("it is not a notebook in format 4; open it in Jupyter and save it again") from None
    sources = "\n\n".join("".join(cell.source) for cell in cells)
    return _INLINE_DATA.sub("", sources).replace("\r\n", "\n") + "\n"
