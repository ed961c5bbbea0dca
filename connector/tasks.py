"""Running requests side by side."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from connector.errors import ConnectorError, TimedOut

T = TypeVar("T")

_TURN_SECONDS = 0.005


async def yielding(items: Iterable[T]) -> AsyncIterator[T]:
    """The items, with pauses in which other calls run. For loops that would hold the event loop."""
    pause_at = time.monotonic() + _TURN_SECONDS
    for item in items:
        yield item
        if time.monotonic() >= pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + _TURN_SECONDS


async def together(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, except that the first failure stops the other jobs."""
    jobs = list(jobs)
    if len(jobs) == 1:  # The usual case needs no task.
        return [await jobs[0]]
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def outcome(job: Awaitable[T]) -> T | ConnectorError:
    """The job's result or its failure, for work that may fail without failing the call."""
    try:
        return await job
    except ConnectorError as error:
        return error


async def within(seconds: float, job: Awaitable[T]) -> T | ConnectorError:
    """The job's outcome, for work that is not worth a long wait."""
    try:
        async with asyncio.timeout(seconds):
            return await outcome(job)
    except TimeoutError:
        return TimedOut()


async def outcomes(jobs: Sequence[Awaitable[T]], patience: Callable[[], float]) -> list[T | ConnectorError]:
    """The outcome of each job. Once one has ended, the others have `patience()` seconds more."""
    if len(jobs) < 2:
        return [await outcome(job) for job in jobs]
    tasks = [asyncio.ensure_future(outcome(job)) for job in jobs]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait(tasks, timeout=patience())
        return [task.result() if task.done() else TimedOut() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
