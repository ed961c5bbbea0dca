"""Reading a .env file. Its folder may be anyone's project, so `${...}` is not expanded."""

import io
import logging
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from dotenv.parser import parse_stream  # Not exported, but `dotenv_values` hides which lines it skipped.

from connector.errors import SettingsError
from connector.text import decode

logger = logging.getLogger(__name__)

_LINE_START = re.compile(
    rb"""
    (?: ^ | [\r\n] | \xef\xbb\xbf | \xff\xfe | \xfe\xff )  # A line begins, or an appended file with its BOM.
    [ \t]* (?: (?:EXPORT|SETX?) [ \t]+ | \$ENV: )?         # What shells put first.
    ["']? (\w+)
    """,
    re.VERBOSE,
)
_ALLOW_LIST = "RAGFLOW_DATASETS"
_RUN_ON = re.compile(f"({_ALLOW_LIST})=")  # Appended to a last line that had no line end.


def read_bytes(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SettingsError(f"{name} cannot be read: {error.strerror}. Check its path and permissions.") from None


def read(path: Path, ours: Collection[str], guards: Collection[str]) -> dict[str, str]:
    """The file's values. Losing a line of `ours` is a warning, and losing one of the `guards` is an error."""
    if not path.is_file():
        return {}
    data = read_bytes(path, path.name)
    try:
        text = decode(data, path.name)
    except ValueError as error:
        logger.warning("%s is skipped: %s.", path, error)
        text = ""
    lines = [line for line in parse_stream(io.StringIO(text)) if "\0" not in line.original.string]
    pairs = [(line.key.upper(), line.value) for line in lines if line.key and line.value is not None]

    # The names as the bytes have them show what a broken line, an open quote or a second encoding swallowed.
    written = Counter(name.decode() for name in _LINE_START.findall(data.replace(b"\0", b"").upper()))
    written.update(name for _, value in pairs for name in _RUN_ON.findall(value))
    parsed = Counter(name for name, _ in pairs)
    for name in written - parsed:
        problem = f"{name} in {path.name} cannot be parsed. Write it as {name}=value, and save all the file as UTF-8."
        if name in guards:
            raise SettingsError(problem)
        if name in ours:
            logger.warning("%s Until then it is ignored.", problem)
    allowed = [value.strip() for name, value in pairs if name == _ALLOW_LIST]
    if any(allowed) and not allowed[-1]:
        raise SettingsError(f"{_ALLOW_LIST} in {path.name} is set, and then emptied by a later line. Keep one of them.")
    return dict(pairs)
