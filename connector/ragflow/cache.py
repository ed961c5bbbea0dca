"""A TTL/LRU cache in which parallel misses share one fetch."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache

from connector.errors import ConnectorError, TimedOut


@dataclass
class Entry:
    started: float = field(default_factory=time.monotonic)
    done: asyncio.Event = field(default_factory=asyncio.Event)
    result: Any = None  # The value or a ConnectorError; None if the fetch was given up.


class Cache:
    """The first caller fetches in its own task, so its cancellation stops the requests; a waiter then takes over."""

    def __init__(self, entries: int, ttl: float, patience: float) -> None:
        self._entries = TTLCache[Hashable, Entry](entries, ttl)
        self._fetching: dict[Hashable, Entry] = {}
        self._patience = patience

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
            if entry is None or entry.started < since or entry.started + self._patience <= now:
                return await self._fetch(key, fetch)
            try:
                await asyncio.wait_for(entry.done.wait(), min(deadline, entry.started + self._patience) - now)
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
        if self._entries.get(key, entry).started <= entry.started:
            self._entries[key] = entry
        return entry
