"""Renumbering the citation markers in an assistant's answer."""

from typing import NamedTuple

from connector.models import Answer, Chunk
from connector.ragflow.answer_text import Marker, replace_markers

_MAX_REFERENCES = 30  # RAGFlow's settings let an assistant retrieve at most this many chunks.


class CitedAnswer(NamedTuple):
    text: str
    sources: dict[int, Chunk]  # By the number that the text cites.
    notes: list[str]


def number_citations(answer: Answer) -> CitedAnswer:
    """Rewrite the markers as [1], [2] and so on in order of first use, and remove those that cite no real source.

    A bare [4] may be a value and not a citation, so it is never rewritten. If the answer has any such marker, every
    source keeps RAGFlow's number.
    """
    numbers = {index: index for index in answer.bare}
    nonexistent: list[int] = []

    def renumber(marker: Marker) -> str:
        valid = [index for index in marker.indexes if index < len(answer.references)]
        if marker.style == "bare" or not (valid or _could_be_citation(marker)):
            return marker.text
        nonexistent.extend(index for index in marker.indexes if index not in valid)
        for index in valid:
            numbers.setdefault(index, index if answer.bare else len(numbers) + 1)
        space = " " if valid and marker.text.startswith(" ") else ""
        return space + "".join(f"[{numbers[index]}]" for index in valid)

    text = replace_markers(answer.text, renumber)
    notes = []
    if nonexistent:
        notes.append("A citation of a source that does not exist was removed.")
    if not answer.references:
        notes.append("RAGFlow gave no sources, so this answer is unsupported.")
    elif not numbers:
        notes.append("The answer cites nothing. The sources are what the assistant retrieved.")
        # RAGFlow repeats a table's reference for each of its rows, so duplicates are removed.
        retrieved = {(chunk.id, chunk.document_id): chunk for chunk in answer.references}
        return CitedAnswer(text, dict(enumerate(retrieved.values(), 1)), notes)
    cited = {number: answer.references[index] for index, number in numbers.items()}
    return CitedAnswer(text, dict(sorted(cited.items())), notes)


def _could_be_citation(marker: Marker) -> bool:
    """Tell a citation from text that only looks like one, such as the ticket number in "Open [ID: 4711] first"."""
    return marker.ends_clause and max(marker.indexes) < _MAX_REFERENCES
