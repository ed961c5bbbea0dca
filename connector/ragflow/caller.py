"""Sending requests to RAGFlow with one API key and one deadline."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Self

from connector import limits
from connector.errors import CutShort, KeyRejected, Missing, ModelFailed, SettingsError, TimedOut
from connector.models import Json
from connector.ragflow import envelope, parse
from connector.ragflow.cache import deep_size
from connector.ragflow.paging import ROWS_PER_PAGE, Listing, Page, PagedEndpoint, Row
from connector.ragflow.pool import LIST_BUDGET_BYTES, Connector
from connector.ragflow.rate_limit import RateLimitRetry
from connector.ragflow.session import Request, Response

API = "/api/v1"
DATASETS = f"{API}/datasets"
PAGE = ROWS_PER_PAGE  # The name in release 0.1.0.

_TIMEOUT_FRACTION = 0.98  # The rest of RAGFLOW_TIMEOUT is for writing the result.
_SMALL_LIST_BYTES = limits.MIB  # A list up to this size does not wait for the memory budget.
_MAX_RESERVATION = LIST_BUDGET_BYTES * 2 // 3  # The largest list must leave room for other lists.
_PROBE = Request.get(DATASETS, {"page_size": 1})


class Caller:
    """The base class of `Ragflow`: authentication, the deadline, error handling and paging.

    The server makes a caller for each tool call with `for_one_call`. A caller from the constructor is long-lived:
    it treats each use as a new call, so each request gets the whole RAGFLOW_TIMEOUT.
    """

    def __init__(self, connector: Connector, key: str) -> None:
        self.connector = connector
        self.tenant = hashlib.sha256(key.encode()).digest()  # Identifies the API key in cache keys. Not RAGFlow's id.
        self.requests = 0
        self.cache_hits = 0
        self.cache_misses = 0
        self.rate_limit_retry: RateLimitRetry | None = None  # Set by a sync. A search does not wait out a rate limit.
        self._key = key
        self._call_start: float | None = None
        # One call can need thousands of requests. They must not all queue for a connection ahead of other calls.
        self._semaphore = asyncio.Semaphore(connector.settings.max_connections)

    @classmethod
    def for_one_call(cls, connector: Connector, key: str) -> Self:
        """Return a caller whose requests must all end within RAGFLOW_TIMEOUT from now."""
        caller = cls(connector, key)
        caller._call_start = time.monotonic()
        return caller

    @property
    def key(self) -> str:
        return self._key

    @property
    def is_long_lived(self) -> bool:
        return self._call_start is None

    def call_start(self) -> float:
        """Return when the call started, on the monotonic clock. For a long-lived caller, that is always now."""
        return self._call_start or time.monotonic()

    def deadline(self) -> float:
        """Return when a request that starts now must end, on the monotonic clock."""
        return self.call_start() + self.connector.settings.timeout * _TIMEOUT_FRACTION

    def seconds_left(self) -> float:
        return self.deadline() - time.monotonic()

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        """Apply the call's deadline to a block of code. A long-lived caller has deadlines only for single requests."""
        try:
            async with asyncio.timeout(None if self.is_long_lived else self.seconds_left()):
                yield
        except TimeoutError:
            raise TimedOut from None

    def renew(self) -> bool:
        """Do nothing, because only `Ragflow` uses the caches. Release 0.1.0 had this method here."""
        return False

    async def check_key(self) -> None:
        """Raise an error unless RAGFlow accepts the API key."""
        await self.json(_PROBE)

    async def check_reach(self) -> None:
        """Raise an error unless RAGFlow's API answers. A dummy key is sent, and a refusal is an answer."""
        response = await self.connector.session.send(_PROBE, "none", self.deadline())
        with suppress(KeyRejected, Missing):
            parse.rows(envelope.unwrap(response, ""), "datasets")

    async def send(self, request: Request) -> Response:
        """Send a request and return the response, whatever its status."""
        if not self._key:
            raise SettingsError(f"RAGFLOW_API_KEY is not set. {envelope.KEY_HINT}")
        if self.rate_limit_retry:
            async with self.in_time():
                return await self.rate_limit_retry.send(partial(self._send_through_session, request))
        return await self._send_through_session(request)

    async def _send_through_session(self, request: Request) -> Response:
        async with self._semaphore:
            self.requests += 1
            return await self.connector.session.send(request, self._key, self.deadline())

    async def json(self, request: Request) -> Json:
        """Send a request and return the body of a successful reply, or raise an error that names the cause."""
        lists_datasets = (request.method, request.path) == ("GET", DATASETS)
        try:
            return await self._retry_if_truncated(request)
        except envelope.Unauthorized as error:
            # Every valid key can list datasets. If ours can, then the cause is a model provider or a permission.
            if lists_datasets:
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
            if lists_datasets and error.status == 403:
                raise KeyRejected(
                    f"RAGFlow forbids this API key (HTTP 403). Version 1.0 does that for a superuser's key. "
                    f"{envelope.KEY_HINT}"
                ).from_reply(error.reply) from None
            raise

    def unwrap(self, response: Response) -> Json:
        """Return the body of a successful reply, or raise its error with secrets redacted."""
        return envelope.unwrap(response, self._key, *self.connector.settings.secrets)

    async def _retry_if_truncated(self, request: Request) -> Json:
        if request.retry:
            with suppress(CutShort):
                return self.unwrap(await self.send(request))
        return self.unwrap(await self.send(request))

    async def page(self, source: PagedEndpoint[Row], number: int, **more: str) -> Page[Row]:
        """Fetch one page of a list. `more` adds query parameters."""
        query: Json = {**source.query, **more, "page": number, "page_size": ROWS_PER_PAGE}
        raw_rows, total = parse.rows(await self.json(Request.get(source.path, query)), source.rows_field)
        rows = [source.parse_row(row) for row in raw_rows]
        return Page(rows, total, deep_size(rows))

    async def read_list(
        self, listing: Listing[Row], fetch: Callable[[int], Awaitable[Page[Row]]], key: Hashable = None
    ) -> None:
        """Complete `listing`. A large list first reserves its size in the memory budget, under `key`."""
        await listing.read_first_page(fetch)
        size = min(listing.expected_size, _MAX_RESERVATION) if listing.expected_size > _SMALL_LIST_BYTES else 0
        async with self.in_time(), self.connector.list_budget.reserve(size, key):
            await listing.read(fetch, self.connector.settings.max_connections)

    async def all_rows(self, path: str, name: str, read: Callable[[Json], Row], **query: str) -> list[Row]:
        """Fetch every row of a paged list, without the cache. `read` parses a row of the reply's field `name`."""
        listing = Listing[Row](name)
        await self.read_list(listing, partial(self.page, PagedEndpoint(path, name, read, query)))
        return list(listing.rows.values())
