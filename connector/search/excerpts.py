"""Sharing a number of bytes among passages: the best stay whole, the rest keep what bears on the question."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from connector.search import relevance
from connector.search.lines import Cost, Line, Piece, split

GAP = "[…]"
_SHORTEST_LINE = 60
_LONGEST_LINE = 140
_WHOLE_SHARE = 0.45  # Of the room, for hits that are kept whole whatever their words.

_value, _kept = attrgetter("value"), attrgetter("kept")


def least_room(pieces: Sequence[Piece], cost: Cost) -> int:
    """The room in which each hit among the pieces is sure of one line."""
    hits = (piece for piece in pieces if not piece.distance)
    return sum(min(cost(piece.text[:_SHORTEST_LINE]), _SHORTEST_LINE) + 2 * cost(GAP) for piece in hits)


def fit(passages: Sequence[Sequence[Piece]], room: int, cost: Cost) -> list[str]:
    """The text of each passage, together within `room`, with every gap marked."""
    gap = cost(GAP)
    hit_count = sum(not piece.distance for pieces in passages for piece in pieces)
    longest = max(_SHORTEST_LINE, min(_LONGEST_LINE, room // max(hit_count, 1) - 2 * gap))
    texts, parts = _weighed_lines(passages, longest, cost)
    left = room - gap * sum(map(bool, texts))
    # In reading order, with a kept line between passages so that no gap runs from one into the next.
    page = [border := Line("", 0, kept=True), *(line for lines in texts for line in (*lines, border))]
    for place, line in enumerate(page):
        line.place = place

    def price(line: Line) -> int:
        """Its bytes, and those of the gap that it opens or closes."""
        return line.cost + gap * (1 - page[line.place - 1].kept - page[line.place + 1].kept)

    def keep(line: Line) -> None:
        nonlocal left
        if not line.kept and (due := price(line)) <= left:
            left, line.kept = left - due, True

    for piece, lines in parts:
        if not piece.distance:
            keep(max([line for line in lines if line.cost <= longest], key=_value))
    reserve = left * (1 - _WHOLE_SHARE)
    for piece, lines in parts:
        if sum(line.cost for line in lines if not line.kept) + gap > left - (reserve if piece.rank else 0):
            break
        for line in lines:
            keep(line)
    for line in sorted([line for _, lines in parts for line in lines], key=_value, reverse=True):
        keep(line)
    return [_joined(lines) for lines in texts]


def _weighed_lines(
    passages: Sequence[Sequence[Piece]], longest: int, cost: Cost
) -> tuple[list[list[Line]], list[relevance.Part]]:
    """The lines of each passage, and the same lines by piece, best hit first."""
    questions = {question for pieces in passages for piece in pieces for question in piece.questions}
    stems = {question: relevance.terms(question) for question in questions}
    texts: list[list[Line]] = []
    parts: list[relevance.Part] = []
    for pieces in passages:
        texts.append([])
        for piece in pieces:
            if lines := split(piece.text, [stem for asked in piece.questions for stem in stems[asked]], longest, cost):
                parts.append((piece, lines))
                texts[-1] += lines
    parts.sort(key=lambda part: (part[0].rank, part[0].distance))
    relevance.weigh(parts, stems)
    return texts, parts


def _joined(lines: Sequence[Line]) -> str:
    return "".join("".join(line.text for line in run) if kept else GAP for kept, run in groupby(lines, _kept))
