"""Reading a .env file. The file may belong to an untrusted project, so `${...}` is not expanded."""

import io
import logging
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from dotenv.parser import parse_stream  # Not public API, but `dotenv_values` hides the lines that it skips.

from connector.errors import SettingsError
from connector.text import decode

logger = logging.getLogger(__name__)

_NAME_AT_LINE_START = re.compile(
    rb"""
    (?: ^ | [\r\n] | \xef\xbb\xbf | \xff\xfe | \xfe\xff )  # The start of a line, or the BOM of an appended file.
    [ \t]* (?: (?:EXPORT|SETX?) [ \t]+ | \$ENV: )?         # A shell's prefix for an assignment.
    ["']? (\w+)
    """,
    re.VERBOSE,
)
_DATASETS_VARIABLE = "RAGFLOW_DATASETS"
# An assignment ends up inside another value if it is appended to a file that has no final newline.
_DATASETS_VARIABLE_IN_VALUE = re.compile(f"({_DATASETS_VARIABLE})=")


def read_bytes(path: Path, name: str) -> bytes:
    """Read a file, or raise a SettingsError that refers to the file as `name`."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise SettingsError(f"{name} cannot be read: {error.strerror}. Check its path and permissions.") from None


def read(path: Path, known: Collection[str], security_settings: Collection[str]) -> dict[str, str]:
    """Return the variables in the file, or none if the file does not exist.

    A line that cannot be parsed is an error if it sets one of `security_settings`, and a warning if it sets another of
    the `known` variables.
    """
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

    # The parser loses a variable on a malformed line, after an unclosed quote, or in a part with another encoding.
    # To detect that, compare the parsed names with the names in the raw bytes. Removing NULs makes UTF-16 readable.
    raw_names = _NAME_AT_LINE_START.findall(data.replace(b"\0", b"").upper())
    written = Counter(name.decode() for name in raw_names)
    written.update(name for _, value in pairs for name in _DATASETS_VARIABLE_IN_VALUE.findall(value))
    parsed = Counter(name for name, _ in pairs)
    for name in written - parsed:
        problem = f"{name} in {path.name} cannot be parsed. Write it as {name}=value, and save the file as UTF-8."
        if name in security_settings:
            raise SettingsError(problem)
        if name in known:
            logger.warning("%s Until then it is ignored.", problem)
    allow_lists = [value.strip() for name, value in pairs if name == _DATASETS_VARIABLE]
    if any(allow_lists) and not allow_lists[-1]:
        raise SettingsError(f"{_DATASETS_VARIABLE} in {path.name} is set, then emptied by a later line. Keep one line.")
    return dict(pairs)
