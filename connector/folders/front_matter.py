"""Parses a file's YAML front matter into document metadata."""

import re
from pathlib import PurePath

import yaml

from connector.models import MARK_PREFIX, Json
from connector.text import encodable

_SUFFIXES = {".md", ".markdown", ".mdx", ".rst", ".txt"}
_MAX_CHARACTERS = 16_000
_FRONT_MATTER = re.compile(
    r"""
    \s* --- [ \t]* \n
    (
        (?: \# [^\n]* \n )*+
        ["']? \w[\w .-]* ["']? : .*? \n     # Require a key, so that prose between two horizontal rules is no match.
    )
    (?: --- | \.\.\. ) [ \t]* (?: \n | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)


def split(path: PurePath, text: str) -> tuple[Json, str]:
    """Return the metadata and the text after the front matter.

    Raises ValueError if the front matter is unusable. The message completes the phrase "the front matter is".
    """
    front = _FRONT_MATTER.match(text) if path.suffix.lower() in _SUFFIXES else None
    if not front:
        return {}, text
    too_long = ValueError(f"over {_MAX_CHARACTERS:,} characters long")
    if len(front[1]) > _MAX_CHARACTERS:
        raise too_long
    try:
        fields = yaml.load(front[1], yaml.BaseLoader)  # BaseLoader keeps strings, so version 1.10 does not become 1.1.
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError):
        fields = None
    if not isinstance(fields, dict):
        raise ValueError("not valid YAML")
    metadata: Json = {}
    for key, value in fields.items():  # RAGFlow supports strings and lists of strings. Drop other values.
        if isinstance(value, str):
            metadata[key] = encodable(value.strip())
        elif isinstance(value, list):
            metadata[key] = [encodable(item.strip()) for item in value if isinstance(item, str)]
    if len(str(metadata)) > 2 * _MAX_CHARACTERS:  # YAML aliases can repeat a value many times.
        raise too_long
    metadata = {encodable(key): value for key, value in metadata.items() if value and not key.startswith(MARK_PREFIX)}
    return metadata, text[front.end() :]
