"""Where a text comes from. Every tool and format takes a source's fields from here."""

from collections.abc import Iterable

from connector import limits
from connector.models import Chunk, Dataset, Document, Json
from connector.output import links
from connector.output.budget import non_empty
from connector.settings import Settings
from connector.text import clip

_URL_BYTES_PER_NAME_BYTE = 2  # An address cannot be shortened, so one that would crowd out the text is left out.


class Sources:
    def __init__(
        self, settings: Settings, datasets: Iterable[Dataset] = (), name_bytes: int = limits.LARGEST_BUDGET
    ) -> None:
        self._settings = settings
        self._dataset_names = {dataset.id: dataset.name for dataset in datasets}
        self._name_bytes = name_bytes

    def of_chunk(self, chunk: Chunk, pages: str = "") -> Json:
        """`pages` is the range that the chunk covers with its neighbors."""
        document = self.of_document(chunk.document)
        return {"document_keyword": document.pop("document_keyword"), **self.location(chunk, pages), **document}

    def of_document(self, document: Document) -> Json:
        fields = {"document_keyword": clip(document.name, self._name_bytes), "document_id": document.id}
        if self._dataset_names:
            fields["dataset_name"] = clip(self._dataset_names.get(document.dataset_id, ""), self._name_bytes)
        return fields | {"dataset_id": document.dataset_id} | non_empty(url=self._url(document))

    def location(self, chunk: Chunk, pages: str = "") -> Json:
        """Where in its document the chunk lies, and whether it has a picture."""
        if not pages and chunk.page and chunk.last_page and chunk.last_page > chunk.page:
            pages = f"{chunk.page}-{chunk.last_page}"
        return non_empty(page=chunk.page, pages=pages, has_picture=bool(chunk.image_id))

    def _url(self, document: Document) -> str:
        url = links.own_url(document) or links.ragflow_url(document, self._settings.web_url)
        return url if len(url) <= self._name_bytes * _URL_BYTES_PER_NAME_BYTE else ""


def location_in_words(source: Json) -> list[str]:
    """The fields of `Sources.location`, and any `url`, for a format that is prose."""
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
