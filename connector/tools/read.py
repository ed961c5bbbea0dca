"""`ragflow_read`: a chunk among its neighbors, or a document in order."""

from pydantic import Field

from connector import limits
from connector.arguments import Arguments, Integer, MaxBytes, Name, Neighbors
from connector.call import Call
from connector.errors import ArgumentError, ConnectorError, Missing, Refused
from connector.excerpts.markup import without_noise
from connector.models import Chunk, Picture, Reply
from connector.output.budget import Budget, enough_for
from connector.output.document import UNORDERED, DocumentWriter
from connector.output.sources import Sources
from connector.ragflow.reading_order.chunk_order import UNKNOWN_ORDER, ChunkOrder
from connector.scope import resolve
from connector.tasks import outcome
from connector.text import quote, size, to_json
from connector.tools.base import READ_ONLY, Tool

_REASON_BYTES = 200
_ROW_FIELD_BYTES = 30  # The least that a chunk takes beside its content.


class ReadArguments(Arguments, frozen=True):
    document_id: Name = Field(description="The document's id or file name.")
    dataset_id: Name = Field("", description="Its dataset's name or id. Needed only when names clash.")
    chunk_id: Name = Field("", description="A hit's id. Omit to read the document in order.")
    neighbors: Neighbors = Field(1, description="Chunks to add on each side of chunk_id.")
    start: Integer = Field(1, ge=1, le=limits.READ_START, description="Where to read on from, as the last result said.")
    max_bytes: MaxBytes = None


async def read(call: Call, arguments: ReadArguments) -> Reply:
    return await call.renewing(lambda: _read(call, arguments))


async def _read(call: Call, arguments: ReadArguments) -> Reply:
    datasets = await resolve.datasets(call, [arguments.dataset_id] if arguments.dataset_id else [])
    document = await resolve.one_document(call, datasets, arguments.document_id)
    budget = Budget(arguments.max_bytes or call.settings.max_bytes)
    writer = DocumentWriter(document, Sources(call.settings, datasets, budget.name_bytes), budget)
    order = ChunkOrder(call.ragflow, document)
    if arguments.chunk_id:
        return await _around(call, writer, order, arguments)
    return Reply(await _in_order(call, writer, order, arguments.start))


async def _around(call: Call, writer: DocumentWriter, order: ChunkOrder, arguments: ReadArguments) -> Reply:
    chunk = await call.ragflow.chunk(writer.document, arguments.chunk_id.lower())
    if chunk is None:
        raise Missing(
            f"{quote(writer.document.name)} has no chunk {quote(arguments.chunk_id)}. Chunk ids change when a document "
            "is parsed again: search again, or leave chunk_id out to read from the start."
        )
    around = await order.around(chunk, arguments.neighbors) if arguments.neighbors else None
    if not chunk.enabled and not await order.is_parent(chunk):
        raise ArgumentError(f"Chunk {quote(chunk.id)} is disabled in RAGFlow. Search again for enabled text.")
    chunk = await order.placed(chunk)
    notes = []
    if arguments.neighbors and around is None:
        notes.append(UNKNOWN_ORDER)
    elif around and around.caveat:
        notes.append(around.caveat)
    picture = await outcome(call.ragflow.picture(chunk)) if chunk.image_id else None
    if isinstance(picture, ConnectorError):
        notes.append(f"The chunk's picture is left out. {picture}")
    notes = writer.budget.short_notes([*notes, *call.notes])

    before, after = (around.before, around.after) if around else ([], [])
    run = [*before, chunk, *after]
    nearest = sorted(range(len(run)), key=lambda place: (abs(place - len(before)), -place))
    needed = enough_for(sum(size(to_json(writer.row(item))) for item in run))

    def write(count: int) -> str:
        left_out = []
        if count < len(run):
            left_out.append(f"{len(run) - count} of the neighbors did not fit: pass max_bytes={needed}.")
        return writer.write([run[place] for place in sorted(nearest[:count])], notes + left_out)

    return Reply(writer.budget.fullest(len(run), write), picture if isinstance(picture, Picture) else None)


async def _in_order(call: Call, writer: DocumentWriter, order: ChunkOrder, start: int) -> str:
    """`start` counts every row of RAGFlow's list, so that it leads straight to a page of that list."""
    numbered: list[tuple[int, Chunk]] = []
    taken, cut_short = 0, False
    try:
        async for number, chunk in order.chunks(start):
            numbered.append((number, chunk))
            # One chunk past the budget is read, so that the next call is known to have something to show.
            if taken >= writer.budget.max_bytes:
                cut_short = True
                break
            taken += size(without_noise(chunk.content)) + _ROW_FIELD_BYTES
    except Refused:
        if len(numbered) < 2:
            raise
        cut_short = True  # Show what is in hand. The call that needs the next page gets its error.
    if not numbered:
        if order.total == 0 and writer.document.reason:
            note = f"This document has no chunks. Its parsing failed: {quote(writer.document.reason, _REASON_BYTES)}."
        elif order.total == 0:
            note = "This document has no chunks. It is not parsed yet, or its parsing failed."
        elif start == 1:
            note = "The document, or each of its chunks, is disabled in RAGFlow."
        else:
            note = f"No enabled chunk lies at start={start} or later. RAGFlow lists {order.total} in all."
        return writer.write([], [note, *writer.budget.short_notes(call.notes)])

    def write(count: int) -> str:
        chunks = [chunk for _, chunk in numbered[:count]]
        caveats = [UNORDERED] if any(chunk.position is None for chunk in chunks) else []
        notes = writer.budget.short_notes([*caveats, *call.notes])
        if count == len(numbered):
            return writer.write(chunks, [*notes, "End of the document."])
        next_start = numbered[count][0]
        following = f"Read on with ragflow_read, document_id={writer.document.id} and start={next_start}"
        return writer.write(chunks, [*notes, following], next_start)

    # Short of the list's end, the last chunk is kept for the next call, so that this one does not claim the end.
    return writer.budget.fullest(len(numbered) - 1 if cut_short else len(numbered), write)


TOOL = Tool(
    key="read",
    title="Read a RAGFlow document",
    description=(
        "Read on from a search hit: pass its document_id and its id as chunk_id to get that chunk, its neighbors and "
        "its picture. Without chunk_id, read the whole document in order; each result ends with the next call."
    ),
    arguments=ReadArguments,
    run=read,
    annotations=READ_ONLY,
)
