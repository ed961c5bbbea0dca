"""A document's chunks in reading order, on every version and with every chunk method.

The Python server sorts by position. Children share their parent's, and chunks of one position come in any order.
1.x and ingestion pipelines sort in reading order, give no positions to text, and list the parents last.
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
from connector.ragflow.reading_order.families import Member
from connector.tasks import yielding

UNKNOWN_ORDER = "Chunk order is unknown, so neighbors are left out."
_UNCERTAIN_ORDER = "Chunks share a position, so the order of neighbors is uncertain."
_SKIPPED = "A disabled chunk among the neighbors is left out."

_REACH = 4 * ROWS_PER_PAGE  # The rows that are looked at on each side of a chunk.
_FEW_PAGES = 5


@dataclass(frozen=True)
class Surroundings:
    before: list[Chunk]
    after: list[Chunk]
    caveat: str


class ChunkOrder:
    def __init__(self, ragflow: Ragflow, document: Document) -> None:
        self._list = ChunkList(ragflow, document)
        self._members: dict[int, Member] = {}  # By index, once the chunks of each position are arranged.
        self._indexes: dict[str, int] = {}
        self._tied: set[str] = set()  # Chunks that share their position with others of their kind.
        self._texts = families.Texts()
        self._pages_in_texts: set[int] = set()
        self._with_parents: list[Chunk] = []
        self._lock = asyncio.Lock()

    @property
    def total(self) -> int:
        """The rows that RAGFlow lists, once any has been read."""
        return self._list.total

    async def page(self, number: int) -> ChunkPage:
        """A page as RAGFlow lists it."""
        return await self._list.page(number)

    async def chunks(self, start: int = 1) -> AsyncIterator[tuple[int, Chunk]]:
        """The enabled text, once and in order. Each chunk comes with the `start` that leads straight to it."""
        await self._list.page((start - 1) // ROWS_PER_PAGE + 1)
        async for index in yielding(range(start - 1, self.total)):
            if not (await self._list.page(index // ROWS_PER_PAGE + 1)).chunks:
                return
            if (member := await self._member(index)) and member.is_read and not await self._stray_children(member):
                yield index + 1, member.chunk

    async def around(self, chunk: Chunk, distance: int) -> Surroundings | None:
        """Up to `distance` chunks on each side, or None where the chunk's place is unknown."""
        async with self._lock:
            own = await self._find(chunk)
            if own is None or own.chunk.position is None:
                return None
            if self._list.in_order and await self._stray_children(own):
                return await self._among_stray_parents(chunk, distance)

            def wanted(member: Member) -> bool:
                if own.is_parent:
                    return member.is_read and (member.is_parent or member.chunk.position != own.chunk.position)
                if own.is_read:
                    return member.is_read
                return member.chunk.enabled and not member.is_parent  # A child's neighbors are children.

            index = self._indexes[chunk.id]
            before, skipped_before = await self._side(index, -1, distance, wanted)
            after, skipped_after = await self._side(index, 1, distance, wanted)
        if any(item.id in self._tied for item in (*before, chunk, *after)):
            return Surroundings(before[::-1], after, _UNCERTAIN_ORDER)
        return Surroundings(before[::-1], after, _SKIPPED if skipped_before or skipped_after else "")

    async def placed(self, chunk: Chunk) -> Chunk:
        """The chunk with a position, if it has an order. On 1.x only the list shows that."""
        if chunk.position is None and not self._list.pages:
            with suppress(ConnectorError):
                await self._list.page(1)
        return chunk._replace(position=self._list.indexes.get(chunk.id, 0)) if self._list.numbered else chunk

    async def is_parent(self, chunk: Chunk) -> bool:
        """Searches return parent chunks, which RAGFlow lists as disabled."""
        async with self._lock:
            member = await self._find(chunk) or families.alone(chunk)
            return member.is_parent or bool(await self._stray_children(member))

    async def _find(self, chunk: Chunk) -> Member | None:
        index = await self._list.index(chunk)
        if index is None or await self._member(index) is None:
            return None
        return self._members[self._indexes[chunk.id]] if chunk.id in self._indexes else None

    async def _side(
        self, index: int, step: int, distance: int, wanted: Callable[[Member], bool]
    ) -> tuple[list[Chunk], bool]:
        """The nearest wanted chunks in one direction, and whether a disabled one lies among them."""
        found: list[Chunk] = []
        skipped = passed_disabled = False
        async for place in yielding(range(index + step, index + step * _REACH, step)):
            if len(found) == distance or (member := await self._member(place)) is None:
                break
            if member.chunk.position is not None and wanted(member) and not await self._stray_children(member):
                found.append(member.chunk)
                skipped = passed_disabled
            elif not member.chunk.enabled and not member.is_parent:
                passed_disabled = True
        return found, skipped

    async def _member(self, index: int) -> Member | None:
        if index not in self._members and (chunk := await self._list.row(index)):
            before, after = await self._sharing(chunk, index, -1), await self._sharing(chunk, index, 1)
            members = await families.arrange([*before[::-1], chunk, *after], self._children_anywhere)
            for place, member in enumerate(members, index - len(before)):
                self._members[place], self._indexes[member.chunk.id] = member, place
            parents = [member.chunk.id for member in members if member.is_parent]
            others = [member.chunk.id for member in members if member.chunk.enabled and not member.is_parent]
            for kind in (parents, others):
                if len(kind) > 1 and not self._list.in_order:
                    self._tied.update(kind)
        return self._members.get(index)

    async def _sharing(self, chunk: Chunk, index: int, step: int) -> list[Chunk]:
        """The rows to one side that have the chunk's position."""
        found: list[Chunk] = []
        if chunk.position is None or self._list.numbered:
            return found
        with suppress(Refused):  # What needs that page gets its error.
            for place in range(index + step, index + step * _REACH, step):
                other = None if place in self._members else await self._list.row(place)
                if other is None or other.position != chunk.position:
                    break
                found.append(other)
        return found

    async def _stray_children(self, member: Member) -> list[Chunk]:
        """The children of a parent that its position does not tie to them. Empty for any other chunk."""
        chunk, listed = member.chunk, self._list
        is_placed = chunk.position is not None and not listed.in_order
        if member.is_parent or (is_placed and chunk.enabled and chunk.id not in self._tied):
            return []
        index = listed.indexes.get(chunk.id, listed.total)
        last_page = index // ROWS_PER_PAGE + 1 if listed.in_order else listed.last_page
        is_uncounted = listed.counted is not None and listed.counted < listed.total and index >= listed.counted
        if not is_placed and (not chunk.enabled or is_uncounted or last_page <= _FEW_PAGES):
            await listed.scan(min(last_page, listed.last_page))
        children = await self._children(chunk)
        if children and listed.in_order and chunk.enabled:
            # Ordinary text can repeat other chunks too, but only parents follow a parent.
            following = await listed.row(index + 1)
            if following and following.enabled and not await self._children(following):
                return []
        return children

    async def _children_anywhere(self, chunk: Chunk) -> list[Chunk]:
        if children := await self._children(chunk):
            return children
        with suppress(Refused):
            await self._list.scan(self._list.last_page)
        return await self._children(chunk)

    async def _children(self, chunk: Chunk) -> list[Chunk]:
        for number in sorted(self._list.pages.keys() - self._pages_in_texts):
            self._pages_in_texts.add(number)
            async for other in yielding(self._list.pages[number].chunks):
                self._texts.add(other)
        return self._texts.children(chunk)

    async def _among_stray_parents(self, chunk: Chunk, distance: int) -> Surroundings | None:
        if not self._with_parents:
            self._with_parents = await self._parents_in_place_of_children()
        ids = [item.id for item in self._with_parents]
        if chunk.id not in ids:
            return None
        place = ids.index(chunk.id)
        before, after = self._with_parents[:place], self._with_parents[place + 1 :]
        return Surroundings(before[max(place - distance, 0) :], after[:distance], "")

    async def _parents_in_place_of_children(self) -> list[Chunk]:
        """The document with each parent where its children are. The list has the parents in no order."""
        await self._list.scan(self._list.last_page)
        rows = [chunk for page in self._list.pages.values() for chunk in page.chunks]
        families_of = {row.id: await self._stray_children(families.alone(row)) async for row in yielding(rows)}
        times_used = Counter(child.id for children in families_of.values() for child in children)

        def place(row: Chunk) -> int:
            # A line that several parents have is stored once, and so shows the place of only one.
            own = min(families_of[row.id], key=lambda child: times_used[child.id], default=row)
            return self._list.indexes[own.id]

        kept = [row for row in rows if families_of[row.id] or (row.enabled and row.id not in times_used)]
        return sorted(kept, key=place)
