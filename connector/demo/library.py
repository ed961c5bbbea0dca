"""A folder of Markdown and text files as datasets, documents and chunks. Each subfolder is a dataset."""

import hashlib
import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from connector import limits
from connector.errors import SettingsError
from connector.models import Json
from connector.text import decode, encodable, quote

SAMPLE = Path(__file__).parent / "sample"
_SUFFIXES = (".md", ".markdown", ".txt", ".rst")
_CHUNK_CHARACTERS = 1000
_FRONT_MATTER = re.compile(r"(?s)\A\s*---[ \t]*\n(\w[\w -]*:.*?\n)---[ \t]*(?:\n|\Z)")


@dataclass(frozen=True)
class File:
    dataset: str
    name: str
    size: int
    updated_ms: int
    metadata: Json
    chunks: list[str]


def identifier(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def load(folder: Path) -> list[File]:
    folder = folder.expanduser().resolve()
    files = [_file(folder, path) for path in _paths(folder)]
    if not files:
        problem = f"holds no {', '.join(_SUFFIXES)} files" if folder.is_dir() else "is not a folder"
        raise SettingsError(f"--demo: {quote(str(folder), 300)} {problem}. Name another, or none for the sample.")
    return files


def _paths(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file())


def _file(folder: Path, path: Path) -> File:
    try:
        status = path.stat()
        if status.st_size > limits.REPLY_BYTES:
            raise OSError(0, f"it is over {limits.REPLY_BYTES // limits.MIB} MiB")
        text = decode(path.read_bytes())
    except OSError as error:
        raise SettingsError(f"--demo cannot read {quote(str(path), 300)}: {error.strerror}. Move it away.") from None
    *parents, name = map(encodable, path.relative_to(folder).parts)
    metadata = {}
    if front := _FRONT_MATTER.match(text):
        metadata, text = _metadata(front[1]), text[front.end() :]
    dataset = parents[0] if parents else encodable(folder.name)
    chunks = list(dict.fromkeys(_chunks(text)))
    return File(dataset, "/".join([*parents[1:], name]), status.st_size, int(status.st_mtime * 1000), metadata, chunks)


def _metadata(front_matter: str) -> Json:
    """`key: value` lines, with lists as `[a, b]` or as `- a` lines."""
    metadata: Json = {}
    for key, value, items in re.findall(r"(?m)^(\w[\w -]*):(.*)\n((?:[ \t]*- .*\n)*)", front_matter):
        value = value.strip()
        if items or value.startswith("["):
            parts = re.findall(r"- (.*)", items) or value.strip("[]").split(",")
            metadata[key.strip()] = [part.strip(" \"'") for part in parts]
        else:
            metadata[key.strip()] = value.strip("\"'")
    return metadata


def _chunks(text: str) -> Iterator[str]:
    """Whole paragraphs up to the chunk size. A heading starts a new chunk."""
    chunk = ""
    for paragraph in filter(str.strip, re.split(r"\n\s*\n|\n(?=#{1,6} )", text)):
        parts = [paragraph.strip("\n")]
        if len(paragraph) > 2 * _CHUNK_CHARACTERS:
            parts = textwrap.wrap(paragraph, _CHUNK_CHARACTERS, replace_whitespace=False, expand_tabs=False)
        for part in parts:
            only_headings = all(line.startswith("#") for line in chunk.splitlines() if line)
            if not only_headings and (part.startswith("#") or len(chunk) + len(part) > _CHUNK_CHARACTERS):
                yield chunk
                chunk = ""
            chunk = f"{chunk}\n\n{part}" if chunk else part
    if chunk:
        yield chunk
