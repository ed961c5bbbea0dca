"""`ragflow_retrieval` with the question `*`, which lists datasets or documents, or reads one document."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import replace

from connector.arguments import ListArguments
from connector.call import Call
from connector.errors import Refused
from connector.models import Dataset, Document, Json
from connector.output import compact_browse
from connector.output.budget import Budget
from connector.output.document import DocumentScan, DocumentWriter
from connector.output.list_page import ListPage
from connector.output.sources import Sources
from connector.ragflow.reading_order.chunk_order import ChunkOrder
from connector.retrieval.arguments import SearchArguments
from connector.scope import resolve, selection
from connector.tasks import in_thread
from connector.text import to_json
from connector.tools import catalog

EVERYTHING = "*"
HOW_TO_LIST = "For a dataset's documents, repeat with its name in dataset_ids."
HOW_TO_READ = "To read a document, repeat with only its id in document_ids."

_SCANNED_CHUNKS = 1000  # Scan this many chunks for headings, or more if the requested page is further on.


async def browse(call: Call, arguments: SearchArguments) -> str:
    if arguments.force_refresh:
        call.ragflow.renew()
    if arguments.max_bytes:
        call = replace(call, settings=call.settings.model_copy(update={"max_bytes": arguments.max_bytes}))
    if arguments.format:
        call = replace(call, settings=call.settings.model_copy(update={"format": arguments.format}))
    if arguments.extra_questions:
        note = "extra_questions are ignored when the question is *."
        call = replace(call, argument_notes=(*call.argument_notes, note))
    paging = ListArguments(page=arguments.page, page_size=arguments.page_size)
    if arguments.names_its_scope or arguments.metadata_condition:
        return await call.renewing(lambda: _documents(call, arguments, paging))
    page = await catalog.dataset_page(call, await resolve.datasets(call, current=True), paging)
    notes = [HOW_TO_LIST] if page.rows else []
    return page._replace(notes=notes, render=_renderer(call, compact_browse.dataset_list)).write(call)


def _renderer(call: Call, compact: Callable[[Json], str]) -> Callable[[Json], str]:
    return compact if call.settings.format == "compact" else to_json


async def _documents(call: Call, arguments: SearchArguments, paging: ListArguments) -> str:
    """List the documents that the arguments select, or read the document if they name exactly one."""
    condition = arguments.metadata_condition
    datasets = await resolve.datasets(call, arguments.dataset_ids, current=not arguments.document_ids)
    if arguments.document_ids:
        # A document remembered from a search has too few fields for a filter or for a row of the list.
        needs_all_fields = bool(condition) or len(arguments.document_ids) > 1
        documents, is_group = await resolve.match_documents(call, datasets, arguments.document_ids, needs_all_fields)
    else:
        documents, is_group = await resolve.all_documents(call, datasets), True
    empty_note = catalog.NO_DOCUMENTS
    if condition and documents:
        candidates, documents = documents, await selection.matching(call, condition, documents)
        if not documents:
            empty_note = await selection.explain_no_match(call, condition, candidates)
    if len(arguments.document_ids) == len(documents) == 1 and not is_group:
        return await _read(call, datasets, documents[0], paging)

    rows = catalog.document_rows(await in_thread(_page_by_path, documents, paging), datasets)
    notes = [HOW_TO_READ] if rows else []
    render = _renderer(call, compact_browse.document_list)
    page = ListPage("documents", rows, len(documents), paging, empty_note, notes, render)
    return await catalog.write_documents(call, page, status_of=datasets if arguments.dataset_ids else [])


def _page_by_path(documents: Sequence[Document], paging: ListArguments) -> list[Document]:
    first = heapq.nsmallest(paging.offset + paging.page_size, documents, lambda document: (document.path, document.id))
    return first[paging.offset :]


async def _read(call: Call, datasets: Sequence[Dataset], document: Document, paging: ListArguments) -> str:
    """Read one page of a document. Pages count only readable chunks, so the scan has to begin at the first chunk."""
    order = ChunkOrder(call.ragflow, document)
    scan = DocumentScan(document, paging)
    try:
        async for _, chunk in order.chunks():
            scan.add(chunk)
            if scan.total > max(paging.offset + paging.page_size, _SCANNED_CHUNKS):
                break
        else:
            scan.is_complete = True
    except Refused:
        # If any chunks of the page were read, show them. The call for the next page will report the error.
        if not scan.page:
            raise
    budget = Budget(call.settings.max_bytes)
    sources = Sources(call.settings, datasets, budget.name_bytes)
    writer = DocumentWriter(document, sources, budget, call.notes, _renderer(call, compact_browse.document_page))
    return writer.write_page(scan, listed=order.total)
