"""The lists of datasets and documents, shared by the list tools and the question `*`."""

from collections.abc import Sequence

from connector.arguments import ListArguments
from connector.call import Call
from connector.models import Dataset, Document, Json, without_outline
from connector.output.budget import non_empty
from connector.output.list_page import ListPage
from connector.scope import status
from connector.text import quote

NO_DOCUMENTS = "There are no documents here. Upload some in RAGFlow."
_NO_DATASETS = "This API key has access to no datasets. Create one in RAGFlow, or ask for one to be shared."


async def dataset_page(
    call: Call, datasets: Sequence[Dataset], paging: ListArguments, with_status: bool = True
) -> ListPage:
    """Build the requested page of `datasets`. `with_status` costs extra requests for each non-empty dataset."""
    shown = datasets[paging.offset : paging.offset + paging.page_size]
    status_fields = await _status_fields(call, shown) if with_status else {}
    rows = [_dataset_row(dataset) | status_fields.get(dataset.id, {}) for dataset in shown]
    return ListPage("datasets", rows, len(datasets), paging, _NO_DATASETS)


def _dataset_row(dataset: Dataset) -> Json:
    return {
        "name": dataset.name,
        "id": dataset.id,
        "description": dataset.description,
        "document_count": dataset.document_count,
        "chunk_count": dataset.chunk_count,
        "embedding_model": dataset.embedding_model_name,
        **non_empty(updated=status.utc(dataset.updated_ms)),
    }


async def _status_fields(call: Call, datasets: Sequence[Dataset]) -> dict[str, Json]:
    """Return the status fields of each dataset that has documents, by id."""
    with_documents = [dataset for dataset in datasets if dataset.document_count != 0]
    found = await status.of_datasets(call, with_documents)
    return {
        dataset.id: found[dataset.id].fields() if dataset.id in found else {"status": "unknown"}
        for dataset in with_documents
    }


def document_rows(documents: Sequence[Document], datasets: Sequence[Dataset]) -> list[Json]:
    dataset_names = {dataset.id: dataset.name for dataset in datasets}
    return [
        {
            "name": document.name,
            **({"path": document.path} if document.path != document.name else {}),
            "id": document.id,
            "dataset_name": dataset_names.get(document.dataset_id, ""),
            "state": document.state,
            **non_empty(reason=document.reason),
            "chunk_count": document.chunk_count,
            **non_empty(updated=status.utc(document.updated_ms), disabled=not document.enabled),
            **non_empty(metadata=without_outline(document.metadata)),
        }
        for document in documents
    ]


async def write_documents(call: Call, page: ListPage, status_of: Sequence[Dataset]) -> str:
    """Write a page of documents, with a note on each dataset in `status_of` that has unfinished or failed documents.

    If there is only one such dataset to check, the result also has its counts and its time of last update.
    """
    found = await status.of_datasets(call, status_of)
    sentences = {dataset.id: found[dataset.id].sentence() for dataset in status_of if dataset.id in found}
    notes = [f"{quote(dataset.name)}: {sentences[dataset.id]}" for dataset in status_of if sentences.get(dataset.id)]
    fields = {}
    if len(status_of) == 1 and (only := found.get(status_of[0].id)):
        fields = non_empty(parsing=only.parsing, failed=only.failed, updated=status.utc(only.updated_ms))
    return page._replace(notes=[*notes, *page.notes]).write(call, **fields)
