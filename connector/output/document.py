"""Chunks of one document, written within the budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from connector.excerpts.markup import without_noise
from connector.models import Chunk, Document, Json
from connector.output.budget import Budget, enough_for
from connector.output.fields import non_empty
from connector.output.sources import Sources
from connector.text import clip, json_size, to_json

UNORDERED = "The order of chunks marked unordered is unknown: RAGFlow recorded no position for them."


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
        return {"id": chunk.id, "content": without_noise(chunk.content), **self.sources.place(chunk), **marks}

    def _json(self, rows: list[Json], notes: Sequence[str], next_start: int | None) -> str:
        source = self.sources.of_document(self.document)
        return to_json({**source, "chunks": rows, **non_empty(next_start=next_start, notes=notes)})
