"""Divide a byte budget among hits, by showing the passages with the highest probability per byte."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, islice
from operator import attrgetter
from typing import NamedTuple

from connector.excerpts import exact
from connector.excerpts.excerpt import GAP, Cost, Excerpt
from connector.excerpts.passages import Passage, total_probability
from connector.excerpts.pieces import Piece, with_scores
from connector.excerpts.scoring import Candidate, Scorer
from connector.text import size

_MIN_BYTES_PER_HIT = 60
_MAX_MISSES = 10  # After this many passages of a hit did not fit, its remaining passages are skipped.
_CONTEXT_BYTES = 200  # An estimate of the labels, headings and other context that are shown with a passage.
# A passage is context for the passages before and after it, so it gains this fraction of their probabilities.
_NEIGHBOR_SHARE = 0.15

Wordings = Mapping[str, Sequence[str]]  # The alternative wordings of each question.


def least_room(pieces: Iterable[Piece], cost: Cost) -> int:
    """Return the minimum number of bytes to reserve for the text of these hits."""
    texts = [piece.text for piece in pieces if piece.text and not piece.distance]
    return sum(min(cost(text[:_MIN_BYTES_PER_HIT]), _MIN_BYTES_PER_HIT) + 2 * cost(GAP) for text in texts)


def fit(passages: Sequence[Sequence[Piece]], room: int, cost: Cost, wordings: Wordings | None = None) -> list[str]:
    """Return an excerpt of each hit, within `room` bytes in total.

    Despite its name, `passages` has a list of pieces for each hit.
    A hit for which no passage fits shows its heading, or only a gap marker.
    """
    builder = _ExcerptBuilder(passages, [()] * len(passages), room, cost, wordings or {})
    builder.include_hits(range(len(passages)))
    builder.fill()
    texts = builder.texts()
    for index, excerpt in enumerate(builder.excerpts):
        heading = excerpt.heading() if texts[index] and not excerpt.shown else ""
        if heading and cost(heading) <= builder.room:
            texts[index] = heading + GAP
            builder.room -= cost(heading)
    return texts


def fit_labeled(
    hits: Sequence[Sequence[Piece]], labels: Sequence[Sequence[str]], room: int, cost: Cost, wordings: Wordings
) -> list[str]:
    """Return excerpts as `fit` does, but also count the label lines of each shown hit against `room`.

    A hit that is not shown gets an empty string.
    """
    builder = _ExcerptBuilder(hits, labels, room, cost, wordings)
    builder.fill()
    return builder.texts()


class _Span(NamedTuple):
    """A part of a hit's text that may be shown."""

    hit_index: int
    start: int  # Offsets in the joined pieces of the hit.
    end: int
    value: float  # Spans with a higher value are shown first.


class _ExcerptBuilder:
    """Builds the excerpts of all hits. `room` is the number of bytes that remain."""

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
        self._included: set[int] = set()
        self._paid_labels: set[str] = set()  # A label that several hits share, such as a document's, is counted once.
        self._pinned: list[tuple[str, _Span]] = []  # The best passage of each pinned hit for each question.
        self._spans: list[_Span] = []

        all_pieces = iter(with_scores([piece for pieces in hits for piece in pieces], wordings))
        for hit_index, pieces in enumerate(hits):
            offsets = accumulate((len(piece.text) for piece in pieces), initial=0)
            for piece, offset in zip(islice(all_pieces, len(pieces)), offsets, strict=False):
                if piece.text:
                    self._add_spans(hit_index, piece, offset)

    def _add_spans(self, hit_index: int, piece: Piece, offset: int) -> None:
        """Add a span for each passage of the piece, which starts at `offset` in the hit's text."""
        # The passages are the same for every question. Sum each passage's probabilities over the questions.
        by_passage = list(zip(*piece.passages.values(), strict=True))
        totals = [0.0, *(sum(passage.probability for passage in per_question) for per_question in by_passage), 0.0]
        for index, per_question in enumerate(by_passage):
            start, end, _ = per_question[0]
            before, own, after = totals[index : index + 3]
            value = (own + _NEIGHBOR_SHARE * (before + after)) / (size(piece.text[start:end]) + _CONTEXT_BYTES)
            self._spans.append(_Span(hit_index, offset + start, offset + end, value))
        if piece.is_pinned and not piece.distance:
            for question, passages in piece.passages.items():
                start, end, probability = _best_passage(question, piece.text, passages)
                self._pinned.append((question, _Span(hit_index, offset + start, offset + end, probability)))

    def include_hits(self, hit_indexes: Iterable[int]) -> None:
        """Reserve room for each hit's labels and its initial gap marker, skipping the hits that do not fit."""
        for hit_index in hit_indexes:
            if self.excerpts[hit_index].text and (needed := self._inclusion_cost(hit_index)) <= self.room:
                self.room -= needed
                self._included.add(hit_index)
                self._paid_labels.update(self._labels[hit_index])

    def _inclusion_cost(self, hit_index: int) -> int:
        if hit_index in self._included:
            return 0
        new_labels = [line for line in self._labels[hit_index] if line not in self._paid_labels]
        return self._cost(GAP) + sum(map(self._cost, new_labels))

    def fill(self) -> None:
        """Show the best passage of each pinned hit, and then other passages in order of their value."""
        self.include_hits(span.hit_index for _, span in self._pinned)
        for done, (question, span) in enumerate(self._pinned):
            # If the passage needs more than its share of the room, show only its best sentence or row.
            share = self.room // (len(self._pinned) - done)
            if not self._try_to_show(span, share):
                self._try_to_show(self._best_unit(question, span), self.room)
        misses = Counter[int]()  # The number of passages that did not fit, by hit index.
        for span in sorted(self._spans, key=attrgetter("value"), reverse=True):
            # A hit whose best passage does not fit must not show a worse passage in its place.
            allowed_misses = _MAX_MISSES if self.excerpts[span.hit_index].shown else 1
            if misses[span.hit_index] >= allowed_misses:
                continue
            is_too_long = span.end - span.start > self.room  # This check avoids splitting the text into units.
            if is_too_long or not self._try_to_show(span, self.room):
                misses[span.hit_index] += 1

    def _try_to_show(self, span: _Span, limit: int) -> bool:
        """Add the span to its hit's excerpt if that costs at most `limit` bytes. Return whether it was added."""
        excerpt = self.excerpts[span.hit_index]
        added = excerpt.missing_units(span.start, span.end)
        needed = excerpt.added_cost(added)
        if needed + self._inclusion_cost(span.hit_index) > limit:
            return False
        self.room -= needed
        self.include_hits([span.hit_index])
        excerpt.shown |= added
        return True

    def _best_unit(self, question: str, span: _Span) -> _Span:
        """Narrow the span to the sentence or row that best answers the question."""
        excerpt = self.excerpts[span.hit_index]
        spans = excerpt.unit_spans(span.start, span.end)
        scores = Scorer(question, [Candidate(excerpt.text[start:end]) for start, end in spans]).passages()
        units = [Passage(*span, total_probability(parts)) for span, parts in zip(spans, scores, strict=True)]
        return _Span(span.hit_index, *_best_passage(question, excerpt.text, units))

    def texts(self) -> list[str]:
        return [excerpt.render() if index in self._included else "" for index, excerpt in enumerate(self.excerpts)]


def _best_passage(question: str, text: str, passages: Sequence[Passage]) -> Passage:
    """Return the passage that contains the most literals of the question. Probability breaks ties."""
    literals = exact.literals(question)

    def sort_key(passage: Passage) -> tuple[int, float]:
        return len(exact.found_in(text[passage.start : passage.end], literals)), passage.probability

    return max(passages, key=sort_key)
