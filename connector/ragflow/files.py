"""Documents as the files that were uploaded."""

from functools import partial

from connector.errors import ConnectorError, FailedReply, Missing
from connector.models import Dataset, Document
from connector.ragflow import endpoints, envelope, parse
from connector.ragflow.client import Ragflow
from connector.ragflow.session import Request

_NOT_OWNER = "You do not own the dataset"


async def count_named(ragflow: Ragflow, dataset: Dataset, name_part: str) -> int:
    """Kept until the dataset's own row changes, so that a dataset without such files costs no request."""

    async def fetch() -> int:
        return (await ragflow.document_page(dataset.id, name_part, 1, 1))[1]

    if dataset.document_count == 0:
        return 0
    return await ragflow.cached(ragflow.connector.lookups, ("count", dataset.id, dataset.version, name_part), fetch)


async def named(ragflow: Ragflow, dataset: Dataset, name_part: str) -> list[Document]:
    """Never cached: a document can be renamed or disabled with no trace in its dataset's row."""
    read = partial(parse.document, dataset_id=dataset.id)
    return await ragflow.all_rows(endpoints.documents(dataset.id), "docs", read, keywords=name_part)


async def download(ragflow: Ragflow, document: Document, limit: int) -> bytes:
    """Raises `TooLarge` past `limit` bytes."""
    if document.size == 0:  # RAGFlow answers the download of an empty file with an error.
        return b""
    path = f"{endpoints.documents(document.dataset_id)}/{endpoints.segment(document.id)}"
    response = await ragflow.send(Request.get(path, limit=limit))
    # A failure is HTTP 200 too, as JSON, and so is a gateway's login page. Neither comes as an attachment.
    is_message = response.headers.get("Content-Type", "").startswith(("application/json", "text/html"))
    if response.status == 200 and ("Content-Disposition" in response.headers or not is_message):
        return bytes(response.body)
    try:
        ragflow.unwrap(response)
    except ConnectorError as error:
        if _NOT_OWNER in error.reply.message:
            owner_only = Missing("Up to 0.25.3, RAGFlow serves files only to the dataset's owner. Use that key.")
            raise owner_only.from_reply(error.reply) from None
        raise
    raise envelope.unexpected().from_reply(FailedReply(response.status))
