"""Measuring and sharing out memory."""

import asyncio
import sys
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from connector import limits
from connector.errors import TimedOut

HELD_BYTES = 256 * limits.MIB  # For the lists that one call reads.


def footprint(value: object) -> int:
    """The bytes of a value and of all that it holds, with shared parts counted once."""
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


class Allowance:
    """A semaphore whose holders each take the amount that they need."""

    def __init__(self, amount: int, grace: float) -> None:
        self._free = amount
        self._grace = grace
        self._returned = asyncio.Event()
        self._kept: dict[Hashable, tuple[int, asyncio.TimerHandle]] = {}

    @asynccontextmanager
    async def take(self, amount: int, work: Hashable = None) -> AsyncIterator[None]:
        """Named `work` that runs out of time keeps its amount for `grace` seconds, so that it can go on first."""
        self._give_up(work)
        while amount > self._free:
            self._returned.clear()
            await self._returned.wait()
        self._free -= amount
        try:
            yield
        except (TimedOut, asyncio.CancelledError):
            if work is not None and work not in self._kept:
                self._kept[work] = amount, asyncio.get_running_loop().call_later(self._grace, self._give_up, work)
                amount = 0
            raise
        finally:
            self._give_back(amount)

    def _give_up(self, work: Hashable) -> None:
        if work in self._kept:
            amount, timer = self._kept.pop(work)
            timer.cancel()
            self._give_back(amount)

    def _give_back(self, amount: int) -> None:
        self._free += amount
        self._returned.set()
