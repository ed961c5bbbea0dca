"""A file's YAML front matter as its metadata."""

import re

import yaml

from connector.models import Json
from connector.text import encodable

_FRONT_MATTER = re.compile(
    r"""
    \s* --- [ \t]* \n
    ( \w[\w -]* : .*? \n )  # It starts with a key, which tells it from text between two rules.
    --- [ \t]* (?: \n | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)


def split(text: str) -> tuple[Json, str]:
    """The metadata and the rest of the text. Raises ValueError if the front matter is not YAML."""
    front = _FRONT_MATTER.match(text)
    if not front:
        return {}, text
    try:
        fields = yaml.load(front[1], yaml.BaseLoader)  # Every value stays text, so version 1.10 is not 1.1.
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError from error
    if not isinstance(fields, dict):
        raise ValueError
    metadata: Json = {}
    for key, value in fields.items():  # As in RAGFlow, a value is text or a list of texts.
        if isinstance(value, str):
            metadata[key] = encodable(value.strip())
        elif isinstance(value, list):
            metadata[key] = [encodable(item.strip()) for item in value if isinstance(item, str)]
    return metadata, text[front.end() :]
