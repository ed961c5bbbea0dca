"""Read a document's chunks in order, and find the neighbors of a chunk.

The package docstring explains parent chunks and how each RAGFlow version sorts its list.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

from connector.errors import ConnectorError, Refused
from connector.models import Chunk, ChunkPage, Document
from connector.ragflow.client import Ragflow
from connector.ragflow.paging import ROWS_PER_PAGE
from connector.ragflow.reading_order import families
from connector.ragflow.reading_order.chunk_list import ChunkList
from connector.ragflow.reading_order.families import ArrangedChunk
from connector.tasks import yielding

UNKNOWN_ORDER = "Chunk order is unknown, so neighbors are left out."
_UNCERTAIN_ORDER = "Chunks share a position, so the order of neighbors is uncertain."
_DISABLED_SKIPPED = "A disabled chunk among the neighbors is left out."

_MAX_ROWS_PER_SIDE = 4 * ROWS_PER_PAGE  # Limits the search for neighbors, and for rows with the same position.
_SHORT_LIST_PAGES = 5  # Up to this many pages are fetched just to check whether an enabled chunk is a parent.


@dataclass(frozen=True)
class Surroundings:
    """The neighbors of a chunk. Both lists are in reading order."""

    before: list[Chunk]
    after: list[Chunk]
    caveat: str  # A note for the user if the order is uncertain or a chunk was skipped. Otherwise empty.


class ChunkOrder:
    """The reading order of one document. Pages of the chunk list are fetched and arranged on demand."""

    def __init__(self, ragflow: Ragflow, document: Document) -> None:
        self._list = ChunkList(ragflow, document)
        # RAGFlow's rows by index, after sorting the chunks that share a position.
        self._arranged: dict[int, ArrangedChunk] = {}
        self._indexes: dict[str, int] = {}  # The index in `_arranged` of each chunk id.
        # Parents that share a position with another parent, and other chunks that share one with a non-parent.
        self._ambiguous_ids: set[str] = set()
        self._text_index = families.ChunkTextIndex()
        self._indexed_pages: set[int] = set()
        self._parent_order: list[Chunk] = []  # Caches `_parents_in_place_of_children`.
        self._lock = asyncio.Lock()

    @property
    def total(self) -> int:
        """Return the number of rows in RAGFlow's list, or 0 before the first page is fetched."""
        return self._list.total

    async def page(self, number: int) -> ChunkPage:
        """Return a page of the list in RAGFlow's own order."""
        return await self._list.page(number)

    async def chunks(self, start: int = 1) -> AsyncIterator[tuple[int, Chunk]]:
        """Yield the enabled text once and in order. Each chunk comes with the `start` that resumes at that chunk."""
        await self._list.page((start - 1) // ROWS_PER_PAGE + 1)
        async for index in yielding(range(start - 1, self.total)):
            if not (await self._list.page(index // ROWS_PER_PAGE + 1)).chunks:
                return
            entry = await self._arranged_at(index)
            if entry and entry.is_shown and not await self._unlinked_children(entry):
                yield index + 1, entry.chunk

    async def around(self, chunk: Chunk, distance: int) -> Surroundings | None:
        """Return up to `distance` chunks on each side of the chunk, or None if its order is unknown."""
        async with self._lock:
            own = await self._find(chunk)
            if own is None or own.chunk.position is None:
                return None
            if self._list.in_order and await self._unlinked_children(own):
                return await self._around_unlinked_parent(chunk, distance)

            def is_neighbor(entry: ArrangedChunk) -> bool:
                if own.is_parent:
                    has_other_position = entry.chunk.position != own.chunk.position
                    return entry.is_shown and (entry.is_parent or has_other_position)
                if own.is_shown:
                    return entry.is_shown
                return entry.chunk.enabled and not entry.is_parent  # A child's neighbors are children.

            index = self._indexes[chunk.id]
            before, skipped_before = await self._neighbors_on_side(index, -1, distance, is_neighbor)
            after, skipped_after = await self._neighbors_on_side(index, 1, distance, is_neighbor)
        if any(item.id in self._ambiguous_ids for item in (*before, chunk, *after)):
            return Surroundings(before[::-1], after, _UNCERTAIN_ORDER)
        return Surroundings(before[::-1], after, _DISABLED_SKIPPED if skipped_before or skipped_after else "")

    async def with_position(self, chunk: Chunk) -> Chunk:
        """Return the chunk with its position filled in, where 1.x gives the order only through the list."""
        if chunk.position is None and not self._list.pages:
            with suppress(ConnectorError):
                await self._list.page(1)
        if self._list.uses_row_indexes:
            return chunk._replace(position=self._list.indexes.get(chunk.id, 0))
        return chunk

    async def is_parent(self, chunk: Chunk) -> bool:
        """Return whether the chunk is a parent. Searches return parents, although RAGFlow lists them as disabled."""
        async with self._lock:
            entry = await self._find(chunk) or families.standalone(chunk)
            return entry.is_parent or bool(await self._unlinked_children(entry))

    async def _find(self, chunk: Chunk) -> ArrangedChunk | None:
        index = await self._list.index(chunk)
        if index is None or await self._arranged_at(index) is None:
            return None
        return self._arranged[self._indexes[chunk.id]] if chunk.id in self._indexes else None

    async def _neighbors_on_side(
        self, index: int, step: int, distance: int, is_neighbor: Callable[[ArrangedChunk], bool]
    ) -> tuple[list[Chunk], bool]:
        """Return the nearest neighbors in the direction `step`, and whether a disabled chunk was skipped on the way."""
        found: list[Chunk] = []
        skipped = passed_disabled = False
        async for other_index in yielding(range(index + step, index + step * _MAX_ROWS_PER_SIDE, step)):
            if len(found) == distance or (entry := await self._arranged_at(other_index)) is None:
                break
            if entry.chunk.position is not None and is_neighbor(entry) and not await self._unlinked_children(entry):
                found.append(entry.chunk)
                skipped = passed_disabled
            elif not entry.chunk.enabled and not entry.is_parent:
                passed_disabled = True
        return found, skipped

    async def _arranged_at(self, index: int) -> ArrangedChunk | None:
        """Return the chunk at `index`, after sorting all the rows that share its position."""
        if index not in self._arranged and (chunk := await self._list.row(index)):
            before = await self._rows_at_same_position(chunk, index, -1)
            after = await self._rows_at_same_position(chunk, index, 1)
            arranged = await families.arrange([*before[::-1], chunk, *after], self._children_in_document)
            for new_index, entry in enumerate(arranged, index - len(before)):
                self._arranged[new_index] = entry
                self._indexes[entry.chunk.id] = new_index
            parents = [entry.chunk.id for entry in arranged if entry.is_parent]
            others = [entry.chunk.id for entry in arranged if entry.chunk.enabled and not entry.is_parent]
            for kind in (parents, others):
                if len(kind) > 1 and not self._list.in_order:
                    self._ambiguous_ids.update(kind)
        return self._arranged.get(index)

    async def _rows_at_same_position(self, chunk: Chunk, index: int, step: int) -> list[Chunk]:
        """Return the adjacent rows in the direction `step` that have the chunk's position, nearest first."""
        found: list[Chunk] = []
        if chunk.position is None or self._list.uses_row_indexes:
            return found
        # If RAGFlow refuses a further page, the error is raised later, when a caller needs a row of that page.
        with suppress(Refused):
            for other_index in range(index + step, index + step * _MAX_ROWS_PER_SIDE, step):
                other = None if other_index in self._arranged else await self._list.row(other_index)
                if other is None or other.position != chunk.position:
                    break
                found.append(other)
        return found

    async def _unlinked_children(self, entry: ArrangedChunk) -> list[Chunk]:
        """Find a parent's children by text when positions do not link them to the parent, as on 1.x.

        The list is empty if the chunk is not a parent, or if `families.arrange` has already recognized it as a parent.
        """
        chunk, chunk_list = entry.chunk, self._list
        is_sorted_by_position = chunk.position is not None and not chunk_list.in_order
        if entry.is_parent or (is_sorted_by_position and chunk.enabled and chunk.id not in self._ambiguous_ids):
            return []
        index = chunk_list.indexes.get(chunk.id, chunk_list.total)
        # In a list that is in reading order, the children come before their parent.
        last_page = index // ROWS_PER_PAGE + 1 if chunk_list.in_order else chunk_list.last_page
        # The document's chunk count excludes parents, so a row past that count is probably a parent.
        count = chunk_list.document_chunk_count
        is_past_count = count is not None and count < chunk_list.total and index >= count
        if not is_sorted_by_position and (not chunk.enabled or is_past_count or last_page <= _SHORT_LIST_PAGES):
            await chunk_list.scan(min(last_page, chunk_list.last_page))
        children = await self._children_in_fetched_pages(chunk)
        if children and chunk_list.in_order and chunk.enabled:
            # An ordinary chunk can repeat the text of others too. Parents are listed last, so the chunk is not a
            # parent if an ordinary chunk follows it.
            following = await chunk_list.row(index + 1)
            if following and following.enabled and not await self._children_in_fetched_pages(following):
                return []
        return children

    async def _children_in_document(self, chunk: Chunk) -> list[Chunk]:
        """Find the chunk's children, fetching the rest of the list if the fetched pages do not have them."""
        if children := await self._children_in_fetched_pages(chunk):
            return children
        with suppress(Refused):
            await self._list.scan(self._list.last_page)
        return await self._children_in_fetched_pages(chunk)

    async def _children_in_fetched_pages(self, chunk: Chunk) -> list[Chunk]:
        for number in sorted(self._list.pages.keys() - self._indexed_pages):
            self._indexed_pages.add(number)
            async for other in yielding(self._list.pages[number].chunks):
                self._text_index.add(other)
        return self._text_index.children(chunk)

    async def _around_unlinked_parent(self, chunk: Chunk, distance: int) -> Surroundings | None:
        """Return the neighbors of a parent that RAGFlow lists apart from its children."""
        if not self._parent_order:
            self._parent_order = await self._parents_in_place_of_children()
        ids = [item.id for item in self._parent_order]
        if chunk.id not in ids:
            return None
        index = ids.index(chunk.id)
        before, after = self._parent_order[:index], self._parent_order[index + 1 :]
        return Surroundings(before[max(index - distance, 0) :], after[:distance], "")

    async def _parents_in_place_of_children(self) -> list[Chunk]:
        """Return the document in order, with each parent replacing its children. RAGFlow lists parents in any order."""
        await self._list.scan(self._list.last_page)
        rows = [chunk for page in self._list.pages.values() for chunk in page.chunks]
        children_by_id = {
            row.id: await self._unlinked_children(families.standalone(row)) async for row in yielding(rows)
        }
        times_used = Counter(child.id for children in children_by_id.values() for child in children)

        def sort_key(row: Chunk) -> int:
            # A line that occurs in several parents is stored once, so its index is right for only one of them.
            # Sort a parent by the child that it shares with the fewest other parents.
            least_shared = min(children_by_id[row.id], key=lambda child: times_used[child.id], default=row)
            return self._list.indexes[least_shared.id]

        kept = [row for row in rows if children_by_id[row.id] or (row.enabled and row.id not in times_used)]
        return sorted(kept, key=sort_key)
