"""The text of a hit as pieces, one for each chunk, with their scored passages."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from connector.excerpts.passages import Passage, with_total
from connector.excerpts.scoring import Candidate, Scorer

_NEIGHBOR_DECAY = 0.4  # A neighbor's probability, as a share of that of the next chunk towards the hit.


class Piece(NamedTuple):
    """The text of a hit's chunk, or of one of its neighbors."""

    text: str
    questions: Mapping[str, int]  # The questions that found the hit, with the rank that each gave it.
    rank: int  # Of the hit on the page, from 0.
    distance: int = 0  # In chunks from the hit.
    is_pinned: bool = True  # The hit's best passage is shown even if its probability is low.
    probabilities: Mapping[str, float] = MappingProxyType({})  # Of the hit, by question. The default is by rank.
    passages: Mapping[str, list[Passage]] = MappingProxyType({})  # By question. Empty until this text is scored.


def scored(pieces: Sequence[Piece], wordings: Mapping[str, Sequence[str]]) -> list[Piece]:
    """The pieces, with passages for those that the search did not score: neighbors, and text that was rewritten."""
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
    by_rank = probability_at(max(piece.questions.get(question, 1), 1))
    return piece.probabilities.get(question, by_rank) * _NEIGHBOR_DECAY**piece.distance


def probability_at(rank: int) -> float:
    """A hit's probability where the scorer did not decide the order. The values for all ranks add up to 1."""
    return 1 / (rank * (rank + 1))
