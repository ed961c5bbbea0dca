"""Selecting the datasets and documents that a search covers."""

from collections.abc import Sequence
from dataclasses import dataclass

from connector.call import Call
from connector.models import Dataset, Document
from connector.scope import resolve
from connector.scope.filters import Filter, KnownValues
from connector.tasks import outcome, together, yielding

_REFRESH_ADVICE = "If metadata was edited in the last minutes, pass force_refresh."


@dataclass(frozen=True)
class Selection:
    datasets: list[Dataset]
    documents: list[Document] | None  # None selects every document of the datasets.
    skipped: list[Dataset]  # Datasets that are not searched because they have no parsed text.
    filter_note: str  # If the metadata filter matched no document, the explanation for the user.


async def select(
    call: Call, dataset_ids: Sequence[str], document_ids: Sequence[str], condition: Filter | None
) -> Selection:
    """Resolve the names and ids, skip datasets without text, and apply the metadata filter."""
    datasets = await resolve.datasets(call, dataset_ids, current=bool(condition))
    if await call.ragflow.lists.check_datasets_if_due(datasets):
        datasets = await resolve.datasets(call, dataset_ids, current=True)
    documents, note = None, ""
    if document_ids:
        documents = await resolve.documents(call, datasets, document_ids, with_metadata=bool(condition))
        datasets = _containing(datasets, documents)
    datasets, skipped = await with_and_without_text(call, datasets)
    if condition and datasets:
        candidates = documents or await resolve.all_documents(call, datasets)
        documents = await matching(call, condition, candidates)
        datasets = _containing(datasets, documents)
        note = "" if documents else await explain_no_match(call, condition, candidates)
    return Selection(datasets, documents, skipped, note)


async def with_and_without_text(call: Call, datasets: Sequence[Dataset]) -> tuple[list[Dataset], list[Dataset]]:
    """Split the datasets by whether they have parsed text. If that cannot be checked, assume that they do."""
    empty = [dataset for dataset in datasets if dataset.empty]
    answers = await together(outcome(call.ragflow.holds_text(dataset)) for dataset in empty)
    without_text = [dataset for dataset, has_text in zip(empty, answers, strict=True) if has_text is False]
    ids_without_text = {dataset.id for dataset in without_text}
    return [dataset for dataset in datasets if dataset.id not in ids_without_text], without_text


async def matching(call: Call, condition: Filter, documents: Sequence[Document]) -> list[Document]:
    async with call.ragflow.in_time():
        return [document async for document in yielding(documents) if condition.matches(document)]


async def explain_no_match(call: Call, condition: Filter, documents: Sequence[Document]) -> str:
    """Return a note with the metadata keys and values that the documents do have."""
    known = KnownValues()
    async for document in yielding(documents):
        known.add(document)
    # A cached list does not show edited metadata until the list is reloaded.
    return known.explain_no_match(condition, advice=_REFRESH_ADVICE if call.ragflow.lists.used_old_entry else "")


def _containing(datasets: list[Dataset], documents: list[Document]) -> list[Dataset]:
    """Return the datasets that contain at least one of the documents."""
    ids = {document.dataset_id for document in documents}
    return [dataset for dataset in datasets if dataset.id in ids]
