"""Fetch RAGFlow's paged list of a document's chunks, and find a chunk in the list."""

import asyncio
import itertools
import math
from collections.abc import Iterable

from connector.errors import ConnectorError
from connector.models import Chunk, ChunkPage, Document
from connector.ragflow import parse
from connector.ragflow.cache import deep_size
from connector.ragflow.client import Ragflow
from connector.ragflow.paging import ROWS_PER_PAGE
from connector.tasks import together

_INTERPOLATION_STEPS = 3  # After this many estimates of a chunk's page, the search falls back to bisection.
_CONCURRENT_PAGES = 5
_MAX_SCANNED_PAGES = 100  # RAGFlow's search engine lists at most 10,000 chunks of a document.


class ChunkList:
    """The pages of one document's chunk list, each fetched at most once. Rows count from 0, and pages from 1."""

    def __init__(self, ragflow: Ragflow, document: Document) -> None:
        self.document = document
        self.total = 0
        self.in_order = False  # True if RAGFlow lists the rows in reading order, with the parents last.
        self.document_chunk_count: int | None = None  # Unlike `total`, this count excludes parents.
        self.pages: dict[int, ChunkPage] = {}
        self.indexes: dict[str, int] = {}  # The row index of each fetched chunk, by chunk id.
        self._ragflow = ragflow
        # 1.x records positions for PDFs, and keeps the positions that an older version recorded. In a document that
        # has positions, the order of a chunk without a position is unknown.
        self._has_positions = parse.has_pages(document.name)
        self._failure: ConnectorError | None = None
        self._lock = asyncio.Lock()

    @property
    def last_page(self) -> int:
        return math.ceil(self.total / ROWS_PER_PAGE)

    @property
    def uses_row_indexes(self) -> bool:
        """Return whether row indexes replace the positions, because the list is in order and has no positions."""
        return self.in_order and not self._has_positions

    async def page(self, number: int) -> ChunkPage:
        await self._fetch([number])
        return self.pages[number]

    async def row(self, index: int) -> Chunk | None:
        if not 0 <= index < self.total:
            return None
        chunks = (await self.page(index // ROWS_PER_PAGE + 1)).chunks
        return chunks[index % ROWS_PER_PAGE] if index % ROWS_PER_PAGE < len(chunks) else None

    async def scan(self, last_page: int, until: str | None = None) -> None:
        """Fetch the pages up to `last_page`. Stop early once the chunk with the id `until` is found."""
        end = min(last_page, _MAX_SCANNED_PAGES) + 1
        for first in range(1, end, _CONCURRENT_PAGES):
            if until in self.indexes:
                return
            await self._fetch(range(first, min(first + _CONCURRENT_PAGES, end)))

    async def index(self, chunk: Chunk) -> int | None:
        """Return the chunk's row index, or None if it is not found. Fetches as few pages as possible."""
        if chunk.position is None:
            await self.page(1)
        else:
            await self._search_by_position(chunk, chunk.position)
        if self.in_order:
            await self.scan(self.last_page, until=chunk.id)
        return self.indexes.get(chunk.id)

    async def _search_by_position(self, chunk: Chunk, position: float) -> None:
        """Fetch the page that contains the chunk, using interpolation search and then binary search."""
        # Outside PDFs and slides the position is a chunk counter, so the first estimate is nearly always right.
        number = 1 if chunk.page else max(1, math.ceil(int(position) / ROWS_PER_PAGE))
        low, high = 1, math.inf
        for step in itertools.count():
            chunks = (await self.page(number)).chunks
            if chunk.id in self.indexes or self.uses_row_indexes:
                return
            positions = [item.position for item in chunks if item.position is not None]
            if positions and positions[0] <= position <= positions[-1]:
                return await self._fetch_adjacent_pages(chunk, number)
            # Chunks with no position are listed last by Elasticsearch and first by Infinity.
            is_on_later_page = position > positions[-1] if positions else number <= self.last_page / 2
            if is_on_later_page:
                low = number + 1
            else:
                high = number - 1
            high = min(high, self.last_page)
            if low > high:
                return
            if step < _INTERPOLATION_STEPS and positions and positions[-1] > positions[0]:
                density = (len(positions) - 1) / (positions[-1] - positions[0])
                number = int(min(max(number + (position - positions[0]) * density // ROWS_PER_PAGE, low), high))
            else:
                number = int((low + high) // 2)

    async def _fetch_adjacent_pages(self, chunk: Chunk, number: int) -> None:
        """Look for the chunk on the pages next to `number`, since equal positions can span a page boundary."""
        for other in (number + 1, number - 1):
            if 1 <= other <= self.last_page and chunk.id not in self.indexes:
                await self.page(other)

    async def _fetch(self, numbers: Iterable[int]) -> None:
        """Fetch the pages that are missing. After a failure, raise the same error and send no more requests."""
        if not (missing := [number for number in numbers if number not in self.pages]):
            return
        async with self._lock:
            missing = [number for number in missing if number not in self.pages]
            if missing and self._failure:
                raise self._failure
            try:
                pages = await together(self._ragflow.chunk_page(self.document, number) for number in missing)
                for number, page in zip(missing, pages, strict=True):
                    self._add(number, page)
            except ConnectorError as error:
                self._failure = error
                raise

    def _add(self, number: int, page: ChunkPage) -> None:
        self._ragflow.lists.count_memory((self.document.id, number), deep_size(page))
        self.total, self.document_chunk_count = max(self.total, page.total), page.counted
        self.in_order |= page.in_order
        self._has_positions |= any(map(parse.has_counter_position, page.chunks))
        rows = list(enumerate(page.chunks, (number - 1) * ROWS_PER_PAGE))
        if self.uses_row_indexes:
            page = page._replace(chunks=[chunk._replace(position=index) for index, chunk in rows])
        self.pages[number] = page
        self.indexes |= {chunk.id: index for index, chunk in rows}
