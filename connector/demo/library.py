"""A folder of text and Python files as datasets, documents and chunks. Each subfolder is a dataset."""

import hashlib
import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from connector import limits
from connector.demo import chunking
from connector.errors import SettingsError
from connector.folders import front_matter
from connector.folders.exclusions import Exclusions
from connector.folders.ignore_file import UnreadableRules
from connector.folders.walk import walk
from connector.models import Json
from connector.text import decode, encodable, quote, some

logger = logging.getLogger(__name__)

SAMPLE = Path(__file__).parent / "sample"
_SUFFIXES = (".md", ".markdown", ".txt", ".rst", ".py")
_PATH_BYTES = 300


@dataclass(frozen=True)
class File:
    dataset: str
    name: str
    size: int
    updated_ms: int
    metadata: Json
    chunks: list[str]
    data: bytes = b""


def identifier(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def load(folder: Path) -> list[File]:
    """Whatever is left out is named in the log."""
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise _unusable(folder, "is not a folder")
    loader = _Loader(folder)
    files = loader.files()
    for problem, names in loader.problems.items():
        logger.warning("--demo %s: %s", problem, some(names))
    if not files:
        raise _unusable(folder, f"holds no {', '.join(_SUFFIXES)} files that can be read")
    return files


def _unusable(folder: Path, problem: str) -> SettingsError:
    return SettingsError(f"--demo: {quote(str(folder), _PATH_BYTES)} {problem}. Name another, or none for the sample.")


class _Loader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.problems = defaultdict[str, list[str]](list)

    def files(self) -> list[File]:
        paths = list(self._paths())
        has_own_files = any(path.parent == self._folder for path in paths)
        files = []
        for path in paths:
            parts = path.relative_to(self._folder).parts
            # The folder's own files are a dataset of its name, which a subfolder of that name joins with its path.
            if len(parts) == 1 or (has_own_files and parts[0] == self._folder.name):
                parts = (self._folder.name, *parts)
            try:
                files.append(self._file(path, dataset=encodable(parts[0]), name=encodable("/".join(parts[1:]))))
            except OSError as error:
                self._skip(path, error.strerror)
            except ValueError as error:
                self._skip(path, error)
        return files

    def _paths(self) -> Iterator[Path]:
        try:
            # The sample can be installed under a folder that a repository ignores.
            contents = walk(self._folder, Exclusions(self._folder, use_repository=self._folder != SAMPLE.resolve()))
        except (OSError, UnreadableRules) as error:
            raise _unusable(self._folder, f"cannot be read: {error}") from None
        for path, reason in (contents.default_exclusions | contents.unreadable_folders).items():
            self._skip(path, reason)
        for path in contents.not_downloaded:
            self._skip(path, "not downloaded from the cloud")
        for path in sorted(contents.files, key=lambda path: (path.parent, path.name)):
            if os.path.isdir(path):
                self._skip(path, "it follows no link to a folder")
            elif path.suffix.lower() in _SUFFIXES and os.path.isfile(path):
                yield path
            else:
                self._skip(path, f"it reads only {', '.join(_SUFFIXES)} files")

    def _file(self, path: Path, dataset: str, name: str) -> File:
        status = path.stat()
        if status.st_size > limits.REPLY_BYTES:
            raise ValueError(f"over {limits.REPLY_BYTES // limits.MIB} MiB")
        data = path.read_bytes()
        metadata, text = ({}, self._source(path, data)) if path.suffix.lower() == ".py" else self._prose(path, data)
        chunks = list(dict.fromkeys(chunking.chunks(encodable(text))))
        return File(dataset, name, len(data), int(status.st_mtime * 1000), metadata, chunks, data)

    def _source(self, path: Path, data: bytes) -> str:
        try:
            return decode_source(data)
        except (SyntaxError, ValueError, LookupError):  # It stays a document, for ragflow_code to name as skipped.
            self._skip(path, "not in an encoding that Python reads")
            return ""

    def _prose(self, path: Path, data: bytes) -> tuple[Json, str]:
        text = decode(data, self._relative(path))
        if "\0" in text:
            raise ValueError("not text")
        try:
            return front_matter.split(path, text)
        except ValueError as error:
            self._note(path, f"read front matter as text, since it is {error}")
            return {}, text

    def _skip(self, path: Path, reason: object) -> None:
        self._note(path, f"skipped ({reason})")

    def _note(self, path: Path, problem: str) -> None:
        self.problems[problem].append(quote(self._relative(path), _PATH_BYTES))

    def _relative(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()
