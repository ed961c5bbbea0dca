"""Who gets the next connection. Work that is slow, or that may hang, cannot take them all."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from typing import NamedTuple

_RESERVED_SHARE = 0.2
_PROMPT_SECONDS = 1.0  # A reply this quick shows that the requests like it do not hang.


class Ticket(NamedTuple):
    key: str
    call: Hashable
    route: Hashable  # Requests of one route tend to hang together, as when they need the same model.
    slow: bool  # It is known to take long.

    @property
    def groups(self) -> tuple[Hashable, ...]:
        return self.key, self.call, self.route, (self.call, self.route)


class Turns:
    """A semaphore with a reserve. The key, and then the call, that holds the fewest connections goes first."""

    def __init__(self, connections: int) -> None:
        self._connections = connections
        self._reserve = max(int(connections * _RESERVED_SHARE), 1) if connections > 1 else 0
        self._busy = 0
        self._held = Counter[Hashable]()
        self._waiting: dict[asyncio.Event, Ticket] = {}

    @asynccontextmanager
    async def take(self, ticket: Ticket) -> AsyncIterator[None]:
        admitted = asyncio.Event()
        answered = None
        try:
            if self._may_start(ticket, None):
                self._admit(ticket, admitted)
            else:
                self._waiting[admitted] = ticket
                await admitted.wait()
            started = time.monotonic()
            yield
            if time.monotonic() - started < _PROMPT_SECONDS:
                answered = ticket
        finally:
            if admitted.is_set():
                self._busy -= 1
                self._held -= Counter(ticket.groups)
                self._admit_waiting(answered)
            else:
                del self._waiting[admitted]

    def _admit(self, ticket: Ticket, admitted: asyncio.Event) -> None:
        self._busy += 1
        self._held.update(ticket.groups)
        admitted.set()

    def _admit_waiting(self, answered: Ticket | None) -> None:
        while self._busy < self._connections:
            ready = [event for event, ticket in self._waiting.items() if self._may_start(ticket, answered)]
            if not ready:
                return
            first = min(ready, key=self._share)
            self._admit(self._waiting.pop(first), first)

    def _share(self, waiter: asyncio.Event) -> tuple[int, int]:
        ticket = self._waiting[waiter]
        return self._held.get(ticket.key, 0), self._held.get(ticket.call, 0)

    def _may_start(self, ticket: Ticket, answered: Ticket | None) -> bool:
        """`answered` has just had a prompt reply."""
        free = self._connections - self._busy
        if free > self._reserve:
            return True
        if free == 0 or ticket.slow:
            return False
        calls_first = (ticket.call, ticket.route) not in self._held
        if answered and answered.route == ticket.route:
            return calls_first or answered.call == ticket.call
        # Nothing says that this route answers, so the last connection is kept for one that has none.
        return calls_first and (free > 1 or ticket.route not in self._held)
