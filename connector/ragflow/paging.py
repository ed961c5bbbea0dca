"""Reading a paged list whole, though it may shift between two pages."""

import math
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from connector import limits
from connector.errors import Refused, Unavailable
from connector.models import Json
from connector.ragflow.memory import HELD_BYTES
from connector.ragflow.untracked import untracked
from connector.tasks import together, yielding

PAGE = 100  # The most that RAGFlow serves from 0.26 on.
_PASSES = 3


class _Row(Protocol):
    @property
    def id(self) -> str: ...


Row = TypeVar("Row", bound=_Row)


@dataclass(frozen=True)
class Source(Generic[Row]):
    path: str
    name: str  # Where the rows lie in a reply.
    read: Callable[[Json], Row]
    query: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    total: int | None
    size: int  # In bytes of memory.


class Listing(Generic[Row]):
    """A list, or as much of it as has been read. A reader that stops leaves its pages to the next."""

    def __init__(self, name: str, version: Hashable = None) -> None:
        self.rows: dict[str, Row] = {}  # Empty until the first pass ends.
        self.total = 0  # RAGFlow's count, which can hold a row twice.
        self.size = 0  # In bytes of memory.
        self.expected_size = 0  # When it is complete.
        self.complete = False
        self.started = time.monotonic()
        self.checked = self.started  # When it was last known to be right.
        self.version = version  # What stood for its state at that time.
        self._name = name
        self._pages: dict[int, Page[Row]] = {}
        self._passes = 0

    async def begin(self, fetch: Callable[[int], Awaitable[Page[Row]]]) -> None:
        """Read the first page, which tells the size."""
        if not self.complete and 1 not in self._pages:
            await self._add(self._pages, 1, fetch)

    async def read(self, fetch: Callable[[int], Awaitable[Page[Row]]], side_by_side: int) -> None:
        async def work(pages: dict[int, Page[Row]], numbers: Iterator[int]) -> None:
            for number in numbers:
                if number not in pages:
                    await self._add(pages, number, fetch)

        while not self.complete:
            pages = self._pages
            while missing := [number for number in range(1, _last_page(pages) + 1) if number not in pages]:
                numbers = iter(missing)
                await together(work(pages, numbers) for _ in missing[:side_by_side])
            rows = {row.id: row async for number in yielding(sorted(pages)) for row in pages[number].rows}
            if pages is self._pages:  # Otherwise another reader has ended this pass.
                self._end_pass(rows)

    async def _add(
        self, pages: dict[int, Page[Row]], number: int, fetch: Callable[[int], Awaitable[Page[Row]]]
    ) -> None:
        page = await fetch(number)
        rows = max(page.total or 0, (number - 1) * PAGE + len(page.rows))
        fetched = page.size + sum(other.size for other in pages.values())
        expected = page.size * rows // len(page.rows) if number == 1 and page.rows else 0
        if rows > limits.LISTED_ROWS or max(fetched, expected) > HELD_BYTES:
            raise Refused(
                f"RAGFlow lists over {limits.LISTED_ROWS:,} {self._name} or {HELD_BYTES // limits.MIB} MiB "
                "here, more than this server reads. Name documents by id, or search a smaller dataset."
            )
        pages[number] = page
        self.size = max(self.size, fetched)
        self.expected_size = max(self.expected_size, fetched, expected)

    def _end_pass(self, rows: dict[str, Row]) -> None:
        pages, self._pages = self._pages, {}
        self._passes += 1
        total = pages[1].total or 0
        # A deletion moves rows onto pages that have been read. An upload only repeats some: it is listed first.
        if any((page.total or 0) < total for page in pages.values()):
            self.rows = {}
            if self._passes >= _PASSES:
                raise Unavailable(f"The list of {self._name} keeps shrinking as it is read. Try again in a moment.")
            return
        # Rows that tie in RAGFlow's order can swap pages, so short passes are joined until one adds nothing.
        # If that makes too many, some rows of the earlier ones have been deleted.
        if self.rows and len(rows) < total and len(joined := self.rows | rows) <= total:
            rows = joined
        is_settled = rows.keys() == self.rows.keys() or self._passes >= _PASSES
        self.rows, self.total = untracked(rows), total or len(rows)
        self.complete = len(rows) >= total or is_settled


def _last_page(pages: dict[int, Page[Row]]) -> int:
    if 1 not in pages or not pages[1].rows:
        return 1
    first, last = pages[1], pages[max(pages)]
    if first.total is not None:
        return math.ceil(max(page.total or 0 for page in pages.values()) / len(first.rows))
    ignores_page = last is not first and last.rows == first.rows
    return len(pages) if len(last.rows) < PAGE or ignores_page else len(pages) + 1
