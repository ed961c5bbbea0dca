"""Finding or creating the dataset of a sync, within the allow-list."""

from connector.errors import ConnectorError, KeyRejected, Missing, Refused, Unavailable
from connector.models import Dataset
from connector.ragflow import Ragflow, writes
from connector.scope import names
from connector.text import fold, quote


class NotAllowed(Refused):
    """The dataset lies outside RAGFLOW_DATASETS."""


async def find(ragflow: Ragflow, reference: str) -> Dataset | None:
    """None if the dataset is missing and may be created."""
    ragflow.connector.forget()
    visible = await ragflow.datasets()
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
        raise Missing(f"No dataset has the id {reference}. Give a name, and a missing dataset is created.")
    return names.exactly_one("dataset", found) if found else None


async def create(ragflow: Ragflow, name: str, may_repeat: bool = True) -> Dataset:
    try:
        created = await writes.create_dataset(ragflow, name)
    except KeyRejected:
        raise
    except ConnectorError as error:
        # The reply may have been lost, or another run may have been quicker.
        if found := await find(ragflow, name):
            return found
        if may_repeat and isinstance(error, Unavailable):
            return await create(ragflow, name, may_repeat=False)
        if not error.reply.message:
            raise
        said = quote(error.reply.message, 300)
        raise Refused(f"RAGFlow did not create {quote(name)}: {said}. Create it there, or name another.") from None
    if not created.embedding_model:  # RAGFlow would fail every parse in it.
        await writes.delete_dataset(ragflow, created)
        raise Refused(
            f"RAGFlow has no default embedding model, so {quote(name)} was not created. Set one under Model "
            "providers, or create the dataset there."
        )
    if fold(created.name) == fold(name):
        return created
    await writes.delete_dataset(ragflow, created)  # RAGFlow has numbered it, because the name was taken.
    if found := await find(ragflow, name):
        return found
    raise Refused(f"RAGFlow counts the name {quote(name)} as taken by a similar one. Name that dataset, or another.")
