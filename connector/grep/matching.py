"""Find the lines of a file that contain a literal text, as `grep -F` does."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from connector.files.content import ChunkStart, File

_CASED_CODE_POINTS = range(0x20000)  # No later character has an upper or lower case.


class Line(NamedTuple):
    text: bytes
    match_offset: int  # Where the first match starts in `text`.
    number: int
    chunk: ChunkStart | None  # Set if the document was read through its chunks. `number` then means nothing.
    before: str  # The text around the line, by which a secret that spans several lines is recognized.
    after: str


class Matcher:
    """Searches UTF-8 bytes directly, because decoding every file for every search would take longer than the search."""

    def __init__(self, text: str, ignore_case: bool, context_bytes: int = 0) -> None:
        self._context_bytes = context_bytes
        self._ignore_case = ignore_case
        literal = b"".join(map(_in_any_case, text)) if ignore_case else re.escape(text.encode())
        self._pattern = re.compile(literal + b".*")  # A match takes the rest of its line, so each line matches once.

    def count(self, file: File) -> int:
        return sum(1 for _ in self._matches(file))

    def lines(self, file: File) -> Iterator[Line]:
        number, previous_start = 1, 0
        for match in self._matches(file):
            start = file.text.rfind(b"\n", 0, match.start()) + 1
            number += file.text.count(b"\n", previous_start, start)
            previous_start = start
            chunks_started = bisect_right(file.chunks, start, key=lambda chunk: chunk.offset)
            chunk = file.chunks[chunks_started - 1] if file.chunks else None
            before = file.text[max(start - self._context_bytes, 0) : start].decode(errors="ignore")
            after = file.text[match.end() : match.end() + self._context_bytes].decode(errors="ignore")
            yield Line(file.text[start : match.end()], match.start() - start, number, chunk, before, after)

    def _matches(self, file: File) -> Iterator[re.Match[bytes]]:
        # bytes.lower changes only ASCII letters, so the offsets stay the same.
        return self._pattern.finditer(file.text.lower() if self._ignore_case else file.text)


def _in_any_case(character: str) -> bytes:
    """Return a pattern for the characters that have the same upper case, in a text whose ASCII is in lower case."""
    upper = _upper(character)
    spellings = {spelling.encode().lower() for spelling in (upper, *_characters_by_upper_case().get(upper, ()))}
    return b"(?:" + b"|".join(map(re.escape, sorted(spellings))) + b")"


def _upper(character: str) -> str:
    """Return Unicode's simple upper case, which is always one character. For example, ß does not become SS."""
    return next((upper for upper in (character.upper(), character.title()) if len(upper) == 1), character)


@cache
def _characters_by_upper_case() -> dict[str, list[str]]:
    found = defaultdict(list)
    for character in map(chr, _CASED_CODE_POINTS):
        if character.upper() != character:
            found[_upper(character)].append(character)
    return found
