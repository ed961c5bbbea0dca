"""One tool call's access to RAGFlow: its credential, its deadline and its view of the caches."""

import asyncio
import hashlib
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Protocol, TypeVar, cast

from connector import limits
from connector.errors import KeyRejected, Missing, ModelFailed, Refused, SettingsError
from connector.models import Json
from connector.ragflow import envelope, parse
from connector.ragflow.cache import Cache
from connector.ragflow.pool import Connector
from connector.ragflow.session import Request, Response
from connector.tasks import together

API = "/api/v1"
DATASETS = f"{API}/datasets"
PAGE = 100  # The most that RAGFlow serves from 0.26 on.
_SHARE_OF_TIMEOUT = 0.98  # The rest is for writing the answer.


class _Row(Protocol):
    @property
    def id(self) -> str: ...


T = TypeVar("T")
Row = TypeVar("Row", bound=_Row)


class Caller:
    def __init__(self, connector: Connector, key: str) -> None:
        self.requests = 0
        self._connector = connector
        self._key = key
        self._tenant = hashlib.sha256(key.encode()).digest()
        self._started = time.monotonic()
        self._deadline = self._started + connector.settings.timeout * _SHARE_OF_TIMEOUT
        self._renewed = False
        self._used_old_entry = False
        # A long listing must not fill the pool's queue ahead of other calls.
        self._turns = asyncio.Semaphore(connector.settings.max_connections)

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def renew(self) -> bool:
        """Use nothing cached before this call from now on. Returns whether that could change an answer."""
        used, self._used_old_entry, self._renewed = self._used_old_entry, False, True
        return used

    async def check_key(self) -> None:
        await self._json(Request(DATASETS, {"page_size": 1}))

    async def check_reach(self) -> None:
        """Needs no key: a refusal in RAGFlow's own words also shows that its API is there."""
        request = Request(DATASETS, {"page_size": 1})
        with suppress(KeyRejected, Missing):
            parse.rows(
                envelope.unwrap(await self._connector.session.send(request, "none", self._deadline), ""), "datasets"
            )

    async def _send(self, request: Request) -> Response:
        if not self._key:
            raise SettingsError(f"RAGFLOW_API_KEY is not set. {envelope.KEY_HINT}")
        async with self._turns:
            self.requests += 1
            return await self._connector.session.send(request, self._key, self._deadline)

    async def _json(self, request: Request) -> Json:
        response = await self._send(request)
        try:
            return envelope.unwrap(response, self._key)
        except envelope.Unauthorized as error:
            if request.path == DATASETS:
                raise
            await self.check_key()
            if request.body is None:
                raise Missing(f"RAGFlow denies this key access: {error.said}. Ask the owner to share it.") from None
            raise ModelFailed(
                f"RAGFlow accepts our API key, but a model provider behind it answered 401: {error.said}. "
                f"{envelope.MODEL_HINT} (A very long question can fail the same way: shorten it.)"
            ) from None
        except Missing:
            if request.path == DATASETS and response.status == 403:
                raise KeyRejected(
                    f"RAGFlow forbids this API key (HTTP 403), as 1.0 does a superuser's. {envelope.KEY_HINT}"
                ) from None
            raise

    async def _cached(self, cache: Cache, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        since = self._started if self._renewed else -math.inf
        entry = await cache.get((self._tenant, key), fetch, since, self._deadline)
        self._used_old_entry |= entry.started < self._started
        return cast(T, entry.result)

    async def _all(self, path: str, name: str, read: Callable[[Json], Row], **query: str) -> list[Row]:
        """Every row of a paged list. The pages after the first go side by side when it gives a total."""

        async def page(number: int) -> tuple[list[Row], int | None]:
            body = await self._json(Request(path, {**query, "page": number, "page_size": PAGE}))
            rows, total = parse.rows(body, name)
            return [read(row) for row in rows], total

        rows, total = await page(1)
        found = {row.id: row for row in rows}
        if total is None:
            while len(rows) >= PAGE and len(found) <= limits.LISTED_ROWS:
                known = len(found)
                rows, _ = await page(known // PAGE + 1)
                found |= {row.id: row for row in rows}
                if len(found) == known:
                    break
        elif 0 < len(rows) < total <= limits.LISTED_ROWS:
            for more, _ in await together(map(page, range(2, math.ceil(total / len(rows)) + 1))):
                found |= {row.id: row for row in more}
        if max(total or 0, len(found)) > limits.LISTED_ROWS:
            raise Refused(
                f"RAGFlow lists over {limits.LISTED_ROWS:,} {name} here, more than this server reads. "
                "Name documents by id, or search a smaller dataset."
            )
        return list(found.values())
