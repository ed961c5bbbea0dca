"""An assistant's markers as [1], [2] in order of first use, with the sources by those numbers."""

from typing import NamedTuple

from connector.models import Answer, Chunk
from connector.ragflow.answer_text import Marker, replace_markers

_MOST_REFERENCES = 30  # The most chunks that RAGFlow's settings let an assistant retrieve.


class Cited(NamedTuple):
    text: str
    sources: dict[int, Chunk]
    notes: list[str]


def number_citations(answer: Answer) -> Cited:
    # A bare [4] may be a value, so it must stay. Every source then keeps RAGFlow's number.
    numbers = {index: index for index in answer.bare}
    invented: list[int] = []

    def renumber(marker: Marker) -> str:
        real = [index for index in marker.indexes if index < len(answer.references)]
        if marker.style == "bare" or not (real or _could_be_citation(marker)):
            return marker.text
        invented.extend(index for index in marker.indexes if index not in real)
        for index in real:
            numbers.setdefault(index, index if answer.bare else len(numbers) + 1)
        space = " " if real and marker.text.startswith(" ") else ""
        return space + "".join(f"[{numbers[index]}]" for index in real)

    text = replace_markers(answer.text, renumber)
    notes = []
    if invented:
        notes.append("A citation of a source that does not exist was removed.")
    if not answer.references:
        notes.append("RAGFlow gave no sources, so nothing backs this answer.")
    elif not numbers:
        notes.append("The answer cites nothing. The sources are what the assistant retrieved.")
        # A table gives one reference for each of its rows.
        retrieved = {(chunk.id, chunk.document_id): chunk for chunk in answer.references}
        return Cited(text, dict(enumerate(retrieved.values(), 1)), notes)
    cited = {number: answer.references[index] for index, number in numbers.items()}
    return Cited(text, dict(sorted(cited.items())), notes)


def _could_be_citation(marker: Marker) -> bool:
    """Otherwise it is the answer's own text, such as the ticket in "Open [ID: 4711] first"."""
    return marker.ends_clause and max(marker.indexes) < _MOST_REFERENCES
