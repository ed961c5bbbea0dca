"""A document's chunks in reading order. RAGFlow has no link from a chunk to the next, only a paged list."""

import asyncio
import math
from collections.abc import Iterator
from dataclasses import dataclass

from connector.errors import ConnectorError
from connector.models import Chunk, ChunkPage, Document
from connector.ragflow import Ragflow

UNKNOWN_ORDER = "Chunk order is unknown, so neighbors are left out."
_UNCERTAIN_ORDER = "Chunks share a position, so the order of neighbors is uncertain."
_SKIPPED = "A disabled chunk among the neighbors is left out."

_PROBES = 12
_INTERPOLATED_PROBES = 3
_PAGES_EACH_WAY = 3


@dataclass(frozen=True)
class Surroundings:
    before: list[Chunk]
    after: list[Chunk]
    caveat: str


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
        """Up to `distance` chunks on each side, or None where the chunk's place is unknown."""
        if chunk.position is None or (number := await self._locate(chunk, chunk.position)) is None:
            return None
        chunks = (await self.page(number)).chunks
        index = [item.id for item in chunks].index(chunk.id)
        # A parent's neighbours are parents: the enabled chunks beside it are their children.
        wanted = self._repeats_children if self._repeats_children(chunks[index]) else lambda item: item.enabled
        skipped = False

        async def side(listed: list[Chunk], step: int) -> list[Chunk]:
            nonlocal skipped
            found: list[Chunk] = []
            passed_disabled = False
            for next_page in range(number + step, number + step * (_PAGES_EACH_WAY + 2), step):
                for item in listed:
                    if item.position is not None and wanted(item):
                        skipped |= passed_disabled
                        found.append(item)
                        if len(found) == distance:
                            return found
                    elif not passed_disabled:
                        passed_disabled = not item.enabled and not self._repeats_children(item)
                if not 1 <= next_page <= self._last_page:
                    break
                listed = (await self.page(next_page)).chunks[::step]
            return found

        before, after = (await side(chunks[:index][::-1], -1))[::-1], await side(chunks[index + 1 :], 1)
        shown = {item.position for item in (*before, chunk, *after)}
        tied = sum(item.position in shown and wanted(item) for item in self._known()) > len(shown)
        return Surroundings(before, after, _UNCERTAIN_ORDER if tied else _SKIPPED * skipped)

    async def is_parent(self, chunk: Chunk) -> bool:
        """Searches return parent chunks, which RAGFlow lists as disabled."""
        # Its children lie beside it, or anywhere if it has no place.
        own = None if chunk.position is None else await self._locate(chunk, chunk.position)
        number = max(own - 2, 0) if own else 0
        while not self._repeats_children(chunk):
            if number and number >= min(self._last_page, own + 1 if own else math.inf):
                return False
            await self.page(number := number + 1)
        return True

    def _repeats_children(self, chunk: Chunk) -> bool:
        if chunk.enabled:
            return False
        texts = {item.content.strip() for item in self._known() if item.enabled}
        return sum(len(text) for text in texts if text in chunk.content) > len(chunk.content) / 2

    def _known(self) -> Iterator[Chunk]:
        return (item for page in self._pages.values() for item in page.chunks)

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
