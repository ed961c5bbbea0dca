"""The three list tools."""

from collections.abc import Sequence
from datetime import UTC, datetime

from connector import limits
from connector.models import Document, Json, Reply
from connector.search import answering, budget, names, scope
from connector.search.arguments import DocumentListArguments, ListArguments
from connector.search.call import Call
from connector.search.formats import pagination, present
from connector.tasks import outcome
from connector.text import clip, quote, size, to_json

_Paging = ListArguments | DocumentListArguments


async def list_datasets(call: Call, arguments: ListArguments) -> Reply:
    version = await outcome(call.ragflow.version())
    call.ragflow.renew()  # People ask for this list to see what has changed.
    rows = [
        {
            "name": dataset.name,
            "id": dataset.id,
            "description": dataset.description,
            "document_count": dataset.document_count,
            "chunk_count": dataset.chunk_count,
            "embedding_model": dataset.embedding_model_name,
        }
        for dataset in await scope.datasets(call)
    ]
    facts = {
        "ragflow_version": clip(version, 60) if isinstance(version, str) and version else "unknown",
        "reranker": clip(call.settings.rerank_id, 120) or None,
    }
    empty = "This key sees no datasets. Create one in RAGFlow, or have one shared."
    return _page(call, arguments, "datasets", _slice(rows, arguments), len(rows), empty, facts)


async def list_documents(call: Call, arguments: DocumentListArguments) -> Reply:
    async def attempt() -> tuple[list[Document], int]:
        dataset = names.only("dataset", await scope.datasets(call, [arguments.dataset_id]))
        return await call.ragflow.document_page(
            dataset.id, arguments.name_contains, arguments.page, arguments.page_size
        )

    documents, total = await call.renewing(attempt)
    rows = [
        {
            "name": document.name,
            "id": document.id,
            "state": document.state,
            "chunk_count": document.chunk_count,
            **present(updated=_utc(document.updated_ms), disabled=not document.enabled, metadata=document.metadata),
        }
        for document in documents
    ]
    empty = "The dataset has no documents. Upload some in RAGFlow."
    if arguments.name_contains:
        empty = f"No file name contains {quote(arguments.name_contains)}. To search the content, use ragflow_retrieval."
    return _page(call, arguments, "documents", rows, total, empty, {})


async def list_chats(call: Call, arguments: ListArguments) -> Reply:
    chats, _ = await answering.chats(call)
    dataset_names = {dataset.id: dataset.name for dataset in await scope.datasets(call)}
    rows = [
        {
            "name": chat.name,
            "id": chat.id,
            "description": chat.description,
            "datasets": [dataset_names.get(id, id) for id in chat.dataset_ids or ()],
        }
        for chat in chats
    ]
    empty = "This key has no chat assistants that may be used here. Search with ragflow_retrieval."
    return _page(call, arguments, "chats", _slice(rows, arguments), len(rows), empty, {})


def _slice(rows: Sequence[Json], arguments: _Paging) -> Sequence[Json]:
    return rows[(arguments.page - 1) * arguments.page_size :][: arguments.page_size]


def _utc(milliseconds: int | None) -> str | None:
    if milliseconds is None or not 0 < milliseconds < 10**14:
        return None
    return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _page(
    call: Call, arguments: _Paging, name: str, rows: Sequence[Json], total: int, empty: str, facts: Json
) -> Reply:
    if call.settings.format == "full" and name != "documents":  # The two lists of RAGFlow's own MCP server.
        return Reply("\n".join(map(to_json, rows)))
    max_bytes = call.settings.max_bytes
    offset = (arguments.page - 1) * arguments.page_size
    notes = [] if rows else [f"Page {arguments.page} is past the end." if total else empty]
    notes += budget.short_notes(call.notes, max_bytes)
    rows = [_within(row, max_bytes // 3) for row in rows]

    def write(count: int) -> str:
        left_out = []
        if count < len(rows):
            following = budget.page_after(offset + count, limits.PAGE_SIZE)
            left_out.append(f"{len(rows) - count} more did not fit: repeat with {following}.")
        paging = pagination(arguments.page, arguments.page_size, total, offset + count < total, "total")
        return to_json({name: rows[:count], "pagination": paging, **facts, **present(notes=notes + left_out)})

    return Reply(write(budget.most(len(rows), lambda count: size(write(count)) <= max_bytes)))


def _within(row: Json, limit: int) -> Json:
    """The row, with its long values shortened if it is larger than `limit`."""

    def shorter(value: object, room: int) -> object:
        if size(to_json(value)) <= room:
            return value
        if isinstance(value, dict):  # Metadata: its keys matter more than its values.
            items = list(value.items())[: max(room // 50, 1)]
            return {clip(key, 24): shorter(item, 20) for key, item in items}
        return clip(value if isinstance(value, str) else to_json(value), room)

    if size(to_json(row)) <= limit:
        return row
    return {name: shorter(value, max(limit // 4, 40)) for name, value in row.items()} | {"truncated": True}
