"""The URL paths of RAGFlow's objects. Ids are escaped, because they can come from a tool's arguments."""

from urllib.parse import quote

from connector.models import Document
from connector.ragflow.caller import DATASETS


def segment(identifier: str) -> str:
    """Escape an id for use as one segment of a path."""
    return quote(identifier, safe="", errors="replace")


def documents(dataset_id: str) -> str:
    return f"{DATASETS}/{segment(dataset_id)}/documents"


def chunks(document: Document) -> str:
    return f"{documents(document.dataset_id)}/{segment(document.id)}/chunks"
