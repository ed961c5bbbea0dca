"""`ragflow_list_documents`."""

from pydantic import Field

from connector import limits
from connector.arguments import Integer, ListArguments, Name, SoughtName
from connector.call import Call
from connector.models import Document, Json, Reply, without_outline
from connector.output import lists
from connector.output.budget import non_empty
from connector.scope import resolve, status
from connector.text import quote
from connector.tools.base import READ_ONLY, Tool


class DocumentListArguments(ListArguments, frozen=True):
    dataset_id: Name = Field(description="The dataset's name or id.")
    name_contains: SoughtName = Field("", description="Part of the file name, not of the content.")
    page_size: Integer = Field(20, ge=1, le=limits.PAGE_SIZE, description="Rows a page.")


async def list_documents(call: Call, arguments: DocumentListArguments) -> Reply:
    return await call.renewing(lambda: _list(call, arguments))


async def _list(call: Call, arguments: DocumentListArguments) -> Reply:
    dataset = await resolve.one_dataset(call, arguments.dataset_id)
    documents, total = await call.ragflow.document_page(
        dataset.id, arguments.name_contains, arguments.page, arguments.page_size
    )
    if_empty = "The dataset has no documents. Upload some in RAGFlow."
    if arguments.name_contains:
        part = quote(arguments.name_contains)
        if_empty = f"No file name contains {part}. To search the content, use ragflow_retrieval."
    index = (await status.of_datasets(call, [dataset])).get(dataset.id, status.Status())
    notes = [index.sentence()] if index.parsing or index.failed else []
    listing = lists.Listing("documents", [_row(document) for document in documents], total, if_empty, notes)
    facts = non_empty(parsing=index.parsing, failed=index.failed, updated=status.utc(index.updated_ms))
    return Reply(lists.write(call, listing, arguments, **facts))


def _row(document: Document) -> Json:
    return {
        "name": document.name,
        "id": document.id,
        "state": document.state,
        **non_empty(reason=document.reason),
        "chunk_count": document.chunk_count,
        **non_empty(updated=status.utc(document.updated_ms), disabled=not document.enabled),
        **non_empty(metadata=without_outline(document.metadata)),
    }


TOOL = Tool(
    key="list_documents",
    title="List RAGFlow documents",
    description=(
        "List a dataset's documents with their parse state, chunk count and metadata. Use it to learn the keys for "
        "metadata_condition, or to see why a search finds nothing."
    ),
    arguments=DocumentListArguments,
    run=list_documents,
    annotations=READ_ONLY,
)
