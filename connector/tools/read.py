"""`ragflow_read`, which reads a chunk with its neighbors, or a whole document in order."""

from pydantic import Field

from connector import limits
from connector.arguments import Arguments, Integer, MaxBytes, Name, Neighbors
from connector.call import Call
from connector.errors import ArgumentError, ConnectorError, Missing, Refused
from connector.models import Json, Picture, Reply
from connector.output.budget import Budget
from connector.output.document import DocumentWriter
from connector.output.sources import Sources
from connector.ragflow.reading_order.chunk_order import UNKNOWN_ORDER, ChunkOrder
from connector.scope import resolve
from connector.tasks import outcome
from connector.text import quote, size, to_json
from connector.tools.base import READ_ONLY, Tool


class ReadArguments(Arguments, frozen=True):
    document_id: Name = Field(description="The document's id, path or file name.")
    dataset_id: Name = Field("", description="The dataset's name or id. Needed only if file names are ambiguous.")
    chunk_id: Name = Field("", description="A hit's id. Omit to read the document in order.")
    neighbors: Neighbors = Field(1, description="Chunks to add on each side of chunk_id.")
    start: Integer = Field(
        1, ge=1, le=limits.READ_START, description="Where to continue: the last result's next_start."
    )
    max_bytes: MaxBytes = None


async def read(call: Call, arguments: ReadArguments) -> Reply:
    return await call.renewing(lambda: _read(call, arguments))


async def _read(call: Call, arguments: ReadArguments) -> Reply:
    datasets = await resolve.datasets(call, [arguments.dataset_id] if arguments.dataset_id else [])
    document = await resolve.one_document(call, datasets, arguments.document_id)
    budget = Budget(arguments.max_bytes or call.settings.max_bytes)
    writer = DocumentWriter(document, Sources(call.settings, datasets, budget.name_bytes), budget, call.notes)
    order = ChunkOrder(call.ragflow, document)
    if arguments.chunk_id:
        return await _read_around(call, writer, order, arguments)
    return Reply(await _read_in_order(writer, order, arguments.start))


async def _read_around(call: Call, writer: DocumentWriter, order: ChunkOrder, arguments: ReadArguments) -> Reply:
    chunk = await call.ragflow.chunk(writer.document, arguments.chunk_id.lower())
    if chunk is None:
        raise Missing(
            f"{quote(writer.document.name)} has no chunk {quote(arguments.chunk_id)}. Chunk ids change when a document "
            "is parsed again: search again, or omit chunk_id to read from the start."
        )
    around = await order.around(chunk, arguments.neighbors) if arguments.neighbors else None
    if not chunk.enabled and not await order.is_parent(chunk):
        raise ArgumentError(f"Chunk {quote(chunk.id)} is disabled in RAGFlow. Search again for enabled text.")
    chunk = await order.with_position(chunk)
    notes = []
    if arguments.neighbors and around is None:
        notes.append(UNKNOWN_ORDER)
    elif around and around.caveat:
        notes.append(around.caveat)
    picture = await outcome(call.ragflow.picture(chunk)) if chunk.image_id else None
    if isinstance(picture, ConnectorError):
        notes.append(f"The chunk's picture is left out. {picture}")
    before, after = (around.before, around.after) if around else ([], [])
    return Reply(writer.write_around(before, chunk, after, notes), picture if isinstance(picture, Picture) else None)


async def _read_in_order(writer: DocumentWriter, order: ChunkOrder, start: int) -> str:
    """Read from `start` until the budget is full.

    `start` counts every row of RAGFlow's chunk list, including disabled rows, so it maps directly to a page of it.
    """
    rows: list[Json] = []
    starts: list[int] = []
    used_bytes = 0
    reaches_end = False
    try:
        async for number, chunk in order.chunks(start):
            rows.append(writer.row(chunk))
            starts.append(number)
            # Read one chunk beyond the budget, to be sure that `next_start` leads to more text.
            if used_bytes >= writer.budget.max_bytes:
                break
            used_bytes += size(to_json(rows[-1]))
        else:
            reaches_end = True
    except Refused:
        # With one chunk to show and another for `next_start`, return them. A later call will report the error.
        if len(rows) < 2:
            raise
    return writer.write_in_order(rows, starts, reaches_end) if rows else writer.write_empty(order.total, start)


TOOL = Tool(
    key="read",
    title="Read a RAGFlow document",
    description=(
        "Continue from a search hit: pass its document_id and its id as chunk_id to get that chunk, its neighbors and "
        "its picture. Without chunk_id, read the whole document in order; each result ends with the next call."
    ),
    arguments=ReadArguments,
    run=read,
    annotations=READ_ONLY,
)
