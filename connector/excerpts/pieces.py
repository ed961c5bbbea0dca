"""Pieces: the text of each chunk of a hit, with its scored passages."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from connector.excerpts.passages import Passage, with_total
from connector.excerpts.scoring import Candidate, Scorer

_NEIGHBOR_DECAY = 0.4  # A neighbor's probability is multiplied by this for each chunk of distance from the hit.


class Piece(NamedTuple):
    """The text of a hit's chunk, or of one of its neighbors."""

    text: str
    questions: Mapping[str, int]  # The questions that found the hit, with the hit's rank for each question.
    rank: int  # The hit's index on the page, from 0. Only programs written against release 0.1.0 read it.
    distance: int = 0  # The number of chunks from the hit. The hit's own chunk has distance 0.
    is_pinned: bool = True  # The hit's best passage is shown even if its probability is low.
    # The hit's probability for each question. If a question is missing, the probability is derived from the rank.
    probabilities: Mapping[str, float] = MappingProxyType({})
    # The scored passages for each question. Empty until this text is scored.
    passages: Mapping[str, list[Passage]] = MappingProxyType({})


def with_scores(pieces: Sequence[Piece], wordings: Mapping[str, Sequence[str]]) -> list[Piece]:
    """Score the passages of the pieces that the search did not score: neighbors, and text that was rewritten."""
    passages = [dict(piece.passages) for piece in pieces]
    unscored = defaultdict[str, list[int]](list)
    for index, piece in enumerate(pieces):
        for question in piece.questions or [""]:
            if question not in piece.passages:
                unscored[question].append(index)
    for question, indexes in unscored.items():
        scorer = Scorer(question, [Candidate(pieces[index].text) for index in indexes], wordings.get(question, ()))
        for index, found in zip(indexes, scorer.passages(), strict=True):
            passages[index][question] = with_total(found, probability_of(pieces[index], question))
    return [piece._replace(passages=own) for piece, own in zip(pieces, passages, strict=True)]


def probability_of(piece: Piece, question: str) -> float:
    """Return the probability that the piece answers the question."""
    by_rank = probability_at(max(piece.questions.get(question, 1), 1))
    return piece.probabilities.get(question, by_rank) * _NEIGHBOR_DECAY**piece.distance


def probability_at(rank: int) -> float:
    """Estimate a hit's probability from its rank alone. The values for all ranks add up to 1."""
    return 1 / (rank * (rank + 1))
