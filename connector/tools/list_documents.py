"""`ragflow_list_documents`."""

from pydantic import Field

from connector import limits
from connector.arguments import Integer, ListArguments, Name, SearchTerm
from connector.call import Call
from connector.models import Reply
from connector.output.list_page import ListPage
from connector.scope import paths, resolve
from connector.text import quote
from connector.tools import catalog
from connector.tools.base import READ_ONLY, Tool


class DocumentListArguments(ListArguments, frozen=True):
    dataset_id: Name = Field(description="The dataset's name or id.")
    name_contains: SearchTerm = Field("", description="Text to find in file names. Content is not searched.")
    page_size: Integer = Field(20, ge=1, le=limits.PAGE_SIZE, description="Rows per page.")


async def list_documents(call: Call, arguments: DocumentListArguments) -> Reply:
    return await call.renewing(lambda: _list(call, arguments))


async def _list(call: Call, arguments: DocumentListArguments) -> Reply:
    dataset = await resolve.one_dataset(call, arguments.dataset_id)
    documents, total = await call.ragflow.document_page(
        dataset.id, arguments.name_contains, arguments.page, arguments.page_size
    )
    empty_note = catalog.NO_DOCUMENTS
    if arguments.name_contains:
        part = quote(arguments.name_contains)
        empty_note = f"No file name contains {part}. To search the content, use ragflow_retrieval."
        if paths.looks_like_group(arguments.name_contains):
            empty_note += ' To list a folder or a pattern, pass it there in document_ids, with question="*".'
    page = ListPage("documents", catalog.document_rows(documents, [dataset]), total, arguments, empty_note)
    return Reply(await catalog.write_documents(call, page, status_of=[dataset]))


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
