"""Text as chunks."""

import re
import textwrap
from collections.abc import Iterator

_CHUNK_CHARACTERS = 1000
_LONGEST_PARAGRAPH = 2 * _CHUNK_CHARACTERS
_PARAGRAPH_BREAK = re.compile(
    r"""
      \n \s* \n            # a blank line
    | \n (?= \#{1,6} [ ])  # before a heading
    """,
    re.VERBOSE,
)
_WHOLE_LINES = re.compile(rf"[\s\S]{{1,{_CHUNK_CHARACTERS}}}(?:\n|\Z)|.+\n?")  # As many as fit, or one.


def chunks(text: str) -> Iterator[str]:
    """Whole paragraphs up to the chunk size. A heading starts a new chunk."""
    chunk = ""
    for part in _parts(text):
        only_headings = all(line.startswith("#") for line in chunk.splitlines() if line)
        if not only_headings and (part.startswith("#") or len(chunk) + len(part) > _CHUNK_CHARACTERS):
            yield chunk
            chunk = ""
        chunk = f"{chunk}\n\n{part}" if chunk else part
    if chunk:
        yield chunk


def _parts(text: str) -> Iterator[str]:
    """Paragraphs. A long one is cut between its lines, so that code keeps its indentation."""
    for paragraph in filter(str.strip, _PARAGRAPH_BREAK.split(text)):
        for part in _WHOLE_LINES.findall(paragraph) if len(paragraph) > _LONGEST_PARAGRAPH else [paragraph]:
            if len(part) > _LONGEST_PARAGRAPH:
                yield from textwrap.wrap(part, _CHUNK_CHARACTERS, replace_whitespace=False, expand_tabs=False)
            else:
                yield part.strip("\n")
