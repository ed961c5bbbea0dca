"""Running requests side by side."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from connector.errors import ConnectorError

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
