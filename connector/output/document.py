"""Writing the chunks of one document within the budget, for `ragflow_read` and for the question `*`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from connector.arguments import ListArguments
from connector.excerpts.markup import HEADING, LISTING, without_noise
from connector.models import Chunk, Document, Json
from connector.output.budget import Budget, enough_for, largest_count, left_out_note, non_empty, pagination
from connector.output.sources import Sources
from connector.text import clip, quote, size, to_json

HOW_TO_JUMP = "To read from a heading, repeat with page_size=1 and page=<its chunk number>."
_UNORDERED = "The order of chunks marked unordered is unknown: RAGFlow recorded no position for them."

# Code blocks are matched first, so that a comment inside a code block is not taken for a heading.
_HEADING = re.compile(rf"{LISTING} | {HEADING}", re.VERBOSE | re.MULTILINE)
_PROSE_SUFFIXES = {".md", ".markdown", ".mdx", ".rst", ".pdf", ".doc", ".docx", ".htm", ".html"}
_MAX_HEADINGS = 2000
_HEADING_BYTES = 100
_HEADINGS_SHARE = 1 / 3


@dataclass
class DocumentScan:
    """Collects one page of chunks, the headings and the chunk count while a document is read from its start."""

    document: Document
    paging: ListArguments
    page: list[Chunk] = field(default_factory=list)
    headings: list[Json] = field(default_factory=list)  # Collected only for page 1.
    total: int = 0  # The chunks seen so far.
    is_complete: bool = False  # The scan reached the end of the document.

    def add(self, chunk: Chunk) -> None:
        self.total += 1
        if 0 < self.total - self.paging.offset <= self.paging.page_size:
            self.page.append(chunk)
        if self.paging.page == 1 and len(self.headings) < _MAX_HEADINGS and _is_prose(self.document.name):
            self.headings += _find_headings(without_noise(chunk.content), self.total)

    def notes(self, headings_shown: int) -> list[str]:
        if not self.page:
            return [f"Page {self.paging.page} is past the end."]
        notes = [HOW_TO_JUMP] if headings_shown else []
        if headings_shown < len(self.headings):
            notes.append(f"{len(self.headings) - headings_shown} more headings need a larger max_bytes.")
        if headings_shown and not self.is_complete:
            notes.append(f"The headings cover only the first {self.total:,} chunks.")
        return notes


@dataclass(frozen=True)
class DocumentWriter:
    """Writes as many whole chunks as fit the budget. A chunk is cut only if it does not fit by itself."""

    document: Document
    sources: Sources
    budget: Budget
    call_notes: Sequence[str]  # Added to every result, if there is room.
    render: Callable[[Json], str] = to_json

    def row(self, chunk: Chunk) -> Json:
        fields = {"id": chunk.id, "content": without_noise(chunk.content), **self.sources.location(chunk)}
        return fields | non_empty(unordered=chunk.position is None)

    def write_empty(self, listed: int, start: int = 1, pages: Json | None = None) -> str:
        """Explain why there is no text from `start` on. `listed` is RAGFlow's chunk count, disabled chunks included."""
        if not listed:
            cause = "It is not parsed yet, or its parsing failed."
            if self.document.reason:
                cause = f"Its parsing failed: {quote(self.document.reason, self.budget.name_bytes)}."
            note = f"This document has no chunks, so there is no text to read. {cause}"
        elif start == 1:
            note = "There is no text to read: the document, or each of its chunks, is disabled in RAGFlow."
        else:
            note = f"There is no enabled chunk at start={start} or later. RAGFlow lists {listed} in all."
        return self.render(self._result([], paging_notes=[note], pagination=pages))

    def write_around(self, before: list[Chunk], chunk: Chunk, after: list[Chunk], notes: Sequence[str]) -> str:
        """Write a chunk among its neighbors. If they do not all fit, the nearest neighbors are kept."""
        rows = [self.row(item) for item in (*before, chunk, *after)]
        # At equal distance, the following chunk is preferred to the preceding chunk.
        nearest_first = sorted(range(len(rows)), key=lambda index: (abs(index - len(before)), -index))
        needed = enough_for(size(to_json(rows)))

        def write(count: int) -> str:
            shown = [rows[index] for index in sorted(nearest_first[:count])]
            left_out = len(rows) - count
            paging_notes = [f"{left_out} of the neighbors did not fit: pass max_bytes={needed}."] if left_out else []
            return self._serialize(self._result(shown, notes, paging_notes), f"chunk_id={chunk.id}")

        return self.budget.write_largest(len(rows), write)

    def write_in_order(self, rows: list[Json], starts: list[int], reaches_end: bool) -> str:
        """Write consecutive chunks and the call that continues them. `starts` has each row's `start` argument."""

        def write(count: int) -> str:
            next_start = starts[count] if count < len(rows) else None
            next_call = "End of the document."
            if next_start:
                next_call = f"Continue with ragflow_read, document_id={self.document.id} and start={next_start}"
            result = self._result(rows[:count], _order_notes(rows[:count]), [next_call], next_start=next_start)
            return self._serialize(result, f"chunk_id={rows[0]['id']}")

        # If the document continues, the last row is held back. It only provides `next_start`.
        return self.budget.write_largest(len(rows) if reaches_end else len(rows) - 1, write)

    def write_page(self, scan: DocumentScan, listed: int) -> str:
        """Write a numbered page. Space goes to its first chunk, then to the headings, then to the other chunks."""
        paging = scan.paging
        rows = [self.row(chunk) for chunk in scan.page]
        first_chunk_arguments = f"page={paging.offset + 1}, page_size=1"

        def pagination_after(count: int) -> Json:
            has_more = paging.offset + count < scan.total or not scan.is_complete
            return pagination(paging.page, paging.page_size, scan.total, has_more, "total_chunks")

        if not scan.total:
            return self.write_empty(listed, pages=pagination_after(0))

        def result(count: int, headings: list[Json]) -> Json:
            notes = [*_order_notes(rows), *scan.notes(len(headings))]
            paging_notes = [left_out_note(len(rows) - count, paging.offset + count)] if count < len(rows) else []
            return self._result(rows[:count], notes, paging_notes, headings, pagination=pagination_after(count))

        is_cut = bool(rows) and not self.budget.fits(self.render(result(1, [])))

        def headings_fit(headings: list[Json]) -> bool:
            heading_bytes = size(to_json(headings))
            if is_cut:  # The chunk must get at least as many bytes as the headings.
                without_content = _without_content(result(1, headings), first_chunk_arguments)
                return heading_bytes <= self.budget.left_after(self.render(without_content))
            is_within_share = heading_bytes <= self.budget.share(_HEADINGS_SHARE)
            return is_within_share and self.budget.fits(self.render(result(1, headings)))

        count = largest_count(len(scan.headings), lambda count: headings_fit(_top_headings(scan.headings, count)))
        headings = _top_headings(scan.headings, count)
        if not headings_fit(headings):
            headings = []
        return self.budget.write_largest(
            len(rows), lambda count: self._serialize(result(count, headings), first_chunk_arguments)
        )

    def _result(
        self,
        rows: list[Json],
        notes: Sequence[str] = (),
        paging_notes: Sequence[str] = (),
        headings: Sequence[Json] = (),
        **fields: object,
    ) -> Json:
        """Assemble a result. `notes` may be shortened to fit. `paging_notes` come last and are never shortened."""
        all_notes = [*self.budget.short_notes([*notes, *self.call_notes]), *paging_notes]
        source = self.sources.of_document(self.document)
        return {**source, **non_empty(headings=headings), "chunks": rows, **non_empty(**fields, notes=all_notes)}

    def _serialize(self, result: Json, chunk_arguments: str) -> str:
        """Serialize a result, and cut its chunk if it has only one and is too large.

        `chunk_arguments` are the tool arguments that select that chunk, for the note on how to get all of it.
        """
        text = self.render(result)
        if len(result["chunks"]) != 1 or self.budget.fits(text):
            return text
        cut = _without_content(result, chunk_arguments)
        room = self.budget.left_after(self.render(cut))
        cut["chunks"][0]["content"] = clip(result["chunks"][0]["content"], room)
        return self.render(cut)


def _without_content(result: Json, chunk_arguments: str) -> Json:
    """Copy a result of one chunk, with that chunk emptied and marked as cut."""
    (row,) = result["chunks"]
    needed = enough_for(size(to_json(row)))
    note = f"The chunk is cut. For all of it, pass {chunk_arguments} and max_bytes={needed}."
    return result | {"chunks": [row | {"content": "", "truncated": True}], "notes": [note, *result.get("notes", ())]}


def _order_notes(rows: list[Json]) -> list[str]:
    return [_UNORDERED] if any("unordered" in row for row in rows) else []


def _is_prose(file_name: str) -> bool:
    """Return whether the file can have headings. In source code, # starts a comment instead."""
    suffix = PurePosixPath(file_name.lower().removesuffix(".txt")).suffix
    return suffix in _PROSE_SUFFIXES or not suffix[1:].isalpha()  # No suffix, or the ".2" of "Guide 1.2".


def _find_headings(text: str, chunk_number: int) -> list[Json]:
    headings = []
    for match in _HEADING.finditer(text):
        if match["marked"]:
            title, level = match["marked"], len(match["marks"])
        elif match["underlined"]:
            title, level = match["underlined"], 1 if match["underline"][0] in "=*" else 2
        else:  # A code block.
            continue
        headings.append({"text": clip(title.strip(), _HEADING_BYTES), "level": level, "chunk": chunk_number})
    return headings


def _top_headings(headings: list[Json], count: int) -> list[Json]:
    """Select `count` headings, preferring the outermost levels, and return them in document order."""
    by_level = sorted(range(len(headings)), key=lambda index: headings[index]["level"])
    return [headings[index] for index in sorted(by_level[:count])]
