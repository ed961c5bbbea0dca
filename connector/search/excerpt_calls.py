"""The line functions of release 0.1.0, implemented with the current scorer."""

from collections.abc import Sequence
from dataclasses import dataclass

from connector.excerpts import units
from connector.excerpts.excerpt import Cost
from connector.excerpts.passages import total_probability
from connector.excerpts.pieces import Piece, probability_of
from connector.excerpts.scoring import Candidate, Scorer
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
    """Split the text into lines that cost at most `longest` bytes. `terms` is unused, and kept for old callers."""
    return [Line(part, cost(part)) for unit in units.split(text) for part in _cut(unit.text, longest, cost)]


def _cut(text: str, longest: int, cost: Cost) -> list[str]:
    """Split the text between clauses, recursively, until every part costs at most `longest` bytes."""
    if cost(text) <= longest or len(text) == 1:
        return [text]
    clauses = units.clauses(text, max(len(text) * longest // cost(text), 1))
    return [part for clause in clauses for part in _cut(clause, longest, cost)]


def terms(question: str) -> list[str]:
    """Return approximate stems of the question's words."""
    return [stem.strip() for stem in Terms(question).stems]


def weigh(parts: Sequence[Part], stems: dict[str, list[str]]) -> None:
    """Set each line's `value` to its highest probability of answering any of the questions in `stems`."""
    for question, words in stems.items():
        for piece, lines in parts:
            if question in piece.questions:
                scorer = Scorer(" ".join(words), [Candidate(line.text) for line in lines])
                for line, passages in zip(lines, scorer.passages(), strict=True):
                    line.value = max(line.value, probability_of(piece, question) * total_probability(passages))
