"""Load a folder of text and source files as documents, and split them into chunks. Each subfolder is a dataset."""

import hashlib
import logging
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from connector import limits
from connector.errors import SettingsError
from connector.folders import front_matter
from connector.folders.exclusions import Exclusions
from connector.folders.ignore_file import UnreadableRules
from connector.folders.paths import portable
from connector.folders.walk import walk
from connector.models import SOURCE_SUFFIXES, Json
from connector.text import decode, encodable, quote, some

logger = logging.getLogger(__name__)

SAMPLE = Path(__file__).parent / "sample"
_SUFFIXES = (".md", ".markdown", ".txt", ".rst", *SOURCE_SUFFIXES)
_PATH_BYTES = 300  # The limit for a path that is quoted in a message.
_CHUNK_CHARACTERS = 1000
_MAX_PARAGRAPH_CHARACTERS = 2 * _CHUNK_CHARACTERS
_PARAGRAPH_BREAK = re.compile(
    r"""
      \n \s* \n            # a blank line
    | \n (?= \#{1,6} [ ])  # before a heading
    """,
    re.VERBOSE,
)
# Matches as many whole lines as fit in a chunk, or else one longer line.
_WHOLE_LINES = re.compile(rf"[\s\S]{{1,{_CHUNK_CHARACTERS}}}(?:\n|\Z)|.+\n?")


@dataclass(frozen=True)
class File:
    """One document of the demo. `name` is its path within the dataset, and `data` is its original content."""

    dataset: str
    name: str
    size: int
    updated_ms: int
    metadata: Json
    chunks: list[str]
    data: bytes = b""


def identifier(*parts: str) -> str:
    """Return an id of 32 hex digits, like RAGFlow's, that is the same on every run."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def load(folder: Path) -> list[File]:
    """Load the readable files of the folder, and log a warning that names the skipped files."""
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise _folder_error(folder, "is not a folder")
    loader = _Loader(folder)
    files = loader.files()
    for problem, names in loader.problems.items():
        logger.warning("--demo %s: %s", problem, some(names))
    if not files:
        raise _folder_error(folder, f"contains no {', '.join(_SUFFIXES)} files that can be read")
    return files


def _folder_error(folder: Path, problem: str) -> SettingsError:
    path = quote(str(folder), _PATH_BYTES)
    return SettingsError(f"--demo: {path} {problem}. Name another folder, or omit the folder to use the sample.")


class _Loader:
    """Reads one folder. `problems` maps each warning to the paths that it applies to."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.problems = defaultdict[str, list[str]](list)

    def files(self) -> list[File]:
        paths = list(self._paths())
        has_own_files = any(path.parent == self._folder for path in paths)
        files = []
        for path in paths:
            parts = path.relative_to(self._folder).parts
            # Files directly in the folder form a dataset named after the folder. A subfolder with the same name joins
            # that dataset, and its files keep the subfolder in their names so that they cannot collide.
            if len(parts) == 1 or (has_own_files and parts[0] == self._folder.name):
                parts = (self._folder.name, *parts)
            try:
                files.append(self._read_file(path, dataset=portable(parts[0]), name=portable("/".join(parts[1:]))))
            except OSError as error:
                self._skip(path, error.strerror)
            except ValueError as error:
                self._skip(path, error)
        return files

    def _paths(self) -> Iterator[Path]:
        """Yield the files that have a supported suffix and are not excluded."""
        try:
            # An enclosing repository's rules do not apply to the sample, which may be installed in an ignored folder.
            contents = walk(self._folder, Exclusions(self._folder, use_repository=self._folder != SAMPLE.resolve()))
        except (OSError, UnreadableRules) as error:
            raise _folder_error(self._folder, f"cannot be read: {error}") from None
        for path, reason in (contents.default_exclusions | contents.unreadable_folders).items():
            self._skip(path, reason)
        for path in contents.not_downloaded:
            self._skip(path, "not downloaded from the cloud")
        for path in sorted(contents.files, key=lambda path: (path.parent, path.name)):
            if os.path.isdir(path):
                self._skip(path, "links to folders are not followed")
            elif path.suffix.lower() in _SUFFIXES and os.path.isfile(path):
                yield path
            else:
                self._skip(path, f"only {', '.join(_SUFFIXES)} files are read")

    def _read_file(self, path: Path, dataset: str, name: str) -> File:
        status = path.stat()
        if status.st_size > limits.REPLY_BYTES:
            raise ValueError(f"over {limits.REPLY_BYTES // limits.MIB} MiB")
        data = path.read_bytes()
        metadata: Json = {}
        if path.suffix.lower() == ".py":
            text = self._decode_python(path, data)
        else:
            metadata, text = self._decode_text(path, data)
        chunks = list(dict.fromkeys(_split_into_chunks(encodable(text))))
        return File(dataset, name, len(data), int(status.st_mtime * 1000), metadata, chunks, data)

    def _decode_python(self, path: Path, data: bytes) -> str:
        try:
            return decode_source(data)
        except (SyntaxError, ValueError, LookupError):
            # The file becomes a document without chunks, so that ragflow_code reports it as skipped.
            self._skip(path, "not in an encoding that Python reads")
            return ""

    def _decode_text(self, path: Path, data: bytes) -> tuple[Json, str]:
        """Return the front matter of a text file and the text that follows it."""
        text = decode(data, self._relative(path))
        if "\0" in text:
            raise ValueError("not text")
        try:
            return front_matter.split(path, text)
        except ValueError as error:
            self._warn(path, f"read front matter as text, since it is {error}")
            return {}, text

    def _skip(self, path: Path, reason: object) -> None:
        self._warn(path, f"skipped ({reason})")

    def _warn(self, path: Path, problem: str) -> None:
        self.problems[problem].append(quote(self._relative(path), _PATH_BYTES))

    def _relative(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()


def _split_into_chunks(text: str) -> Iterator[str]:
    """Join paragraphs up to the chunk size. A heading starts a new chunk, and stays with the text that follows it."""
    chunk = ""
    for part in _paragraphs(text):
        only_headings = all(line.startswith("#") for line in chunk.splitlines() if line)
        if not only_headings and (part.startswith("#") or len(chunk) + len(part) > _CHUNK_CHARACTERS):
            yield chunk
            chunk = ""
        chunk = f"{chunk}\n\n{part}" if chunk else part
    if chunk:
        yield chunk


def _paragraphs(text: str) -> Iterator[str]:
    """Yield the paragraphs of the text. Split a long paragraph between lines, so that code keeps its indentation."""
    for paragraph in filter(str.strip, _PARAGRAPH_BREAK.split(text)):
        parts = _WHOLE_LINES.findall(paragraph) if len(paragraph) > _MAX_PARAGRAPH_CHARACTERS else [paragraph]
        for part in parts:
            if len(part) > _MAX_PARAGRAPH_CHARACTERS:
                yield from textwrap.wrap(part, _CHUNK_CHARACTERS, replace_whitespace=False, expand_tabs=False)
            else:
                yield part.strip("\n")
