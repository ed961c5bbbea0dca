"""The paths of RAGFlow's objects. An id is escaped, because it may come from a caller."""

from urllib.parse import quote

from connector.models import Document
from connector.ragflow.caller import DATASETS


def segment(identifier: str) -> str:
    return quote(identifier, safe="", errors="replace")


def documents(dataset_id: str) -> str:
    return f"{DATASETS}/{segment(dataset_id)}/documents"


def chunks(document: Document) -> str:
    return f"{documents(document.dataset_id)}/{segment(document.id)}/chunks"
