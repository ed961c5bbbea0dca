"""`ragflow_read`: a chunk among its neighbours, or a document in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from connector.errors import ArgumentError, ConnectorError, Missing, Refused
from connector.models import Chunk, Document, Json, Picture, Reply
from connector.search import budget, names, scope
from connector.search.arguments import ReadArguments
from connector.search.call import Call
from connector.search.formats import present
from connector.search.outline import UNKNOWN_ORDER, Outline
from connector.tasks import outcome
from connector.text import clip, json_size, quote, size, to_json

_UNORDERED = "The order of chunks marked unordered is unknown: RAGFlow recorded no position for them."


@dataclass(frozen=True)
class _Sheet:
    """Writes chunks of one document within the budget."""

    document: Document
    dataset_name: str
    max_bytes: int

    def write(self, chunks: Sequence[Chunk], notes: Sequence[str], next_start: int | None = None) -> str:
        """A lone chunk is cut if it must be. More than one are written whole, whatever their size."""
        text = self._json([_row(chunk) for chunk in chunks], notes, next_start)
        if len(chunks) != 1 or size(text) <= self.max_bytes:
            return text
        chunk = chunks[0]
        needed = budget.enough_for(json_size(chunk.content))
        notes = [f"The chunk is cut. For all of it, pass chunk_id={chunk.id} and max_bytes={needed}.", *notes]
        row = _row(chunk) | {"content": "", "truncated": True}
        room = self.max_bytes - size(self._json([row], notes, next_start))
        return self._json([row | {"content": clip(chunk.content, room)}], notes, next_start)

    def most_of(self, limit: int, write: Callable[[int], str]) -> str:
        return write(budget.most(limit, lambda count: size(write(count)) <= self.max_bytes))

    def short(self, notes: Sequence[str]) -> list[str]:
        return budget.short_notes(notes, self.max_bytes)

    def _json(self, rows: list[Json], notes: Sequence[str], next_start: int | None) -> str:
        return to_json(
            {
                "document_keyword": clip(self.document.name, self.max_bytes // 16),
                "document_id": self.document.id,
                "dataset_name": clip(self.dataset_name, self.max_bytes // 16),
                "dataset_id": self.document.dataset_id,
                "chunks": rows,
                **present(next_start=next_start, notes=notes),
            }
        )


def _row(chunk: Chunk) -> Json:
    marks = present(page=chunk.page, has_picture=bool(chunk.image_id), unordered=chunk.position is None)
    return {"id": chunk.id, "content": chunk.content, **marks}


async def read(call: Call, arguments: ReadArguments) -> Reply:
    return await call.renewing(lambda: _read(call, arguments))


async def _read(call: Call, arguments: ReadArguments) -> Reply:
    datasets = await scope.datasets(call, [arguments.dataset_id] if arguments.dataset_id else [])
    document = names.only("document", await scope.documents(call, datasets, [arguments.document_id]))
    dataset_name = next((dataset.name for dataset in datasets if dataset.id == document.dataset_id), "")
    sheet = _Sheet(document, dataset_name, arguments.max_bytes or call.settings.max_bytes)
    outline = Outline(call.ragflow, document)
    if arguments.chunk_id:
        return await _around(call, sheet, outline, arguments)
    return Reply(await _in_order(call, sheet, outline, arguments.start))


async def _around(call: Call, sheet: _Sheet, outline: Outline, arguments: ReadArguments) -> Reply:
    chunk = await call.ragflow.chunk(sheet.document, arguments.chunk_id.lower())
    if chunk is None:
        raise Missing(
            f"{quote(sheet.document.name)} has no chunk {quote(arguments.chunk_id)}. Chunk ids change when a document "
            "is parsed again: search again, or leave chunk_id out to read from the start."
        )
    around = await outline.around(chunk, arguments.neighbors) if arguments.neighbors else None
    if not chunk.enabled and not await outline.is_parent(chunk):
        raise ArgumentError(f"Chunk {quote(chunk.id)} is disabled in RAGFlow. Search again for enabled text.")
    notes = []
    if arguments.neighbors and around is None:
        notes.append(UNKNOWN_ORDER)
    elif around and around.caveat:
        notes.append(around.caveat)
    picture = await outcome(call.ragflow.picture(chunk)) if chunk.image_id else None
    if isinstance(picture, ConnectorError):
        notes.append(f"The chunk's picture is left out. {picture}")
    notes = sheet.short([*notes, *call.notes])

    before, after = (around.before, around.after) if around else ([], [])
    run = [*before, chunk, *after]
    nearest = sorted(range(len(run)), key=lambda place: (abs(place - len(before)), -place))
    needed = budget.enough_for(sum(size(to_json(_row(item))) for item in run))

    def write(count: int) -> str:
        left_out = [f"{len(run) - count} of the neighbors did not fit: pass max_bytes={needed}."] * (count < len(run))
        return sheet.write([run[place] for place in sorted(nearest[:count])], notes + left_out)

    return Reply(sheet.most_of(len(run), write), picture if isinstance(picture, Picture) else None)


async def _in_order(call: Call, sheet: _Sheet, outline: Outline, start: int) -> str:
    """`start` counts every row of RAGFlow's list, so that it leads straight to a page of that list."""
    page_size = call.ragflow.page_size
    numbered: list[tuple[int, Chunk]] = []
    page, cut_short = (start - 1) // page_size, False
    # Read past the budget, so that the next call is known to have something to show.
    while len(numbered) < 2 or sum(size(chunk.content) + 30 for _, chunk in numbered[:-1]) < sheet.max_bytes:
        try:
            listed = await outline.page(page + 1)
        except Refused:
            if len(numbered) < 2:
                raise
            cut_short = True  # Show what is in hand. The call that needs the next page gets its error.
            break
        rows = enumerate(listed.chunks, page * page_size + 1)
        numbered += [(number, chunk) for number, chunk in rows if number >= start and chunk.enabled]
        page += 1
        if not listed.chunks or page * page_size >= listed.total:
            break
    if not numbered:
        if listed.total == 0:
            note = "This document has no chunks. It is not parsed yet, or its parsing failed."
        elif start == 1:
            note = "The document, or each of its chunks, is disabled in RAGFlow."
        else:
            note = f"No enabled chunk lies at start={start} or later. RAGFlow lists {listed.total} in all."
        return sheet.write([], [note, *sheet.short(call.notes)])

    def write(count: int) -> str:
        chunks = [chunk for _, chunk in numbered[:count]]
        notes = sheet.short([*[_UNORDERED] * any(chunk.position is None for chunk in chunks), *call.notes])
        if count == len(numbered):
            return sheet.write(chunks, [*notes, "End of the document."])
        next_start = numbered[count][0]
        following = f"Read on with ragflow_read, document_id={sheet.document.id} and start={next_start}"
        return sheet.write(chunks, [*notes, following], next_start)

    return sheet.most_of(len(numbered) - cut_short, write)
