"""List the documents that a call may read."""

from collections.abc import Sequence
from typing import NamedTuple

from connector.errors import TimedOut
from connector.files.cache import cache_of
from connector.models import MARK_PREFIX, Dataset, Document
from connector.ragflow import Ragflow
from connector.scope.resolve import select_documents
from connector.tasks import in_thread
from connector.text import count


class Listed(NamedTuple):
    enabled: list[Document]  # Sorted by dataset name and path.
    disabled: list[Document]
    uploading: int  # The number of documents that a sync has uploaded but not yet named.

    def notes(self) -> list[str]:
        """Say which documents are left out."""
        counts = {"disabled document": len(self.disabled), "unfinished upload": self.uploading}
        return [f"Left out {count(number, noun)}." for noun, number in counts.items() if number]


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
    named = [document for document in listed if not document.name.startswith(MARK_PREFIX)]
    documents = await in_thread(_sorted_without_duplicates, named, datasets)
    if references:
        # Several syncs can have a file with the same path, but only one of those files has that path as its name.
        selected = {document.id for document in await select_documents(references, documents)}
        documents = [document for document in documents if document.id in selected or document.path in references]
    enabled, disabled = [each for each in documents if each.enabled], [each for each in documents if not each.enabled]
    return Listed(enabled, disabled, uploading=len(listed) - len(named))


def _sorted_without_duplicates(documents: list[Document], datasets: Sequence[Dataset]) -> list[Document]:
    """Leave out the new copy of a file while RAGFlow parses it. Until then, a sync keeps the old copy as ./name."""
    replaced = {(each.dataset_id, each.sync_name, each.name[2:]) for each in documents if each.name.startswith("./")}
    names = {dataset.id: (dataset.name, dataset.id) for dataset in datasets}
    return sorted(
        (
            each
            for each in documents
            if each.state == "done" or (each.dataset_id, each.sync_name, each.name) not in replaced
        ),
        key=lambda document: (names.get(document.dataset_id, ()), document.path, document.id),
    )
