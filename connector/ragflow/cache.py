"""A TTL/LRU cache in which concurrent misses for the same key share one fetch."""

import asyncio
import math
import sys
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache

from connector import limits
from connector.errors import ConnectorError, TimedOut

_DEFAULT_BYTES = 16 * limits.MIB


def deep_size(value: object) -> int:
    """Return the bytes of memory of a value and of everything it contains. Shared objects count once."""
    sizes: dict[int, int] = {}
    pending = [value]
    while pending:
        part = pending.pop()
        if id(part) in sizes:
            continue
        sizes[id(part)] = sys.getsizeof(part)
        if isinstance(part, dict):
            pending += [*part, *part.values()]
        elif isinstance(part, list | tuple):
            pending += part
    return sum(sizes.values())


@dataclass
class Entry:
    """A fetch and its result. Times are on the monotonic clock."""

    started: float = field(default_factory=time.monotonic)
    done: asyncio.Event = field(default_factory=asyncio.Event)
    result: Any = None  # The value or a ConnectorError. None if the fetch timed out or was cancelled.
    last_progress: float = field(default_factory=time.monotonic)


class Cache:
    """The first caller to miss runs the fetch in its own task, and later callers wait for the result.

    Cancelling the first caller therefore cancels its requests. A waiting caller then starts the fetch again.
    """

    def __init__(
        self,
        entries: int,
        ttl: float,
        patience: float,
        max_bytes: int = _DEFAULT_BYTES,
        size_of: Callable[[Any], int] = deep_size,
    ) -> None:
        """Keep at most `entries` values and `max_bytes` of memory, or a single value that is larger than that.

        A fetch that makes no progress for `patience` seconds is considered hung, and callers stop waiting for it.
        """

        def weight(entry: Entry) -> float:
            # TTLCache has only one limit, so a minimum weight is what bounds the number of entries.
            return min(max(size_of(entry.result), max_bytes // entries), max_bytes)

        self._entries = TTLCache[Hashable, Entry](max_bytes, ttl, getsizeof=weight)
        self._in_flight: dict[Hashable, Entry] = {}
        self._stall_timeout = patience
        self._cleared_at = -math.inf

    def clear(self) -> None:
        """Remove every entry. Fetches that are in flight finish, but their results are not stored."""
        self._entries.clear()
        self._in_flight.clear()
        self._cleared_at = time.monotonic()

    def peek(self, key: Hashable) -> Any:
        """Return the cached value or None, without fetching."""
        entry = self._entries.get(key)
        return entry.result if entry else None

    def put(self, key: Hashable, value: object, started: float) -> None:
        self._store(key, Entry(started, result=value))

    def remove(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def report_progress(self, key: Hashable) -> None:
        """Record that the fetch for `key` is not hung, so that other callers keep waiting for it."""
        if entry := self._in_flight.get(key):
            entry.last_progress = time.monotonic()

    async def get(self, key: Hashable, fetch: Callable[[], Awaitable[Any]], since: float, deadline: float) -> Entry:
        """Return an entry whose fetch started at `since` or later, and call `fetch` if there is none."""
        while True:
            if (entry := self._entries.get(key)) and entry.started >= since:
                return entry
            now = time.monotonic()
            if now >= deadline:
                raise TimedOut
            entry = self._in_flight.get(key)
            if entry is None or entry.started < since or entry.last_progress + self._stall_timeout <= now:
                return await self._fetch(key, fetch)
            wait_until = min(deadline, entry.last_progress + self._stall_timeout)
            try:
                await asyncio.wait_for(entry.done.wait(), wait_until - now)
            except TimeoutError:
                continue
            if isinstance(entry.result, ConnectorError):
                raise entry.result
            if entry.result is not None:
                return entry

    async def _fetch(self, key: Hashable, fetch: Callable[[], Awaitable[Any]]) -> Entry:
        entry = self._in_flight[key] = Entry()
        try:
            entry.result = await fetch()
        except ConnectorError as error:
            if not isinstance(error, TimedOut):  # A waiting caller may have a later deadline.
                entry.result = error
            raise
        finally:
            entry.done.set()
            if self._in_flight.get(key) is entry:
                del self._in_flight[key]
        self._store(key, entry)
        return entry

    def _store(self, key: Hashable, entry: Entry) -> None:
        """Store the entry, unless its fetch started before the last `clear` or before that of the stored entry."""
        if entry.started >= max(self._cleared_at, self._entries.get(key, entry).started):
            self._entries[key] = entry
