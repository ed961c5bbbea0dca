"""The fields that say where a text comes from: its document, dataset, page and URL. All tools and formats use them."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import quote, urlencode

from connector import limits
from connector.call import Call
from connector.errors import ConnectorError
from connector.models import Chunk, Dataset, Document, Json
from connector.output.budget import non_empty
from connector.settings import Settings
from connector.tasks import together, within
from connector.text import clip

# The file types that RAGFlow's viewer can display. For other types it shows a blank page.
_VIEWABLE = {"pdf", "docx", "xlsx", "xls", "md", "txt", "html", "jpg", "jpeg", "png", "gif"}
_WEB_URL = re.compile(
    r"""
    ( https?:// (?: [\w.-]+ | \[[0-9a-f:]+\] ) (?::\d+)? )  # No user name or password, which can disguise the host.
    ( [/?\#] [^\x00-\x1f]* )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SAFE_IN_URL = "%/?#:@&=+,;$!"  # Other punctuation is escaped, so that a URL cannot close a quote or a Markdown link.
_URL_LIMIT_FACTOR = 2  # A URL cannot be shortened, so it is omitted if it exceeds the limit for names by this factor.


class Sources:
    """Builds the source fields for one result. Names are cut to `name_bytes`."""

    def __init__(
        self, settings: Settings, datasets: Iterable[Dataset] = (), name_bytes: int = limits.LARGEST_BUDGET
    ) -> None:
        self._settings = settings
        self._dataset_names = {dataset.id: dataset.name for dataset in datasets}
        self._name_bytes = name_bytes

    def of_chunk(self, chunk: Chunk, pages: str = "") -> Json:
        """Return the chunk's document and location fields. `pages` is the page range of the chunk and its neighbors."""
        document = self.of_document(chunk.document)
        return {"document_keyword": document.pop("document_keyword"), **self.location(chunk, pages), **document}

    def of_document(self, document: Document) -> Json:
        """Return the document's name, ids and URL. The dataset's name is included only if `datasets` were given."""
        # document_keyword is RAGFlow's name for the file name.
        fields = {"document_keyword": clip(document.name, self._name_bytes), "document_id": document.id}
        if self._dataset_names:
            fields["dataset_name"] = clip(self._dataset_names.get(document.dataset_id, ""), self._name_bytes)
        return fields | {"dataset_id": document.dataset_id} | non_empty(url=self._url(document))

    def location(self, chunk: Chunk, pages: str = "") -> Json:
        """Return the chunk's page or page range, and whether it has a picture."""
        if not pages and chunk.page and chunk.last_page and chunk.last_page > chunk.page:
            pages = f"{chunk.page}-{chunk.last_page}"
        return non_empty(page=chunk.page, pages=pages, has_picture=bool(chunk.image_id))

    def _url(self, document: Document) -> str:
        url = own_url(document) or _ragflow_url(document, self._settings.web_url)
        return url if len(url) <= self._name_bytes * _URL_LIMIT_FACTOR else ""


def own_url(document: Document) -> str:
    """Return the document's `url` metadata with unsafe characters escaped, or "" if it is not an HTTP(S) URL."""
    value = document.metadata.get("url")
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    match = _WEB_URL.fullmatch(value.strip()) if isinstance(value, str) else None
    if not match:
        return ""
    origin, path = match.groups("")
    return origin + quote(path, safe=_SAFE_IN_URL, errors="replace")


def _ragflow_url(document: Document, web_url: str) -> str:
    """Link to RAGFlow's file viewer, or to the list of chunks if the viewer cannot display the file."""
    if not (web_url and document.id):  # A chunk from the knowledge graph has no document.
        return ""
    extension = PurePosixPath(document.name).suffix.lower().removeprefix(".")
    if extension in _VIEWABLE:
        return f"{web_url}/document/{quote(document.id, safe='')}?ext={extension}&prefix=document"
    return f"{web_url}/chunk/parsed/chunks?{urlencode({'id': document.dataset_id, 'doc_id': document.id})}"


def location_in_words(source: Json) -> list[str]:
    """Describe the location fields and the URL of a source, for the formats that are plain text."""
    words = []
    if "page" in source:
        words.append(f"page {source['page']}")
    if "pages" in source:
        words.append(f"text from pages {source['pages']}")
    if "has_picture" in source:
        words.append("has a picture")
    if "url" in source:
        words.append(f"<{source['url']}>")
    return words


async def look_up_documents(
    call: Call, chunks: Iterable[Chunk], timeout: float
) -> tuple[list[tuple[Document, Json]], ConnectorError | None]:
    """Fetch the chunks' documents concurrently. Return those found, each with its details, and the first error."""
    ids = {(chunk.dataset_id, chunk.document_id) for chunk in chunks if chunk.dataset_id and chunk.document_id}
    outcomes = await together(within(timeout, call.ragflow.document(*pair)) for pair in ids)
    found = [pair for outcome in outcomes if isinstance(outcome, list) for pair in outcome]
    return found, next((outcome for outcome in outcomes if isinstance(outcome, ConnectorError)), None)
