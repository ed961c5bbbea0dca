"""The cached lists of datasets and documents, and how they are brought up to date."""

import math
import time
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from connector.models import Dataset, Document
from connector.ragflow.cache import Cache
from connector.ragflow.caller import Caller
from connector.ragflow.paging import PAGE, Listing, Page, Source
from connector.ragflow.untracked import untracked

_CATCH_UP_PAGES = 5

Dated = TypeVar("Dated", Dataset, Document)


@dataclass(frozen=True)
class CachedList(Generic[Dated]):
    caller: Caller
    cache: Cache
    source: Source[Dated]
    short: int = PAGE  # A list of no more rows is read again, which costs little and shows every kind of change.

    def held(self) -> Listing[Dated] | None:
        listing: Listing[Dated] | None = self.cache.peek(self._key)
        return listing

    async def get(self, since: float, check: bool = True, version: Hashable = None) -> Listing[Dated]:
        """The list as read at `since` or later. The check costs no request while `version` stays the same."""
        caller = self.caller
        while True:
            entry = await caller.entry(self.cache, self._key, partial(self._read, since, version), since)
            listing: Listing[Dated] = entry.result
            if listing.started >= since and (not check or await self._bring_up_to_date(listing, version)):
                caller.freshness.note_use(listing.started)
                caller.hold(self._key, listing.size)
                return listing
            since = math.nextafter(entry.started, math.inf)

    async def _bring_up_to_date(self, listing: Listing[Dated], version: Hashable) -> bool:
        unchanged = version is not None and version == listing.version
        return unchanged or listing.checked >= self.caller.freshness.started or await self._catch_up(listing, version)

    @property
    def _key(self) -> Hashable:
        return self.caller.tenant, self.source.path, *self.source.query.items()

    async def _read(self, since: float, version: Hashable) -> Listing[Dated]:
        """Goes on from the pages that an earlier call left."""
        unfinished = (self._key, "unfinished")
        left: Listing[Dated] | None = self.cache.peek(unfinished)
        listing = left if left and left.started >= since else Listing(self.source.name, version)

        async def fetch(number: int) -> Page[Dated]:
            page = await self.caller.page(self.source, number)
            self.cache.note_progress(self._key)
            self.cache.put(unfinished, listing, listing.started)
            return page

        await self.caller.read_list(listing, fetch, self._key)
        if self.cache.peek(unfinished) is listing:
            self.cache.drop(unfinished)
        return listing

    async def _catch_up(self, listing: Listing[Dated], version: Hashable) -> bool:
        """Add the rows that have changed. False if that is not enough, as after a deletion."""
        if len(listing.rows) <= self.short:
            return False
        started = time.monotonic()
        newest = max(row.updated_ms or 0 for row in listing.rows.values())
        changed: dict[str, Dated] = {}
        for number in range(1, _CATCH_UP_PAGES + 1):
            page = await self.caller.page(self.source, number, orderby="update_time")
            changed |= {row.id: row for row in page.rows}
            if not page.rows or (page.rows[-1].updated_ms or 0) <= newest:
                break
        else:
            return False
        added = {id: row for id, row in changed.items() if id not in listing.rows}
        if listing.total + len(added) != page.total:
            return False
        listing.rows = untracked(added | listing.rows | changed)
        listing.total += len(added)
        listing.checked, listing.version = started, version
        return True
