"""List the documents that a call may read."""

from collections.abc import Sequence
from posixpath import normpath
from typing import NamedTuple

from connector.errors import TimedOut
from connector.files.cache import cache_of
from connector.models import MARK_PREFIX, Dataset, Document
from connector.ragflow import Ragflow
from connector.scope.resolve import select_documents
from connector.tasks import in_thread


class Listed(NamedTuple):
    enabled: list[Document]  # Sorted by dataset name and path.
    disabled: list[Document]


async def list_documents(ragflow: Ragflow, datasets: Sequence[Dataset], references: Sequence[str]) -> Listed:
    """Return the documents that the datasets have now. If there are `references`, return only those that match."""
    try:
        with ragflow.limited_to(cache_of(ragflow.connector).concurrency) as limited:
            listed = await limited.current_documents(datasets)
    except TimedOut:
        raise TimedOut(
            "The call timed out while it listed the documents, so none was read. "
            "Progress is kept: call again to continue, name fewer datasets, or raise RAGFLOW_TIMEOUT."
        ) from None
    documents = await in_thread(_without_sync_duplicates, listed)
    if references:
        documents = await select_documents(references, documents)
    return await in_thread(_sort_and_split, documents, datasets)


def _without_sync_duplicates(documents: list[Document]) -> list[Document]:
    # Sync uploads a file under a temporary name that starts with MARK_PREFIX. While RAGFlow parses the new copy, the
    # old copy is named ./path.
    replaced = {(each.dataset_id, normpath(each.name)) for each in documents if each.name.startswith("./")}
    return [
        document
        for document in documents
        if not document.name.startswith(MARK_PREFIX)
        and (document.state == "done" or (document.dataset_id, document.name) not in replaced)
    ]


def _sort_and_split(documents: list[Document], datasets: Sequence[Dataset]) -> Listed:
    names = {dataset.id: (dataset.name, dataset.id) for dataset in datasets}
    documents = sorted(documents, key=lambda document: (names.get(document.dataset_id, ()), document.path, document.id))
    return Listed([each for each in documents if each.enabled], [each for each in documents if not each.enabled])
