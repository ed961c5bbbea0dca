"""The units of one text, each with its price in bytes and its chance of being the answer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from connector.excerpts import exact
from connector.excerpts.evidence import Evidence, chance_at
from connector.excerpts.features import Candidate
from connector.excerpts.terms import READ_WHOLE, narrowed
from connector.excerpts.units import GAP, clauses
from connector.text import size

Cost = Callable[[str], int]  # The bytes a text takes in the result. A whole costs no more than its parts.

SHORTEST_CUT = 60  # Bytes
_CONTEXT = 0.4  # A unit explains the two beside it, and so earns this share of their chances.
_EVEN_SHARE = 0.2  # Answers also use other words, so all units share this much of their hit's chance.
_NEIGHBOR = 0.4  # A chunk's chance, against that of the next one towards the hit.
_GAP_BYTES = size(GAP)
_OVERHEAD = 200  # Bytes that are added to each price, so that no scrap wins for being tiny.


class Piece(NamedTuple):
    """One chunk's part of a passage."""

    text: str
    questions: Mapping[str, int]  # Those that found its hit, with the rank that each gave it.
    rank: int  # Of its hit on the page, from 0.
    distance: int = 0  # In chunks from that hit.
    chances: Mapping[Evidence, float] = MappingProxyType({})  # Of its hit, for each of those questions.
    is_optional: bool = False

    @property
    def must_show(self) -> bool:
        """Whether it keeps its best unit, whatever its chances."""
        return bool(self.text) and not self.distance and not self.is_optional


def with_chances(pieces: Sequence[Piece]) -> list[Piece]:
    """For pieces that no search of ours has scored: their chances go by their ranks."""
    questions = {question for piece in pieces for question in piece.questions}
    texts = [Candidate(piece.text) for piece in pieces]
    evidence = {question: Evidence(question, texts) for question in questions or {""}}
    return [
        piece._replace(
            chances={evidence[question]: chance_at(max(rank, 1)) for question, rank in piece.questions.items()}
            or dict.fromkeys(evidence.values(), 0.0)
        )
        for piece in pieces
    ]


@dataclass(slots=True, eq=False)
class Span:
    text: str
    cost: int
    value: float
    is_row: bool = False
    under: Sequence["Span"] = ()
    leads_to: Sequence["Span"] = ()
    kept: bool = False

    @property
    def group(self) -> list["Span"]:
        """The spans that are kept with this one."""
        return list(dict.fromkeys((self, *self.under, *self.leads_to)))

    @property
    def density(self) -> float:
        """Its value for each byte. A heading serves many spans, so none of them is charged for it."""
        value, cost = self.value, self.cost + _OVERHEAD
        for span in self.leads_to:
            value, cost = value + span.value, cost + span.cost
        return value / cost


class Spans:
    def __init__(self, piece: Piece, cost: Cost, length: int = READ_WHOLE) -> None:
        self.piece = piece
        self._cost = cost
        self._terms = [evidence.question.terms for evidence in piece.chances]
        self._literals = [literal for evidence in piece.chances for literal in evidence.question.literals]
        text = narrowed(piece.text, self._terms, length)
        weight = _NEIGHBOR**piece.distance
        readings = [(evidence.read(text), weight * chance) for evidence, chance in piece.chances.items()]
        units = readings[0][0].units
        values = [0.0] * len(units)
        for reading, chance in readings:
            values = [value + chance * share for value, share in zip(values, reading.shares, strict=True)]
        self.all = [
            Span(unit.text, cost(unit.text), value, unit.kind == "row")
            for unit, value in zip(units, _with_context(values), strict=True)
        ]
        for span, unit in zip(self.all, units, strict=True):
            if unit.under or unit.leads_to:
                span.under = [self.all[place] for place in unit.under]
                span.leads_to = [self.all[place] for place in unit.leads_to]
        self.best = max(self._most_exact(self.all), key=_value_for_all_it_needs)

    def cut(self, longest: int) -> None:
        """Cut the best span, and those that go with it, into clauses of at most `longest` bytes."""
        best = self.best
        for span in best.group:
            texts = cut_to_size(span.text, longest, self._cost)
            weights = _with_context([math.exp(self._matches(text)) for text in texts])
            value = span.value / sum(weights)
            rest = [Span(text, self._cost(text), value * weight) for text, weight in zip(texts, weights, strict=True)]
            # The first clause takes the span's place, since other spans refer to it.
            first = rest.pop(0)
            span.text, span.cost, span.value = first.text, first.cost, first.value
            place = self.all.index(span) + 1
            self.all[place:place] = rest
            if span is best:
                self.best = max(self._most_exact([span, *rest]), key=lambda clause: clause.value)

    def _most_exact(self, spans: list[Span]) -> list[Span]:
        """Those that hold the most of the questions' literals."""
        if not self._literals:
            return spans
        counts = [len(exact.held(self._literals, span.text)) for span in spans]
        most = max(counts)
        return [span for span, count in zip(spans, counts, strict=True) if count == most]

    def _matches(self, text: str) -> int:
        return sum(sum(map(terms.searchable(text).__contains__, terms.stems)) for terms in self._terms)


def _value_for_all_it_needs(span: Span) -> float:
    if not span.under and not span.leads_to:
        return span.value / (span.cost + _GAP_BYTES)
    return span.value / sum(member.cost + _GAP_BYTES for member in span.group)


def _with_context(values: list[float]) -> list[float]:
    even = _EVEN_SHARE * sum(values) / len(values)
    beside = zip([0.0, *values], [*values[1:], 0.0], strict=False)
    return [own + even + _CONTEXT * (before + after) for own, (before, after) in zip(values, beside, strict=True)]


def cut_to_size(text: str, longest: int, cost: Cost) -> list[str]:
    """The text in clauses of at most `longest` bytes."""
    whole = cost(text)
    if whole <= longest or len(text) == 1:
        return [text]
    parts = clauses(text, max(len(text) * longest // whole, 1))
    return [clause for part in parts for clause in cut_to_size(part, longest, cost)]
