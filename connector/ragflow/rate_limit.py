"""Retries requests that a rate-limiting proxy has refused."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from connector.ragflow.session import Response, retry_after

_RATE_LIMIT_STATUSES = (429, 503)  # nginx answers 503 by default.
_FIRST_PAUSE = 0.1  # This and the next two are in seconds.
_LONGEST_PAUSE = 5
_LONGEST_RETRY_AFTER = 300


class RateLimitRetry:
    """Retries rate-limited requests one at a time. Gives up after `max_wait` seconds without a success."""

    def __init__(self, max_wait: float) -> None:
        self._max_wait = max_wait
        self._retry_lock = asyncio.Lock()
        self._refused_since: float | None = None

    async def send(self, send: Callable[[], Awaitable[Response]]) -> Response:
        """Call `send` until its response is not rate-limited or the time is up, and return the last response."""
        # New requests queue behind a request that is being retried. Otherwise they could use up the rate limit.
        response = None if self._retry_lock.locked() else await send()
        if response is None or response.status in _RATE_LIMIT_STATUSES:
            async with self._retry_lock:
                response = await self._retry(send, response or await send())
        if response.status not in _RATE_LIMIT_STATUSES:
            self._refused_since = None
        return response

    async def _retry(self, send: Callable[[], Awaitable[Response]], response: Response) -> Response:
        pause = _FIRST_PAUSE
        while response.status in _RATE_LIMIT_STATUSES:
            self._refused_since = self._refused_since or time.monotonic()
            if time.monotonic() - self._refused_since > self._max_wait:
                break
            requested_pause = min(retry_after(response), _LONGEST_RETRY_AFTER)
            await asyncio.sleep(max(pause, requested_pause))
            pause = min(pause * 2, _LONGEST_PAUSE)
            response = await send()
        return response
