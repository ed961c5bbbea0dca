"""The excerpt functions of release 0.1.0, in front of today's scorer."""

from collections.abc import Sequence
from dataclasses import dataclass

from connector.excerpts import select, units
from connector.excerpts.evidence import Evidence, chance_at, softmax
from connector.excerpts.features import Candidate
from connector.excerpts.spans import Cost, Piece, cut_to_size, with_chances
from connector.excerpts.terms import Terms


@dataclass(slots=True, eq=False)
class Line:
    text: str
    cost: int
    place: int = 0
    value: float = 0
    kept: bool = False


Part = tuple[Piece, list[Line]]


def split(text: str, terms: Sequence[str], longest: int, cost: Cost) -> list[Line]:
    """Lines of at most `longest` bytes."""
    return [Line(part, cost(part)) for unit in units.split(text) for part in cut_to_size(unit.text, longest, cost)]


def terms(question: str) -> list[str]:
    """Rough stems of the question's words."""
    return [stem.strip() for stem in Terms(question).stems]


def weigh(parts: Sequence[Part], stems: dict[str, list[str]]) -> None:
    """Give each line its best chance of answering one of the questions in `stems`."""
    for question, words in stems.items():
        evidence = Evidence(" ".join(words), [Candidate(piece.text) for piece, _ in parts])
        for piece, lines in parts:
            if question in piece.questions:
                scores = evidence.scores(piece.text, [units.Unit(line.text, "sentence") for line in lines])
                chance = chance_at(max(piece.questions[question], 1) + piece.distance)
                for line, share in zip(lines, softmax(scores)[0], strict=True):
                    line.value = max(line.value, chance * share)


def least_room(pieces: Sequence[Piece], cost: Cost) -> int:
    return select.least_room(with_chances(pieces), cost)


def fit(passages: Sequence[Sequence[Piece]], room: int, cost: Cost) -> list[str]:
    scored = iter(with_chances([piece for pieces in passages for piece in pieces]))
    return select.fit([[next(scored) for _ in pieces] for pieces in passages], room, cost)
