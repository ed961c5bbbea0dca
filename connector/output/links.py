"""The address at which a person can open a document."""

import re
from pathlib import PurePosixPath
from urllib.parse import quote, urlencode

from connector.models import Document

# What RAGFlow's file viewer shows. For any other file it is blank, so the link leads to the document's chunks.
_VIEWABLE = {"pdf", "docx", "xlsx", "xls", "md", "txt", "html", "jpg", "jpeg", "png", "gif"}
_WEB_ADDRESS = re.compile(
    r"""
    ( https?:// (?: [\w.-]+ | \[[0-9a-f:]+\] ) (?::\d+)? )  # No user or password, which can disguise the host.
    ( [/?\#] [^\x00-\x1f]* )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_HARMLESS = "%/?#:@&=+,;$!"  # All else is escaped, so that no address can end a quote or a Markdown link.


def own_url(document: Document) -> str:
    """The document's `url` metadata, if that is a web address."""
    value = document.metadata.get("url")
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    found = _WEB_ADDRESS.fullmatch(value.strip()) if isinstance(value, str) else None
    return found[1] + quote(found[2] or "", safe=_HARMLESS, errors="replace") if found else ""


def ragflow_url(document: Document, web_url: str) -> str:
    if not (web_url and document.id):  # The knowledge graph's chunk has no document.
        return ""
    extension = PurePosixPath(document.name).suffix.lower().removeprefix(".")
    if extension in _VIEWABLE:
        return f"{web_url}/document/{quote(document.id, safe='')}?ext={extension}&prefix=document"
    return f"{web_url}/chunk/parsed/chunks?{urlencode({'id': document.dataset_id, 'doc_id': document.id})}"
