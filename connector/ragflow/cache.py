"""A TTL/LRU cache in which parallel misses share one fetch."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache

from connector import limits
from connector.errors import ConnectorError, TimedOut
from connector.ragflow.memory import footprint

_SIZE = 16 * limits.MIB


@dataclass
class Entry:
    started: float = field(default_factory=time.monotonic)
    done: asyncio.Event = field(default_factory=asyncio.Event)
    result: Any = None  # The value or a ConnectorError; None if the fetch was given up.
    progressed: float = field(default_factory=time.monotonic)


class Cache:
    """The first caller fetches in its own task, so its cancellation stops the requests; a waiter then takes over."""

    def __init__(
        self, entries: int, ttl: float, patience: float, size: int = _SIZE, weigh: Callable[[Any], int] = footprint
    ) -> None:
        """It holds at most `entries` values and `size` bytes of them, or else a single larger one."""

        def share(entry: Entry) -> float:
            return min(max(weigh(entry.result), size // entries), size)

        self._entries = TTLCache[Hashable, Entry](size, ttl, getsizeof=share)
        self._fetching: dict[Hashable, Entry] = {}
        self._patience = patience  # A fetch that makes no progress for this many seconds is taken to hang.
        self._forgotten_at = -math.inf

    def forget(self) -> None:
        """Drop every entry, and what is being fetched now."""
        self._entries.clear()
        self._fetching.clear()
        self._forgotten_at = time.monotonic()

    def peek(self, key: Hashable) -> Any:
        """The value, or None."""
        entry = self._entries.get(key)
        return entry.result if entry else None

    def put(self, key: Hashable, value: object, started: float) -> None:
        self._keep(key, Entry(started, result=value))

    def drop(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def note_progress(self, key: Hashable) -> None:
        """Keeps those who wait for this key's fetch waiting."""
        if entry := self._fetching.get(key):
            entry.progressed = time.monotonic()

    async def get(self, key: Hashable, fetch: Callable[[], Awaitable[Any]], since: float, deadline: float) -> Entry:
        """An entry whose fetch began at `since` or later."""
        while True:
            if (entry := self._entries.get(key)) and entry.started >= since:
                return entry
            now = time.monotonic()
            if now >= deadline:
                raise TimedOut
            entry = self._fetching.get(key)
            # A fetch that has outlasted our patience may hang, so it gets no more followers.
            if entry is None or entry.started < since or entry.progressed + self._patience <= now:
                return await self._fetch(key, fetch)
            try:
                await asyncio.wait_for(entry.done.wait(), min(deadline, entry.progressed + self._patience) - now)
            except TimeoutError:
                continue
            if isinstance(entry.result, ConnectorError):
                raise entry.result
            if entry.result is not None:
                return entry

    async def _fetch(self, key: Hashable, fetch: Callable[[], Awaitable[Any]]) -> Entry:
        entry = self._fetching[key] = Entry()
        try:
            entry.result = await fetch()
        except ConnectorError as error:
            if not isinstance(error, TimedOut):  # Waiters have deadlines of their own.
                entry.result = error
            raise
        finally:
            entry.done.set()
            if self._fetching.get(key) is entry:
                del self._fetching[key]
        self._keep(key, entry)
        return entry

    def _keep(self, key: Hashable, entry: Entry) -> None:
        if entry.started >= max(self._forgotten_at, self._entries.get(key, entry).started):
            self._entries[key] = entry
