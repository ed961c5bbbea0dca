"""Sharing a number of bytes among passages: they go to the units with the best chance for their size."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from connector.excerpts.spans import SHORTEST_CUT, Cost, Piece, Span, Spans
from connector.excerpts.terms import READ_WHOLE
from connector.excerpts.units import GAP

_ROW_SIGNS = ("</tr>", "</TR>", "|", "\t")


def least_room(pieces: Iterable[Piece], cost: Cost) -> int:
    """The room in which each piece that must be shown is sure of some words, or of a whole row."""
    return sum(_least(piece, cost) for piece in pieces if piece.must_show)


def _least(piece: Piece, cost: Cost) -> int:
    if any(sign in piece.text for sign in _ROW_SIGNS):
        opening = Spans(piece, cost).best
        if opening.is_row:
            return _alone(opening, cost)
    return min(cost(piece.text[:SHORTEST_CUT]), SHORTEST_CUT) + 2 * cost(GAP)


def _alone(span: Span, cost: Cost) -> int:
    """The most bytes that an excerpt of nothing but this span can take."""
    return sum(member.cost + cost(GAP) for member in span.group) + cost(GAP)


def fit(
    passages: Sequence[Sequence[Piece]], room: int, cost: Cost, labels: Sequence[Sequence[str]] | None = None
) -> list[str]:
    """The text of each passage, together within `room`, with every gap marked. It is empty if it earned no bytes.

    `labels` has the lines that must be written once a passage shows any text. Each line is paid for once.
    """
    length = max(READ_WHOLE, 2 * room // max(len(passages), 1))
    texts = [[Spans(piece, cost, length) for piece in pieces if piece.text] for pieces in passages]
    shown = [(number, spans) for number, pieces in enumerate(texts) for spans in pieces if spans.piece.must_show]
    labels = labels or [() for _ in passages]
    fees = sum(map(cost, {label for number, _ in shown for label in labels[number]}))
    openings = _openings([spans for _, spans in shown], room - fees, cost)

    page = _Page([[span for spans in pieces for span in spans.all] for pieces in texts], labels, room, cost)
    for opening in openings:
        page.keep(opening)
    for span in sorted(page.spans, key=attrgetter("density"), reverse=True):
        if not span.kept and span.cost <= page.left + page.gap:
            page.keep(span.group)
    return page.texts()


def _openings(shown: Sequence[Spans], room: int, cost: Cost) -> list[list[Span]]:
    """The best span of each piece with all that it needs. Where they cannot all be whole, long ones are cut."""
    if sum(_alone(spans.best, cost) for spans in shown) <= room:
        return [spans.best.group for spans in shown]
    needs = [_least(spans.piece, cost) for spans in shown]
    spare = (room - sum(needs)) // max(len(shown), 1)
    openings = []
    for spans, need in zip(shown, needs, strict=True):
        share = need + spare
        if _alone(spans.best, cost) > share:
            spans.cut(max(share // 2 - 2 * cost(GAP), SHORTEST_CUT))
        best = spans.best
        openings.append(best.group if _alone(best, cost) <= share else [best])
    return openings


class _Page:
    """The spans of all passages, and the bytes that are left."""

    def __init__(self, passages: list[list[Span]], labels: Sequence[Sequence[str]], room: int, cost: Cost) -> None:
        self.spans = [span for spans in passages for span in spans]
        self.left = room
        self.gap = cost(GAP)
        self._passages = passages
        self._labels = [{label: cost(label) for label in lines} for lines in labels]
        self._paid: set[str] = set()
        self._begun: set[int] = set()
        self._places = {
            span: (number, place) for number, spans in enumerate(passages) for place, span in enumerate(spans)
        }

    def keep(self, group: Sequence[Span]) -> None:
        """Keep all of these spans of one passage if they fit, and otherwise none."""
        new = [span for span in group if not span.kept]
        number, _ = self._places[group[0]]
        price = 0
        if number not in self._begun:  # So far it stands as one gap, which was never paid for.
            price = self.gap + sum(fee for label, fee in self._labels[number].items() if label not in self._paid)
        for span in new:
            price += span.cost + self.gap * self._gaps_added(span)
            span.kept = True
        if price <= self.left:
            self.left -= price
            self._begun.add(number)
            self._paid.update(self._labels[number])
        else:
            for span in new:
                span.kept = False

    def _gaps_added(self, span: Span) -> int:
        """1 if the span splits a gap in two, 0 if it shortens one, and -1 if it closes one."""
        number, place = self._places[span]
        beside = self._passages[number][max(place - 1, 0) : place + 2]
        return [other.kept for other in beside if other is not span].count(False) - 1

    def texts(self) -> list[str]:
        return [_joined(spans) if number in self._begun else "" for number, spans in enumerate(self._passages)]


def _joined(spans: Sequence[Span]) -> str:
    runs = groupby(spans, attrgetter("kept"))
    text = "".join("".join(span.text for span in run) if kept else GAP for kept, run in runs)
    return text if all(span.kept for span in spans) else text.replace(GAP + GAP, GAP)
