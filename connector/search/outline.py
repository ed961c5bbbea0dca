"""A document's chunks in reading order. RAGFlow has no link from a chunk to the next, only a paged list."""

import asyncio
import math
from dataclasses import dataclass

from connector.errors import ConnectorError
from connector.models import Chunk, ChunkPage, Document
from connector.ragflow import Ragflow

UNKNOWN_ORDER = "Chunk order is unknown, so neighbors are left out."
UNCERTAIN_ORDER = "Chunks share a position, so the order of neighbors is uncertain."

_PROBES = 12
_INTERPOLATED_PROBES = 3
_PAGES_EACH_WAY = 3


@dataclass(frozen=True)
class Surroundings:
    before: list[Chunk]
    after: list[Chunk]
    is_parent: bool  # The chunk repeats the text of enabled chunks beside it.
    exact: bool  # False where chunks share a position, so that their order is only RAGFlow's.


class Outline:
    """Fetches each page of the list once, however many hits lie on it."""

    def __init__(self, ragflow: Ragflow, document: Document) -> None:
        self._ragflow = ragflow
        self._document = document
        self._pages: dict[int, ChunkPage] = {}
        self._failure: ConnectorError | None = None
        self._lock = asyncio.Lock()

    async def page(self, number: int) -> ChunkPage:
        async with self._lock:
            if number not in self._pages:
                if self._failure:
                    raise self._failure
                try:
                    self._pages[number] = await self._ragflow.chunk_page(self._document, number)
                except ConnectorError as error:
                    self._failure = error
                    raise
        return self._pages[number]

    async def around(self, chunk: Chunk, distance: int) -> Surroundings | None:
        """Up to `distance` enabled chunks on each side, or None where the chunk's place is unknown."""
        if chunk.position is None or (number := await self._locate(chunk, chunk.position)) is None:
            return None
        chunks = (await self.page(number)).chunks
        index = [item.id for item in chunks].index(chunk.id)

        def is_child(item: Chunk) -> bool:
            return not chunks[index].enabled and item.enabled and item.content.strip() in chunk.content

        async def side(listed: list[Chunk], step: int) -> list[Chunk]:
            found: list[Chunk] = []
            for next_page in range(number + step, number + step * (_PAGES_EACH_WAY + 2), step):
                found += [item for item in listed if item.enabled and item.position is not None and not is_child(item)]
                if len(found) >= distance or not 1 <= next_page <= self._last_page:
                    break
                listed = (await self.page(next_page)).chunks[::step]
            return found[:distance]

        before, after = (await side(chunks[:index][::-1], -1))[::-1], await side(chunks[index + 1 :], 1)
        positions = [item.position for item in (*before, chunk, *after)]
        is_parent = any(is_child(item) for page in self._pages.values() for item in page.chunks)
        return Surroundings(before, after, is_parent, exact=len(set(positions)) == len(positions))

    @property
    def _last_page(self) -> int:
        return math.ceil(max(page.total for page in self._pages.values()) / self._ragflow.page_size)

    async def _locate(self, chunk: Chunk, position: float) -> int | None:
        """The page of the list that holds the chunk, by interpolating on positions and then by bisection."""
        size = self._ragflow.page_size
        # Outside PDFs and slides the position counts chunks, so the first guess is nearly always right.
        number = 1 if chunk.page else max(1, math.ceil(int(position) / size))
        low, high = 1, math.inf
        for probe in range(_PROBES):
            chunks = (await self.page(number)).chunks
            if any(item.id == chunk.id for item in chunks):
                return number
            positions = [item.position for item in chunks if item.position is not None]
            if positions and positions[0] <= position <= positions[-1]:
                return await self._beside(chunk, number)
            # Chunks with no position are listed last by Elasticsearch and first by Infinity.
            if position > positions[-1] if positions else number <= self._last_page / 2:
                low = number + 1
            else:
                high = number - 1
            high = min(high, self._last_page)
            if low > high:
                break
            if probe < _INTERPOLATED_PROBES and positions and positions[-1] > positions[0]:
                density = (len(positions) - 1) / (positions[-1] - positions[0])
                number = int(min(max(number + (position - positions[0]) * density // size, low), high))
            else:
                number = int((low + high) // 2)
        return None

    async def _beside(self, chunk: Chunk, number: int) -> int | None:
        """Equal positions can run across the end of a page."""
        for other in (number + 1, number - 1):
            if 1 <= other <= self._last_page and any(item.id == chunk.id for item in (await self.page(other)).chunks):
                return other
        return None
