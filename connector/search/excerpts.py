"""Sharing a number of bytes among passages: the best stay whole, the rest keep what bears on the question."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from connector.text import fold, keywords

Cost = Callable[[str], int]  # The bytes a text takes in the result. The costs of parts add up to no less.

GAP = "[…]"
_SHORTEST_LINE = 60
_MOST_TERMS = 40

# Tuned with `make recall`: see docs/performance.md.
_LONGEST_LINE = 140
_WHOLE_SHARE = 0.25  # Of the room, for hits that are kept whole.
_OWN_LINE = 2  # A word's weight on its own line, against 1 right beside it.
_REACH_AFTER = 400  # Bytes at which that weight halves. An explanation mostly follows its subject.
_REACH_BEFORE = 100
_EVEN_SHARE = 0.5  # What any line of a hit is worth against its best, since answers also use other words.
_MATCH_POWER = 1.5  # How much a hit gains by matching better than the others.
_HALF_RANK = 1  # The rank at which a hit's weight has halved.
_RARITY_POWER = 1.5
_RANK_POWER = 1
_NEIGHBOR_WEIGHT = 0.4

_SUFFIX = re.compile(r"(?<=\w{3})(ation|ing|ies|ied|ed|es|ly|e|y|(?<!s)s)$")
# A sentence, a table row or a line; but a long line that breaks off is wrapped prose.
_LINE_END = re.compile(r"[.!?](?<![. ].)\s+|[。！？；]\s*|</tr>\s*|\n(?<![^\n]{55}[^\n:|>]\n)")
_TABLE_HEAD = re.compile(r"<th[ >]|\|\s*\n\s*\|?\s*:?-{3}")


class Piece(NamedTuple):
    """One chunk's part of a passage."""

    text: str
    question: str
    rank: int  # Of its hit on the page, from 0.
    distance: int = 0  # In chunks from that hit.


@dataclass(slots=True, eq=False)
class _Line:
    text: str
    cost: int
    before: "_Line | None"
    after: "_Line | None" = None
    value: float = 0
    kept: bool = False


def least_room(pieces: Sequence[Piece], cost: Cost) -> int:
    """The room in which each hit among the pieces is sure of one line."""
    hits = (piece for piece in pieces if not piece.distance)
    return sum(min(cost(piece.text[:_SHORTEST_LINE]), _SHORTEST_LINE) + 2 * cost(GAP) for piece in hits)


def fit(passages: Sequence[Sequence[Piece]], room: int, cost: Cost) -> list[str]:
    """The text of each passage, together within `room`, with every gap marked."""
    gap = cost(GAP)
    hit_count = sum(not piece.distance for pieces in passages for piece in pieces)
    longest = max(_SHORTEST_LINE, min(_LONGEST_LINE, room // max(hit_count, 1) - 2 * gap))
    texts: list[list[_Line]] = []
    parts: list[tuple[Piece, list[_Line]]] = []
    for pieces in passages:
        lines: list[_Line] = []
        for piece in pieces:
            first = len(lines)
            for text, size in _split(piece.text, longest, cost):
                lines.append(line := _Line(text, size, lines[-1] if lines else None))
                if line.before:
                    line.before.after = line
            if len(lines) > first:
                parts.append((piece, lines[first:]))
        texts.append(lines)
    parts.sort(key=lambda part: (part[0].rank, part[0].distance))
    _weigh(parts)

    left = room - gap * sum(map(bool, texts))

    def keep(run: Sequence[_Line], reserve: float = 0) -> bool:
        """Keep consecutive lines if they fit, counting the gaps that open and close."""
        nonlocal left
        inner_gaps = sum(not kept for kept, _ in groupby(line.kept for line in run))
        edges = ((run[0], run[0].before), (run[-1], run[-1].after))
        new_gaps = sum(bool(outer and not outer.kept and not inner.kept) for inner, outer in edges)
        price = sum(line.cost for line in run if not line.kept) + gap * (new_gaps - inner_gaps)
        if price > left - reserve:
            return False
        left -= price
        for line in run:
            line.kept = True
        return True

    for piece, lines in parts:
        if not piece.distance:
            keep([max(lines, key=lambda line: line.value)])
    reserve = left * (1 - _WHOLE_SHARE)
    for piece, lines in parts:
        if not keep(lines, reserve if piece.rank else 0):
            break
    for line in sorted((line for _, lines in parts for line in lines), key=lambda line: -line.value):
        if not line.kept and line.cost <= left + gap:
            keep([line])
    return [_joined(lines) for lines in texts]


def _joined(lines: Sequence[_Line]) -> str:
    runs = groupby(lines, key=lambda line: line.kept)
    return "".join("".join(line.text for line in run) if kept else GAP for kept, run in runs)


def _split(text: str, longest: int, cost: Cost) -> Iterator[tuple[str, int]]:
    start = 0
    for end in (*(match.end() for match in _LINE_END.finditer(text)), len(text)):
        if text[start:end].strip() or (start < end == len(text)):
            yield from _halves(text[start:end], longest, cost)
            start = end


def _halves(text: str, longest: int, cost: Cost) -> Iterator[tuple[str, int]]:
    """Halve a text until its parts are short enough, at a line end or between words where there is one."""
    if len(text) <= longest and (size := cost(text)) <= longest:
        yield text, size
        return
    middle = len(text) // 2
    cuts = (text.rfind(mark, middle // 2, middle + middle // 2) + 1 for mark in ("\n", "，", " ", ">"))
    cut = next(filter(None, cuts), middle)
    yield from _halves(text[:cut], longest, cost)
    yield from _halves(text[cut:], longest, cost)


def _weigh(parts: Sequence[tuple[Piece, list[_Line]]]) -> None:
    """Value each line by the question's rare words in it and near it, and by the rank of its hit."""
    texts = {line: fold(line.text) for _, lines in parts for line in lines}
    for question in {piece.question for piece, _ in parts}:
        holders = [found for term in _terms(question) if (found := _holders(term, texts))]
        own = [
            (piece, lines, _nearness(lines, holders, len(texts)))
            for piece, lines in parts
            if piece.question == question
        ]
        best_of_all = max(max(scores) for _, _, scores in own)
        ranks = {rank: place for place, rank in enumerate(sorted({piece.rank for piece, _, _ in own}), 1)}
        for piece, lines, scores in own:
            best = max(scores)
            weight = (best / best_of_all) ** _MATCH_POWER / (1 + (ranks[piece.rank] / _HALF_RANK) ** _RANK_POWER)
            for line, score in zip(lines, scores, strict=True):
                line.value = weight * _NEIGHBOR_WEIGHT**piece.distance * (score / best + _EVEN_SHARE)
            _raise_table_head(piece.text, lines)


def _terms(question: str) -> list[str]:
    return list(dict.fromkeys(_SUFFIX.sub("", word)[:7] for word in keywords(question)))[:_MOST_TERMS]


def _holders(stem: str, texts: dict[_Line, str]) -> set[_Line]:
    """The lines in which a word, or a part of an identifier, starts with the stem."""
    start = re.compile("(?<![a-z0-9])" * stem.isascii() + re.escape(stem))
    return {line for line, text in texts.items() if stem in text and start.search(text)}


def _nearness(lines: Sequence[_Line], holders: Sequence[set[_Line]], line_count: int) -> list[float]:
    """For each line, the sum over the question's words of their rarity, faded by the distance to their nearest use."""
    middles = [end - line.cost / 2 for line, end in zip(lines, accumulate(line.cost for line in lines), strict=True)]
    scores = [1e-9] * len(lines)  # Where no word matches, lines tie, and so are kept from the start on.
    for holding in holders:
        uses = [-math.inf, *(middle for line, middle in zip(lines, middles, strict=True) if line in holding), math.inf]
        if len(uses) == 2:
            continue
        rarity, following = math.log(1 + line_count / len(holding)) ** _RARITY_POWER, 1
        for place, middle in enumerate(middles):
            if middle == uses[following]:
                scores[place] += rarity * _OWN_LINE
                following += 1
            else:
                distance = min(
                    (middle - uses[following - 1]) / _REACH_AFTER, (uses[following] - middle) / _REACH_BEFORE
                )
                scores[place] += rarity / (1 + distance)
    return scores


def _raise_table_head(text: str, lines: Sequence[_Line]) -> None:
    """A row means little without the names of its columns."""
    if head := _TABLE_HEAD.search(text):
        best, end = max(line.value for line in lines), 0
        for line in lines:
            if (end := end + len(line.text)) > head.start():
                line.value = max(line.value, best * 0.99)
                return
