"""Chunks of one document, written within the budget."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from connector.arguments import ListArguments
from connector.excerpts.markup import HEADING, LISTING, without_noise
from connector.models import Chunk, Document, Json
from connector.output.budget import Budget, enough_for, largest_count, left_out_note, non_empty, pagination
from connector.output.sources import Sources
from connector.text import clip, json_size, size, to_json

UNORDERED = "The order of chunks marked unordered is unknown: RAGFlow recorded no position for them."
HOW_TO_JUMP = "To read from a heading, repeat with page_size=1 and page=<its chunk>."

_HEADING = re.compile(rf"{LISTING} | {HEADING}", re.VERBOSE | re.MULTILINE)  # A comment in a listing is no heading.
_PROSE_FILES = {"", ".md", ".markdown", ".mdx", ".rst", ".pdf", ".doc", ".docx", ".htm", ".html"}
_MOST_HEADINGS = 2000
_HEADING_BYTES = 100
_HEADINGS_SHARE = 1 / 3
_BYTES_AROUND_HEADINGS = 160  # For the field's name and the notes on them.


@dataclass(frozen=True)
class DocumentWriter:
    document: Document
    sources: Sources
    budget: Budget

    def write(self, chunks: Sequence[Chunk], notes: Sequence[str], next_start: int | None = None) -> str:
        """A lone chunk is cut if it must be. More than one are written whole, whatever their size."""
        text = self._json([self.row(chunk) for chunk in chunks], notes, next_start)
        if len(chunks) != 1 or self.budget.fits(text):
            return text
        row = self.row(chunks[0])
        content = row["content"]
        needed = enough_for(json_size(content))
        notes = [f"The chunk is cut. For all of it, pass chunk_id={row['id']} and max_bytes={needed}.", *notes]
        row |= {"content": "", "truncated": True}
        room = self.budget.left_after(self._json([row], notes, next_start))
        return self._json([row | {"content": clip(content, room)}], notes, next_start)

    def row(self, chunk: Chunk) -> Json:
        marks = non_empty(unordered=chunk.position is None)
        return {"id": chunk.id, "content": without_noise(chunk.content), **self.sources.location(chunk), **marks}

    def _json(self, rows: list[Json], notes: Sequence[str], next_start: int | None) -> str:
        source = self.sources.of_document(self.document)
        return to_json({**source, "chunks": rows, **non_empty(next_start=next_start, notes=notes)})


@dataclass
class Text:
    """What is kept of a document as its chunks go by."""

    document: Document
    paging: ListArguments
    page: list[Chunk] = field(default_factory=list)
    headings: list[Json] = field(default_factory=list)
    total: int = 0
    is_complete: bool = False

    def add(self, chunk: Chunk) -> None:
        self.total += 1
        if 0 < self.total - self.paging.offset <= self.paging.page_size:
            self.page.append(chunk)
        if self.paging.page == 1 and len(self.headings) < _MOST_HEADINGS and _is_prose(self.document.name):
            self.headings += _headings(without_noise(chunk.content), self.total)


def _is_prose(file_name: str) -> bool:
    """In source code, # starts a comment."""
    suffix = PurePosixPath(file_name.lower().removesuffix(".txt")).suffix
    return suffix in _PROSE_FILES or not suffix[1:].isalpha()


def _headings(text: str, number: int) -> list[Json]:
    headings = []
    for match in _HEADING.finditer(text):
        if title := match["marked"] or match["underlined"]:
            level = len(match["marks"]) if match["marks"] else 1 if match["underline"][0] in "=*" else 2
            headings.append({"text": clip(title.strip(), _HEADING_BYTES), "level": level, "chunk": number})
    return headings


def write(text: Text, sources: Sources, budget: Budget, notes: Sequence[str]) -> str:
    """The first chunk comes before the headings, and they before the other chunks."""
    paging = text.paging
    rows = [DocumentWriter(text.document, sources, budget).row(chunk) for chunk in text.page]

    def page(shown: list[Json], headings: list[Json], *cuts: str) -> str:
        end = paging.offset + len(shown)
        if len(shown) < len(rows):
            cuts += (left_out_note(len(rows) - len(shown), end),)
        has_more = end < text.total or not text.is_complete
        pages = pagination(paging.page, paging.page_size, text.total, has_more, "total_chunks")
        fields = {**sources.of_document(text.document), **non_empty(headings=headings), "chunks": shown}
        said = [*budget.short_notes([*_notes(text, headings), *notes]), *cuts]
        return to_json({**fields, "pagination": pages, **non_empty(notes=said)})

    first_alone = page(rows[:1], [])
    if budget.fits(first_alone) or not rows:
        room = min(budget.share(_HEADINGS_SHARE), budget.left_after(first_alone) - _BYTES_AROUND_HEADINGS)
        headings = _fewer(text.headings, room)
        return budget.fullest(len(rows), lambda count: page(rows[:count], headings))
    needed = enough_for(size(first_alone))
    cut = f"The chunk is cut. For all of it, pass page={paging.offset + 1}, page_size=1 and max_bytes={needed}."
    row = rows[0] | {"content": "", "truncated": True}
    headings = _fewer(text.headings, budget.left_after(page([row], [], cut)) // 2 - _BYTES_AROUND_HEADINGS)
    content = clip(rows[0]["content"], budget.left_after(page([row], headings, cut)))
    return page([row | {"content": content}], headings, cut)


def _fewer(headings: list[Json], room: int) -> list[Json]:
    """The headings that fit, those of the highest levels first."""
    places = sorted(range(len(headings)), key=lambda place: headings[place]["level"])

    def first(count: int) -> list[Json]:
        return [headings[place] for place in sorted(places[:count])]

    fitting = first(largest_count(len(places), lambda count: size(to_json(first(count))) <= room))
    return fitting if size(to_json(fitting)) <= room else []


def _notes(text: Text, headings: Sequence[Json]) -> list[str]:
    if not text.total:
        reason = f" RAGFlow says: {text.document.reason}" if text.document.reason else ""
        return [f"This document has no text to read. It is disabled, not parsed yet, or its parsing failed.{reason}"]
    if not text.page:
        return [f"Page {text.paging.page} is past the end."]
    notes = [UNORDERED] if any(chunk.position is None for chunk in text.page) else []
    if headings:
        notes.append(HOW_TO_JUMP)
    if len(headings) < len(text.headings):
        notes.append(f"{len(text.headings) - len(headings)} more headings need a larger max_bytes.")
    if headings and not text.is_complete:
        notes.append(f"The headings are those of the first {text.total:,} chunks.")
    return notes
