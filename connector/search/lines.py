"""Cutting a text into the lines that an excerpt keeps or drops."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from connector.text import fold

Cost = Callable[[str], int]  # The bytes a text takes in the result. The costs of parts add up to no less.

_BLOCK = 4000
_BLOCKS_SPLIT = 6
# A sentence, a table row or a line; but a long line that breaks off is wrapped prose.
_LINE_END = re.compile(
    r"[.!?。！？；>\n](?:(?<=[^. ][.!?])\s+|(?<=[。！？；])\s*|(?<=</tr>)\s*|(?<=\n)(?<![^\n]{55}[^\n:|>]\n))"
)


class Piece(NamedTuple):
    """One chunk's part of a passage."""

    text: str
    questions: Mapping[str, int]  # Those that found its hit, with the rank that each gave it.
    rank: int  # Of its hit on the page, from 0.
    distance: int = 0  # In chunks from that hit.


@dataclass(slots=True, eq=False)
class Line:
    text: str
    cost: int
    place: int = 0  # Among all the lines of the page.
    value: float = 0
    kept: bool = False


def split(text: str, terms: Sequence[str], longest: int, cost: Cost) -> list[Line]:
    """Lines of at most `longest` bytes. In a huge text, the blocks that match least stay in one piece each."""
    if len(text) <= _BLOCK * _BLOCKS_SPLIT:
        return _lines(text, longest, cost)
    blocks = [text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK)]
    matches = [[term for term in terms if term in folded] for folded in map(fold, blocks)]
    uses = {term: sum(term in found for found in matches) for term in terms}
    best = sorted(range(len(blocks)), key=lambda index: -sum(1 / uses[term] for term in matches[index]))[:_BLOCKS_SPLIT]
    return [
        line
        for index, block in enumerate(blocks)
        for line in (_lines(block, longest, cost) if index in best else [Line(block, cost(block))])
    ]


def _lines(text: str, longest: int, cost: Cost) -> list[Line]:
    lines, start = [], 0
    for end in (*map(re.Match.end, _LINE_END.finditer(text)), len(text)):
        part = text[start:end]
        if part and (not part.isspace() or end == len(text)):
            lines += _halves(part, longest, cost)
            start = end
    return lines


def _halves(text: str, longest: int, cost: Cost) -> list[Line]:
    """Halve a text until its parts are short enough, at a line end or between words where there is one."""
    if len(text) <= longest and (size := cost(text)) <= longest:
        return [Line(text, size)]
    middle = cut = len(text) // 2
    for mark in "\n， >":
        if (found := text.rfind(mark, middle // 2, middle + middle // 2)) >= 0:
            cut = found + 1
            break
    return _halves(text[:cut], longest, cost) + _halves(text[cut:], longest, cost)
