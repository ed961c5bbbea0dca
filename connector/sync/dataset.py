"""Finds or creates the dataset to sync to, subject to the allow-list RAGFLOW_DATASETS."""

from connector.errors import ConnectorError, KeyRejected, Missing, Refused, Unavailable
from connector.models import Dataset
from connector.ragflow import Ragflow, writes
from connector.scope import names
from connector.text import fold, quote


class NotAllowed(Refused):
    """RAGFLOW_DATASETS does not allow the dataset."""


async def find(ragflow: Ragflow, reference: str) -> Dataset | None:
    """Find a dataset by name or id. Return None if the dataset does not exist and may be created."""
    visible = await ragflow.uncached_datasets()
    found = names.matching(reference, visible)
    if allow_list := ragflow.connector.settings.datasets:
        allowed = {dataset.id for entry in allow_list for dataset in names.matching(entry, visible)}
        may_create = not found and fold(reference) in map(fold, allow_list)
        found = [dataset for dataset in found if dataset.id in allowed]
        if not found and not may_create:
            raise NotAllowed(
                f"RAGFLOW_DATASETS does not allow {quote(reference)}. Add it there, or name another dataset."
            )
    if not found and names.as_id(reference):
        raise Missing(f"No dataset has the id {reference}. To create a dataset, give a name instead of an id.")
    return names.exactly_one("dataset", found) if found else None


async def create(ragflow: Ragflow, name: str, may_retry: bool = True) -> Dataset:
    """Create the dataset, or return the dataset of that name if it has been created in the meantime."""
    try:
        created = await writes.create_dataset(ragflow, name)
    except KeyRejected:
        raise
    except ConnectorError as error:
        # The reply may have been lost, or another run may have created the dataset first.
        if found := await find(ragflow, name):
            return found
        if may_retry and isinstance(error, Unavailable):
            return await create(ragflow, name, may_retry=False)
        if not error.reply.message:
            raise
        raise Refused(
            f"RAGFlow did not create {quote(name)}: {quote(error.reply.message, 300)}. Create the dataset in RAGFlow, "
            "or choose another name."
        ) from None
    if not created.embedding_model:  # Every parse in this dataset would fail.
        await writes.delete_dataset(ragflow, created)
        raise Refused(
            f"RAGFlow has no default embedding model, so {quote(name)} was not created. Set one under Model "
            "providers, or create the dataset in RAGFlow."
        )
    if fold(created.name) == fold(name):
        return created
    await writes.delete_dataset(ragflow, created)  # The name was taken, so RAGFlow appended a number.
    if found := await find(ragflow, name):
        return found
    raise Refused(
        f"RAGFlow treats {quote(name)} as a duplicate of a similar dataset name. Use that dataset's exact name, or "
        "choose another."
    )
