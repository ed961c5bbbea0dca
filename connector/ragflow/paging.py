"""Reading every page of a list, within a memory budget, while rows may be added or deleted."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, Protocol, TypeVar

from connector import limits
from connector.errors import Refused, TimedOut, Unavailable
from connector.models import Json
from connector.tasks import for_each, yielding

ROWS_PER_PAGE = 100  # The largest page size that RAGFlow accepts from 0.26 on.
MAX_LIST_BYTES = 256 * limits.MIB  # The memory limit for all the lists that one call uses.
_MAX_PASSES = 3


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Row = TypeVar("Row", bound=_HasId)


@dataclass(frozen=True)
class PagedEndpoint(Generic[Row]):
    path: str
    rows_field: str  # The field of a reply that contains the rows.
    parse_row: Callable[[Json], Row]
    query: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    total: int | None  # The number of rows in the whole list. Some versions and routes do not send it.
    size: int  # Bytes of memory.


class Listing(Generic[Row]):
    """A list that is complete or partly read. If one call stops reading, another can continue from the same pages.

    One read of every page is a pass. A list that changes during a pass can need further passes.
    """

    def __init__(self, name: str, version: Hashable = None) -> None:
        self.rows: dict[str, Row] = {}  # By id. Empty until the first pass ends.
        self.total = 0  # RAGFlow's row count, which can include a row twice.
        self.size = 0  # Bytes of memory.
        self.expected_size = 0  # An estimate of `size` for the complete list.
        self.complete = False
        self.started = time.monotonic()
        self.checked = self.started  # When the rows were last known to be up to date.
        self.version = version  # For a list of documents, the dataset's version at that time.
        self._name = name
        self._pages: dict[int, Page[Row]] = {}  # The pages of the current pass, by number.
        self._passes = 0

    async def read_first_page(self, fetch: Callable[[int], Awaitable[Page[Row]]]) -> None:
        """Read page 1, which sets `expected_size`."""
        if not self.complete and 1 not in self._pages:
            await self._read_page(self._pages, 1, fetch)

    async def read(self, fetch: Callable[[int], Awaitable[Page[Row]]], concurrency: int) -> None:
        """Read the missing pages, until the list is complete."""

        async def read_if_missing(pages: dict[int, Page[Row]], number: int) -> None:
            if number not in pages:
                await self._read_page(pages, number, fetch)

        while not self.complete:
            pages = self._pages
            while missing := [number for number in range(1, _last_page(pages) + 1) if number not in pages]:
                await for_each(missing, partial(read_if_missing, pages), concurrency)
            rows = {row.id: row async for number in yielding(sorted(pages)) for row in pages[number].rows}
            if pages is self._pages:  # Otherwise another call has already ended this pass.
                self._end_pass(rows)

    async def _read_page(
        self, pages: dict[int, Page[Row]], number: int, fetch: Callable[[int], Awaitable[Page[Row]]]
    ) -> None:
        page = await fetch(number)
        row_count = max(page.total or 0, (number - 1) * ROWS_PER_PAGE + len(page.rows))
        size = page.size + sum(other.size for other in pages.values())
        expected_size = page.size * row_count // len(page.rows) if number == 1 and page.rows else 0
        if row_count > limits.LISTED_ROWS or max(size, expected_size) > MAX_LIST_BYTES:
            raise Refused(
                f"RAGFlow lists over {limits.LISTED_ROWS:,} {self._name} or {MAX_LIST_BYTES // limits.MIB} MiB "
                "here, more than this server reads. Name documents by id, or search a smaller dataset."
            )
        pages[number] = page
        self.size = max(self.size, size)
        self.expected_size = max(self.expected_size, size, expected_size)

    def _end_pass(self, rows: dict[str, Row]) -> None:
        """Take the rows of a pass, and decide whether another pass is needed."""
        pages, self._pages = self._pages, {}
        self._passes += 1
        total = pages[1].total or 0
        # A deletion shifts rows onto pages that were already read, so this pass may have missed some.
        # An upload is listed first, so it only makes a row appear twice.
        if any((page.total or 0) < total for page in pages.values()):
            self.rows = {}
            if self._passes >= _MAX_PASSES:
                raise Unavailable(f"The list of {self._name} keeps shrinking as it is read. Try again in a moment.")
            return
        # Rows with equal sort keys can move between pages, so a pass can miss some. Merge it with the earlier passes,
        # unless that gives too many rows, which means that the earlier passes contain deleted rows.
        if self.rows and len(rows) < total and len(merged := self.rows | rows) <= total:
            rows = merged
        found_nothing_new = rows.keys() == self.rows.keys()
        self.rows, self.total = rows, total or len(rows)
        self.complete = len(rows) >= total or found_nothing_new or self._passes >= _MAX_PASSES


def _last_page(pages: dict[int, Page[Row]]) -> int:
    """Return the number of the last page, as far as the pages that were read show it."""
    if 1 not in pages or not pages[1].rows:
        return 1
    first, last = pages[1], pages[max(pages)]
    if first.total is not None:
        return math.ceil(max(page.total or 0 for page in pages.values()) / len(first.rows))
    server_ignores_page = last is not first and last.rows == first.rows
    return len(pages) if len(last.rows) < ROWS_PER_PAGE or server_ignores_page else len(pages) + 1


class MemoryBudget:
    """A weighted semaphore that limits the total size of the lists that are being read at the same time."""

    def __init__(self, size: int, grace_period: float) -> None:
        self._free = size
        self._grace_period = grace_period
        self._released = asyncio.Event()
        self._interrupted: dict[Hashable, tuple[int, asyncio.TimerHandle]] = {}  # Reservations in their grace period.

    @asynccontextmanager
    async def reserve(self, size: int, key: Hashable = None) -> AsyncIterator[None]:
        """Wait until `size` bytes are free, and reserve them for the block.

        If the block times out or is cancelled, a reservation with a `key` lasts for the grace period, so that the next
        call can continue the same list. Otherwise, large lists would keep evicting each other's pages from the cache,
        and none would finish.
        """
        self._end_grace_period(key)
        while size > self._free:
            self._released.clear()
            await self._released.wait()
        self._free -= size
        try:
            yield
        except (TimedOut, asyncio.CancelledError):
            if key is not None and key not in self._interrupted:
                timer = asyncio.get_running_loop().call_later(self._grace_period, self._end_grace_period, key)
                self._interrupted[key] = size, timer
                size = 0  # The timer releases the reservation.
            raise
        finally:
            self._release(size)

    def _end_grace_period(self, key: Hashable) -> None:
        if key in self._interrupted:
            size, timer = self._interrupted.pop(key)
            timer.cancel()
            self._release(size)

    def _release(self, size: int) -> None:
        self._free += size
        self._released.set()
