"""`ragflow_retrieval` with the question `*`: the datasets, their documents, or one document's text."""

from collections.abc import Sequence
from dataclasses import replace

from connector.arguments import ListArguments
from connector.call import Call
from connector.errors import Refused
from connector.models import Dataset, Document, Json, without_outline
from connector.output import document as reading
from connector.output import lists
from connector.output.budget import Budget, non_empty
from connector.output.sources import Sources
from connector.ragflow.reading_order.chunk_order import ChunkOrder
from connector.retrieval.arguments import SearchArguments
from connector.scope import resolve, selection, status
from connector.text import quote

EVERYTHING = "*"
HOW_TO_LIST = "For a dataset's documents, repeat with its name in dataset_ids."
HOW_TO_READ = "To read one, repeat with only its id in document_ids."

_SCANNED_CHUNKS = 1000  # For their headings and their number, unless the page lies further on.
_STATUS_NOTES = 5


async def browse(call: Call, arguments: SearchArguments) -> str:
    if arguments.force_refresh:
        call.ragflow.renew()
    if arguments.max_bytes:
        call = replace(call, settings=call.settings.model_copy(update={"max_bytes": arguments.max_bytes}))
    if arguments.extra_questions:
        call = replace(call, argument_notes=(*call.argument_notes, "extra_questions are not searched beside *."))
    paging = ListArguments(page=arguments.page, page_size=arguments.page_size)
    if arguments.names_its_scope or arguments.metadata_condition:
        return await call.renewing(lambda: _documents(call, arguments, paging))
    return await _datasets(call, paging)


async def _datasets(call: Call, paging: ListArguments) -> str:
    datasets = await resolve.datasets(call, current=True)
    shown = datasets[paging.offset : paging.offset + paging.page_size]
    states = await status.of_datasets(call, [dataset for dataset in shown if dataset.document_count != 0])
    rows = [
        {
            "name": dataset.name,
            "id": dataset.id,
            "description": dataset.description,
            "document_count": dataset.document_count,
            "chunk_count": dataset.chunk_count,
            **non_empty(updated=status.utc(dataset.updated_ms)),
            **states.get(dataset.id, status.Status()).fields(),
        }
        for dataset in shown
    ]
    notes = [HOW_TO_LIST] if rows else []
    return lists.write(call, lists.Listing("datasets", rows, len(datasets), lists.NO_DATASETS, notes), paging)


async def _documents(call: Call, arguments: SearchArguments, paging: ListArguments) -> str:
    condition = arguments.metadata_condition
    datasets = await resolve.datasets(call, arguments.dataset_ids, current=not arguments.document_ids)
    if arguments.document_ids:
        documents = await resolve.documents(call, datasets, arguments.document_ids, with_metadata=bool(condition))
    else:
        documents = await resolve.all_documents(call, datasets)
    if_empty = "There are no documents here. Upload some in RAGFlow."
    if condition and documents:
        candidates, documents = documents, await selection.matching(call, condition, documents)
        if not documents:
            if_empty = await selection.explain_no_match(call, condition, candidates)
    if len(arguments.document_ids) == len(documents) == 1:
        return await _read(call, datasets, documents[0], paging)

    shown = documents[paging.offset : paging.offset + paging.page_size]
    names = {dataset.id: dataset.name for dataset in datasets}
    rows = [_document_row(document, names.get(document.dataset_id, "")) for document in shown]
    notes = await _status_notes(call, datasets) if arguments.dataset_ids else []
    if rows:
        notes.append(HOW_TO_READ)
    return lists.write(call, lists.Listing("documents", rows, len(documents), if_empty, notes), paging)


def _document_row(document: Document, dataset_name: str) -> Json:
    return {
        "name": document.name,
        "id": document.id,
        "dataset_name": dataset_name,
        **non_empty(state=document.state, reason=document.reason, chunk_count=document.chunk_count),
        **non_empty(updated=status.utc(document.updated_ms), disabled=not document.enabled),
        **non_empty(metadata=without_outline(document.metadata)),
    }


async def _status_notes(call: Call, datasets: Sequence[Dataset]) -> list[str]:
    states = await status.of_datasets(call, datasets, most=_STATUS_NOTES)
    sentences = ((dataset, states.get(dataset.id, status.Status()).sentence()) for dataset in datasets)
    return [f"{quote(dataset.name)}: {sentence}" for dataset, sentence in sentences if sentence]


async def _read(call: Call, datasets: Sequence[Dataset], document: Document, paging: ListArguments) -> str:
    """Pages count chunks of text, so the list is read from its start."""
    budget = Budget(call.settings.max_bytes)
    text = reading.Text(document, paging)
    try:
        async for _, chunk in ChunkOrder(call.ragflow, document).chunks():
            text.add(chunk)
            if text.total > max(paging.offset + paging.page_size, _SCANNED_CHUNKS):
                break
        else:
            text.is_complete = True
    except Refused:
        if not text.page:  # Otherwise show what is in hand. The call for the next page gets the error.
            raise
    return reading.write(text, Sources(call.settings, datasets, budget.name_bytes), budget, call.notes)
