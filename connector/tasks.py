"""Helpers for running jobs concurrently."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from connector.errors import ConnectorError, TimedOut

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_TIME_SLICE = 0.02  # Seconds.


class ThreadPool:
    """Runs CPU-bound work in threads, so that the work does not block the event loop."""

    def __init__(self, threads: int, name: str) -> None:
        self._executor = ThreadPoolExecutor(threads, name)

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)


# Because of the GIL, more threads would add memory but no speed. With two, one long job does not hold up the others.
in_thread = ThreadPool(2, "cpu").run


async def yielding(items: Iterable[T]) -> AsyncIterator[T]:
    """Iterate over `items`, and yield to the event loop at short intervals so that other calls can run."""
    yield_at = time.monotonic() + _TIME_SLICE
    for item in items:
        yield item
        if time.monotonic() >= yield_at:
            await asyncio.sleep(0)
            yield_at = time.monotonic() + _TIME_SLICE


async def together(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Run the jobs concurrently like `asyncio.gather`, but cancel the other jobs when one fails."""
    jobs = list(jobs)
    if len(jobs) == 1:  # The usual case needs no task.
        return [await jobs[0]]
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if task.cancel() or task.cancelled():
                task.add_done_callback(_discard_exception)


async def for_each(items: Sequence[T], process: Callable[[T], Awaitable[object]], concurrency: int) -> None:
    """Process the items in order, at most `concurrency` at a time. The first error cancels the rest."""
    remaining = iter(items)

    async def worker() -> None:
        async for item in yielding(remaining):
            await process(item)

    await together(worker() for _ in range(min(concurrency, len(items))))


def _discard_exception(task: asyncio.Future[T]) -> None:
    """Read a cancelled task's exception. Until then the task keeps its stack frames, which can hold a large list."""
    with suppress(asyncio.CancelledError):
        task.exception()


async def outcome(job: Awaitable[T]) -> T | ConnectorError:
    """Return the job's result, or its error instead of raising it."""
    try:
        return await job
    except ConnectorError as error:
        return error


async def within(seconds: float, job: Awaitable[T]) -> T | ConnectorError:
    """Return the job's `outcome`, or a `TimedOut` error if the job takes longer than `seconds`."""
    try:
        async with asyncio.timeout(seconds):
            return await outcome(job)
    except TimeoutError:
        return TimedOut()


async def outcomes(jobs: Sequence[Awaitable[T]], patience: Callable[[], float]) -> list[T | ConnectorError]:
    """Run the jobs concurrently and return the `outcome` of each.

    Once the first job has ended, the others get `patience()` more seconds before they count as timed out.
    """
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
