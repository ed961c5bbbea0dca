"""Waiting for a proxy that limits the rate of requests."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from connector.ragflow.session import Response, retry_after

_LIMITED = (429, 503)  # nginx answers 503 by default.
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5
_LONGEST_RETRY_AFTER = 300


class RateLimitRetry:
    """Sends refused requests again, one at a time, until nothing has been accepted for `max_wait` seconds."""

    def __init__(self, max_wait: float) -> None:
        self._max_wait = max_wait
        self._queue = asyncio.Lock()
        self._refused_since: float | None = None

    async def send(self, send: Callable[[], Awaitable[Response]]) -> Response:
        # While a request waits, new ones line up behind it. Otherwise they could use up every free slot.
        response = None if self._queue.locked() else await send()
        if response is None or response.status in _LIMITED:
            async with self._queue:
                response = await self._retry(send, response or await send())
        if response.status not in _LIMITED:
            self._refused_since = None
        return response

    async def _retry(self, send: Callable[[], Awaitable[Response]], response: Response) -> Response:
        pause = _FIRST_PAUSE
        while response.status in _LIMITED:
            self._refused_since = self._refused_since or time.monotonic()
            if time.monotonic() - self._refused_since > self._max_wait:
                break
            await asyncio.sleep(max(pause, min(retry_after(response), _LONGEST_RETRY_AFTER)))
            pause = min(pause * 2, _LONGEST_PAUSE)
            response = await send()
        return response
