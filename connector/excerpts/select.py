"""Sharing a number of bytes among hits: the passages with the highest probability per byte are shown."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, islice
from operator import attrgetter
from typing import NamedTuple

from connector.excerpts import exact
from connector.excerpts.excerpt import GAP, Cost, Excerpt
from connector.excerpts.passages import Passage, total_probability
from connector.excerpts.pieces import Piece, scored
from connector.excerpts.scoring import Candidate, Scorer
from connector.text import size

_BYTES_PER_HIT = 60
_MAX_MISSES = 10  # When this many passages of a hit did not fit, its others are not tried.
_OVERHEAD = 200  # Roughly the bytes of the labels and governing lines that come with a passage.
_NEIGHBOR_SHARE = 0.15  # A passage explains the two beside it, and so gains this share of their probabilities.

Wordings = Mapping[str, Sequence[str]]  # By question.


def least_room(pieces: Iterable[Piece], cost: Cost) -> int:
    """The bytes to keep free for text if all these hits are listed."""
    texts = [piece.text for piece in pieces if piece.text and not piece.distance]
    return sum(min(cost(text[:_BYTES_PER_HIT]), _BYTES_PER_HIT) + 2 * cost(GAP) for text in texts)


def fit(passages: Sequence[Sequence[Piece]], room: int, cost: Cost, wordings: Wordings | None = None) -> list[str]:
    """The text of every hit, together within `room`. A hit without a passage shows its heading, or only a gap."""
    selection = _Selection(passages, [()] * len(passages), room, cost, wordings or {})
    selection.list_hits(range(len(passages)))
    selection.fill()
    texts = selection.texts()
    for index, excerpt in enumerate(selection.excerpts):
        heading = excerpt.heading() if texts[index] and not excerpt.shown else ""
        if heading and cost(heading) <= selection.room:
            texts[index] = heading + GAP
            selection.room -= cost(heading)
    return texts


def fit_labeled(
    hits: Sequence[Sequence[Piece]], labels: Sequence[Sequence[str]], room: int, cost: Cost, wordings: Wordings
) -> list[str]:
    """Like `fit`, but `room` also pays for the labels above each shown hit. A hit that is not shown is empty."""
    selection = _Selection(hits, labels, room, cost, wordings)
    selection.fill()
    return selection.texts()


class _Option(NamedTuple):
    hit: int
    start: int  # Offsets in the joined pieces of the hit.
    end: int
    value: float


class _Selection:
    def __init__(
        self,
        hits: Sequence[Sequence[Piece]],
        labels: Sequence[Sequence[str]],
        room: int,
        cost: Cost,
        wordings: Wordings,
    ) -> None:
        self.room = room
        self.excerpts = [Excerpt("".join(piece.text for piece in pieces), cost) for pieces in hits]
        self._labels = labels
        self._cost = cost
        self._listed: set[int] = set()
        self._paid_labels: set[str] = set()  # Hits from one document share its line.
        self._pinned: list[tuple[str, _Option]] = []  # The best passage of each pinned hit for each question.
        self._options: list[_Option] = []

        all_pieces = iter(scored([piece for pieces in hits for piece in pieces], wordings))
        for hit, pieces in enumerate(hits):
            offsets = accumulate((len(piece.text) for piece in pieces), initial=0)
            for piece, offset in zip(islice(all_pieces, len(pieces)), offsets, strict=False):
                if piece.text:
                    self._add_options(hit, piece, offset)

    def _add_options(self, hit: int, piece: Piece, offset: int) -> None:
        by_passage = list(zip(*piece.passages.values(), strict=True))
        totals = [0.0, *(sum(passage.probability for passage in same) for same in by_passage), 0.0]
        for index, ((start, end, _), *_) in enumerate(by_passage):
            before, own, after = totals[index : index + 3]
            value = (own + _NEIGHBOR_SHARE * (before + after)) / (size(piece.text[start:end]) + _OVERHEAD)
            self._options.append(_Option(hit, offset + start, offset + end, value))
        if piece.is_pinned and not piece.distance:
            for question, passages in piece.passages.items():
                start, end, probability = _best(question, piece.text, passages)
                self._pinned.append((question, _Option(hit, offset + start, offset + end, probability)))

    def list_hits(self, hits: Iterable[int]) -> None:
        """Pay for the labels of these hits and for the gap that each starts as, while there is room."""
        for hit in hits:
            if self.excerpts[hit].text and (price := self._listing_price(hit)) <= self.room:
                self.room -= price
                self._listed.add(hit)
                self._paid_labels.update(self._labels[hit])

    def _listing_price(self, hit: int) -> int:
        if hit in self._listed:
            return 0
        return self._cost(GAP) + sum(self._cost(line) for line in self._labels[hit] if line not in self._paid_labels)

    def fill(self) -> None:
        self.list_hits(option.hit for _, option in self._pinned)
        for done, (question, option) in enumerate(self._pinned):
            # Where a passage would take the room of the other pinned hits, its best sentence or row stands in.
            share = self.room // (len(self._pinned) - done)
            if not self._show(option, share):
                self._show(self._best_unit(question, option), self.room)
        misses = Counter[int]()  # For each hit, its passages that did not fit.
        for option in sorted(self._options, key=attrgetter("value"), reverse=True):
            # A hit whose best passage does not fit must not show a worse passage in its place.
            allowed_misses = _MAX_MISSES if self.excerpts[option.hit].shown else 1
            if misses[option.hit] >= allowed_misses:
                continue
            is_too_long = option.end - option.start > self.room  # Known without analyzing the text.
            if is_too_long or not self._show(option, self.room):
                misses[option.hit] += 1

    def _show(self, option: _Option, limit: int) -> bool:
        excerpt = self.excerpts[option.hit]
        added = excerpt.needed_for(option.start, option.end)
        price = excerpt.price(added)
        if price + self._listing_price(option.hit) > limit:
            return False
        self.room -= price
        self.list_hits([option.hit])
        excerpt.shown |= added
        return True

    def _best_unit(self, question: str, option: _Option) -> _Option:
        excerpt = self.excerpts[option.hit]
        spans = excerpt.unit_spans(option.start, option.end)
        scores = Scorer(question, [Candidate(excerpt.text[start:end]) for start, end in spans]).passages()
        units = [Passage(*span, total_probability(parts)) for span, parts in zip(spans, scores, strict=True)]
        return _Option(option.hit, *_best(question, excerpt.text, units))

    def texts(self) -> list[str]:
        return [excerpt.write() if hit in self._listed else "" for hit, excerpt in enumerate(self.excerpts)]


def _best(question: str, text: str, passages: Sequence[Passage]) -> Passage:
    """The most probable passage among those that contain the most of the question's literals."""
    literals = exact.literals(question)
    return max(
        passages, key=lambda item: (len(exact.found_in(text[item.start : item.end], literals)), item.probability)
    )
