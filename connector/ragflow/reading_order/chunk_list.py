"""RAGFlow's paged list of a document's chunks, and finding a chunk in it. No chunk links to the next."""

import asyncio
import math
from collections.abc import Iterable

from connector.errors import ConnectorError
from connector.models import Chunk, ChunkPage, Document
from connector.ragflow import positions
from connector.ragflow.cache import deep_size
from connector.ragflow.client import Ragflow
from connector.ragflow.paging import ROWS_PER_PAGE
from connector.tasks import together

_PROBES = 12
_INTERPOLATED_PROBES = 3
_PAGES_AT_ONCE = 5
_SCANNED_PAGES = 100


class ChunkList:
    """Fetches each page once, however many hits lie on it. An index counts RAGFlow's rows from 0."""

    def __init__(self, ragflow: Ragflow, document: Document) -> None:
        self.document = document
        self.total = 0
        self.in_order = False  # RAGFlow sorted the rows in reading order, with the parents after all others.
        self.counted: int | None = None
        self.pages: dict[int, ChunkPage] = {}
        self.indexes: dict[str, int] = {}  # Of the chunks on those pages, by id.
        self._ragflow = ragflow
        # 1.x gives positions to PDFs and keeps older ones. In such a document, a chunk without any has no order.
        self._has_positions = positions.has_pages(document.name)
        self._failure: ConnectorError | None = None
        self._lock = asyncio.Lock()

    @property
    def last_page(self) -> int:
        return math.ceil(self.total / ROWS_PER_PAGE)

    @property
    def numbered(self) -> bool:
        """Whether the rows' own numbers stand for their positions."""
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
        """Fetch the pages up to `last_page`, or until the chunk with the id `until` shows."""
        end = min(last_page, _SCANNED_PAGES) + 1
        for first in range(1, end, _PAGES_AT_ONCE):
            if until in self.indexes:
                return
            await self._fetch(range(first, min(first + _PAGES_AT_ONCE, end)))

    async def index(self, chunk: Chunk) -> int | None:
        if chunk.position is None:
            await self.page(1)
        else:
            await self._bisect(chunk, chunk.position)
        if self.in_order:
            await self.scan(self.last_page, until=chunk.id)
        return self.indexes.get(chunk.id)

    async def _bisect(self, chunk: Chunk, position: float) -> None:
        """Fetch the chunk's page, by interpolating on positions and then by halving."""
        # Outside PDFs and slides the position counts chunks, so the first guess is nearly always right.
        number = 1 if chunk.page else max(1, math.ceil(int(position) / ROWS_PER_PAGE))
        low, high = 1, math.inf
        for probe in range(_PROBES):
            chunks = (await self.page(number)).chunks
            if chunk.id in self.indexes or self.numbered:
                return
            keys = [item.position for item in chunks if item.position is not None]
            if keys and keys[0] <= position <= keys[-1]:
                return await self._fetch_beside(chunk, number)
            # Chunks with no position are listed last by Elasticsearch and first by Infinity.
            lies_later = position > keys[-1] if keys else number <= self.last_page / 2
            if lies_later:
                low = number + 1
            else:
                high = number - 1
            high = min(high, self.last_page)
            if low > high:
                return
            if probe < _INTERPOLATED_PROBES and keys and keys[-1] > keys[0]:
                density = (len(keys) - 1) / (keys[-1] - keys[0])
                number = int(min(max(number + (position - keys[0]) * density // ROWS_PER_PAGE, low), high))
            else:
                number = int((low + high) // 2)

    async def _fetch_beside(self, chunk: Chunk, number: int) -> None:
        """Equal positions can run across the end of a page."""
        for other in (number + 1, number - 1):
            if 1 <= other <= self.last_page and chunk.id not in self.indexes:
                await self.page(other)

    async def _fetch(self, numbers: Iterable[int]) -> None:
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
        self._ragflow.hold((self.document.id, number), deep_size(page))
        self.total, self.counted = max(self.total, page.total), page.counted
        self.in_order |= page.in_order
        self._has_positions |= any(map(positions.has_counter, page.chunks))
        rows = list(enumerate(page.chunks, (number - 1) * ROWS_PER_PAGE))
        if self.numbered:
            page = page._replace(chunks=[chunk._replace(position=index) for index, chunk in rows])
        self.pages[number] = page
        self.indexes |= {chunk.id: index for index, chunk in rows}
