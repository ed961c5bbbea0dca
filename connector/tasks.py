"""Running requests side by side."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from connector.errors import ConnectorError, TimedOut

T = TypeVar("T")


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
