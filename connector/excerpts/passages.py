"""Split a text into passages, the parts that are scored."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from semantic_text_splitter import TextSplitter

from connector.text import encodable, size

PASSAGE_BYTES = 800
_MIN_BYTES = 120  # A shorter passage, such as a heading, is joined to the next passage.
_BLOCK_CHARACTERS = 4000  # The splitter runs on blocks, because it takes quadratic time on text without boundaries.


class Passage(NamedTuple):
    start: int  # Offsets in the text of its chunk.
    end: int
    probability: float  # The probability that the passage answers the question.


def split(text: str) -> list[tuple[int, int]]:
    """Return the start and end of each passage. Together the passages cover the text."""
    text_bytes = size(text)
    if text_bytes <= PASSAGE_BYTES:
        return [(0, len(text))]
    capacity = PASSAGE_BYTES * len(text) // text_bytes  # In characters.
    shortest = capacity * _MIN_BYTES // PASSAGE_BYTES
    splitter = _splitter(capacity)
    marked = _mark_boundaries(text if text.isascii() else encodable(text))
    starts = [0]
    for block in range(0, len(text), _BLOCK_CHARACTERS):
        first = starts[-1]
        for offset, _ in splitter.chunk_indices(marked[first : block + _BLOCK_CHARACTERS]):
            if first + offset - starts[-1] >= shortest:
                starts.append(first + offset)
    return list(pairwise([*starts, len(text)]))


@lru_cache
def _splitter(capacity: int) -> TextSplitter:
    return TextSplitter(capacity)


def _mark_boundaries(text: str) -> str:
    """Make the splitter prefer to cut before a heading and after a table row, and avoid a cut after a colon.

    The splitter ranks boundaries by their number of line breaks. Every replacement keeps the length of the text.
    """
    if "#" in text:
        text = text.replace("\n#", "\n\n")
    if "<" in text:
        text = text.replace("</tr>", "tr>\n\n")
    return text.replace(":\n", ": ")


def total_probability(passages: list[Passage]) -> float:
    return sum(passage.probability for passage in passages)


def with_total(passages: list[Passage], total: float) -> list[Passage]:
    """Scale the probabilities of the passages so that they add up to `total`."""
    factor = total / (total_probability(passages) or 1)
    return [Passage(start, end, probability * factor) for start, end, probability in passages]
