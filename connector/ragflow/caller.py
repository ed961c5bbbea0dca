"""One caller's access to RAGFlow: its key, its deadline and its view of the caches. The routes build on this."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Self, TypeVar, cast

from connector import limits
from connector.errors import CutShort, KeyRejected, Missing, ModelFailed, Refused, SettingsError, TimedOut
from connector.models import Json
from connector.ragflow import envelope, parse
from connector.ragflow.cache import Cache, Entry
from connector.ragflow.freshness import Freshness
from connector.ragflow.memory import HELD_BYTES, footprint
from connector.ragflow.paging import PAGE as PAGE
from connector.ragflow.paging import Listing, Page, Row, Source
from connector.ragflow.pool import READING_BYTES, Connector
from connector.ragflow.rate_limit import RateLimitRetry
from connector.ragflow.session import Request, Response
from connector.ragflow.untracked import untrack_all

API = "/api/v1"
DATASETS = f"{API}/datasets"
_SHARE_OF_TIMEOUT = 0.98  # The rest is for writing the answer.
_SHORT_LIST_BYTES = limits.MIB
_LARGEST_SHARE = READING_BYTES * 2 // 3  # So that the longest list leaves room for others.
_SMALLEST_REQUEST = Request.get(DATASETS, {"page_size": 1})


T = TypeVar("T")


class Caller:
    """Each request may take RAGFLOW_TIMEOUT, so a caller can be kept for as long as its connector."""

    def __init__(self, connector: Connector, key: str) -> None:
        self.connector = connector
        self.tenant = hashlib.sha256(key.encode()).digest()
        self.freshness = Freshness()
        self.requests = 0
        self.cache_hits = 0
        self.cache_misses = 0
        self.rate_limit_retry: RateLimitRetry | None = None  # Set by a sync. A search does not wait out a rate limit.
        self._key = key
        self._held: dict[Hashable, int] = {}
        self._held_bytes = 0
        self._shared_deadline: float | None = None
        # A long listing must not fill the pool's queue ahead of other calls.
        self._turns = asyncio.Semaphore(connector.settings.max_connections)

    @classmethod
    def for_one_call(cls, connector: Connector, key: str) -> Self:
        """A caller whose requests share one RAGFLOW_TIMEOUT, from now."""
        caller = cls(connector, key)
        caller._shared_deadline = caller.deadline()
        return caller

    @property
    def key(self) -> str:
        return self._key

    def deadline(self) -> float:
        """When a request that starts now must end, on the monotonic clock."""
        return self._shared_deadline or time.monotonic() + self.connector.settings.timeout * _SHARE_OF_TIMEOUT

    def seconds_left(self) -> float:
        return self.deadline() - time.monotonic()

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        """Puts the deadline on work that is no request."""
        try:
            async with asyncio.timeout(None if self._shared_deadline is None else self.seconds_left()):
                yield
        except TimeoutError:
            raise TimedOut from None

    def hold(self, what: Hashable, size: int) -> None:
        """Count a list against the memory that one call may take."""
        if self._shared_deadline is None:
            return
        self._held_bytes += size - self._held.get(what, 0)
        self._held[what] = size
        if self._held_bytes > HELD_BYTES:
            raise Refused(
                f"The lists that this call needs take over {HELD_BYTES // limits.MIB} MiB. "
                "Name fewer datasets or documents."
            )

    def renew(self, long_lists: bool = True) -> bool:
        """Fetch cached lists again when they are next needed. Returns whether an older one has been used."""
        used_old_entry = self.freshness.used_old_entry
        if self._shared_deadline is None:  # What a long-lived caller fetched itself can be old too.
            self.freshness = Freshness()
        self.freshness.renew(long_lists)
        return used_old_entry

    def doubt_own_lists(self) -> None:
        """From now on, check even the lists that this call has read."""
        self.freshness = Freshness()
        self.freshness.renew(long_lists=False)

    async def check_key(self) -> None:
        await self.json(_SMALLEST_REQUEST)

    async def check_reach(self) -> None:
        """Needs no key: a refusal in RAGFlow's own words also shows that its API is there."""
        response = await self.connector.session.send(_SMALLEST_REQUEST, "none", self.deadline())
        with suppress(KeyRejected, Missing):
            parse.rows(envelope.unwrap(response, ""), "datasets")

    async def send(self, request: Request) -> Response:
        if not self._key:
            raise SettingsError(f"RAGFLOW_API_KEY is not set. {envelope.KEY_HINT}")
        if self.rate_limit_retry:
            async with self.in_time():
                return await self.rate_limit_retry.send(partial(self._send_once, request))
        return await self._send_once(request)

    async def _send_once(self, request: Request) -> Response:
        async with self._turns:
            self.requests += 1
            return await self.connector.session.send(request, self._key, self.deadline(), call=self)

    async def json(self, request: Request) -> Json:
        """The body of a successful reply. A refusal is blamed on the key only if the key cannot list datasets."""
        tests_key = (request.method, request.path) == ("GET", DATASETS)
        try:
            return await self._whole_reply(request)
        except envelope.Unauthorized as error:
            if tests_key:
                raise
            await self.check_key()
            if request.runs_model:
                raise ModelFailed(
                    f"RAGFlow accepts our API key, but a model provider behind it answered 401: {error.said}. "
                    f"{envelope.MODEL_HINT} (A very long question can fail the same way: shorten it.)"
                ).from_reply(error.reply) from None
            denied = Missing(f"RAGFlow denies this key access: {error.said}. Ask the owner to share it.")
            raise denied.from_reply(error.reply) from None
        except Missing as error:
            if tests_key and error.status == 403:
                raise KeyRejected(
                    f"RAGFlow forbids this API key (HTTP 403), as 1.0 does a superuser's. {envelope.KEY_HINT}"
                ).from_reply(error.reply) from None
            raise

    def unwrap(self, response: Response) -> Json:
        return envelope.unwrap(response, self._key, *self.connector.settings.secrets)

    async def _whole_reply(self, request: Request) -> Json:
        if request.retry:
            with suppress(CutShort):
                return self.unwrap(await self.send(request))
        return self.unwrap(await self.send(request))

    async def cached(self, cache: Cache, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        entry = await self.entry(cache, (self.tenant, key), fetch, self.freshness.oldest_accepted)
        self.freshness.note_use(entry.started)
        return cast(T, entry.result)

    async def entry(self, cache: Cache, key: Hashable, fetch: Callable[[], Awaitable[object]], since: float) -> Entry:
        asked = time.monotonic()
        entry = await cache.get(key, fetch, since, self.deadline())
        if entry.started < asked:
            self.cache_hits += 1
        else:
            self.cache_misses += 1
        return entry

    async def page(self, source: Source[Row], number: int, **more: str) -> Page[Row]:
        body = await self.json(Request.get(source.path, {**source.query, **more, "page": number, "page_size": PAGE}))
        found, total = parse.rows(body, source.name)
        rows = [source.read(row) for row in found]
        untrack_all(rows)
        return Page(rows, total, footprint(rows))

    async def read_list(
        self, listing: Listing[Row], fetch: Callable[[int], Awaitable[Page[Row]]], key: Hashable = None
    ) -> None:
        """Long lists take turns, so that those under way fit in memory and each ends sooner.

        One with a `key` keeps its turn for the next call, or lists that outgrow the cache together would never end.
        """
        await listing.begin(fetch)
        share = min(listing.expected_size, _LARGEST_SHARE) if listing.expected_size > _SHORT_LIST_BYTES else 0
        async with self.in_time(), self.connector.reading.take(share, key):
            await listing.read(fetch, self.connector.settings.max_connections)

    async def all_rows(self, path: str, name: str, read: Callable[[Json], Row], **query: str) -> list[Row]:
        """Every row of a paged list, as it is now."""
        listing = Listing[Row](name)
        await self.read_list(listing, partial(self.page, Source(path, name, read, query)))
        return list(listing.rows.values())
