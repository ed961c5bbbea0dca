"""Measure how a server's time and memory grow with the size of a job, and over a long run."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from bench.backend import Backend, serving
from bench.client import Failed, Server, Session, session
from bench.measures import SERVER_ERRORS, Job, Row, concurrently, report_failure, time_job

HEADER = ["Ten times the", "Time", "Server CPU", "Peak memory"]
_ROUNDS = 5
_ROUND_SECONDS = 0.3  # Much longer than the resolution of the CPU clock.
_CALLERS = 10
_ONE_YEAR = {"conditions": [{"name": "year", "comparison_operator": "=", "value": "2010"}]}
_PARENTS, _CHILDREN = 600, 12
_CELL = "<td>pump</td>"


async def _search_with_filter(connection: Session, size: int) -> None:
    await connection.search(metadata_condition=_ONE_YEAR)


async def _call(connection: Session, expected: str, **arguments: object) -> None:
    """Call the search tool. Raise `Failed` unless the result or error contains `expected`."""
    arguments = {"question": "pump", **arguments}
    result = await connection.request("tools/call", {"name": connection.server.tool, "arguments": arguments})
    if expected not in (text := result["content"][0]["text"]):
        raise Failed(text[:300])


async def _search_mistyped_name(connection: Session, size: int) -> None:
    await _call(connection, "manual-1234.md", document_ids="mnaual-1234.md")


def _add_parent_chunks(backend: Any, hits: int) -> None:
    lines = [[f"Step {parent}.{line} of the pump." for line in range(_CHILDREN)] for parent in range(_PARENTS)]
    chunks = backend.account.datasets[0].add_families("steps.md", lines).chunks
    _always_find(backend, [chunk for chunk in chunks if chunk.is_parent][::10][:hits])


def _add_table_cells(backend: Any, size: int) -> None:
    texts = [f"{_CELL * (size // len(_CELL))}<td>{number}</td>" for number in range(3)]
    _always_find(backend, backend.account.datasets[0].add("cells.md", texts).chunks[1:2])


def _always_find(backend: Any, chunks: list[Any]) -> None:
    backend.rank = lambda body, among: ([(chunk, 0.9) for chunk in chunks], len(chunks))


class _Case(NamedTuple):
    """A job that is measured at `base_size` and at ten times that size."""

    title: str
    base_size: int
    backend_argument: str  # The argument of `Backend` that receives the size, if any.
    job: Callable[[Session, int], Awaitable[None]]
    prepare: Callable[[Backend, int], None] = lambda backend, size: None


_CASES = [
    _Case("Datasets, uncached", 20, "datasets", lambda s, _: s.search(force_refresh=True)),
    _Case(
        "Documents under a metadata filter, uncached",
        2000,
        "documents",
        lambda s, _: s.search(force_refresh=True, metadata_condition=_ONE_YEAR),
    ),
    _Case("Documents under a metadata filter, cached", 2000, "documents", _search_with_filter),
    _Case("Datasets under a metadata filter, cached", 20, "datasets", _search_with_filter),
    _Case("Documents around a mistyped name", 2000, "documents", _search_mistyped_name),
    _Case("Bytes a chunk", 2000, "chunk_bytes", lambda s, _: s.search()),
    _Case(
        "Parent chunks hit, with neighbors=5",
        6,
        "",
        lambda s, hits: _call(s, "steps.md", neighbors=5, page_size=hits),
        _add_parent_chunks,
    ),
    _Case(
        "Bytes a chunk of repeated cells, with neighbors=1",
        100_000,
        "",
        lambda s, _: _call(s, "cells.md", neighbors=1),
        _add_table_cells,
    ),
    _Case("Callers at once", 20, "", lambda s, callers: concurrently(s.search, callers)),
]


@dataclass
class _Trial:
    """The measurements of one job at one size."""

    connection: Session
    job: Job
    times: list[float] = field(default_factory=list)
    cpu: float = 0

    async def round(self) -> None:
        before = self.connection.cpu_seconds()
        end = time.monotonic() + _ROUND_SECONDS
        while time.monotonic() < end:
            self.times.append(await time_job(self.job))
        self.cpu += self.connection.cpu_seconds() - before

    async def figures(self) -> tuple[float, float, float]:
        """Return the median time in ms, the mean CPU time in ms and the peak memory in MB.

        Memory is sampled during one extra run of the job, because sampling would distort the times.
        """
        peak = 0.0
        running = asyncio.ensure_future(self.job())
        while not running.done():
            await asyncio.wait([running], timeout=0.005)
            peak = max(peak, self.connection.megabytes())
        await running
        return 1000 * statistics.median(self.times), 1000 * self.cpu / len(self.times), peak


async def rows(server: Server) -> AsyncIterator[Row]:
    for title, base_size, backend_argument, job, prepare in _CASES:
        try:
            async with AsyncExitStack() as stack:
                trials = []
                for size in (base_size, 10 * base_size):
                    sizes = {backend_argument: size} if backend_argument else {}
                    backend = await stack.enter_async_context(serving(question_set=None, **sizes))
                    prepare(backend, size)
                    connection = await stack.enter_async_context(session(server, backend))
                    await job(connection, size)
                    trials.append(_Trial(connection, partial(job, connection, size)))
                for trial in trials * _ROUNDS:
                    await trial.round()
                pairs = zip(await trials[0].figures(), await trials[1].figures(), ("ms", "ms", "MB"), strict=True)
                cells = [f"{large / small:.1f} ({small:.0f} to {large:.0f} {unit})" for small, large, unit in pairs]
        except SERVER_ERRORS as error:
            cells = [report_failure(server, error)] * 3
        yield [f"{title}: {base_size:,} to {10 * base_size:,}", *cells]


async def memory(server: Server, calls: int) -> str:
    """Report the resident memory after each quarter of the calls."""
    readings = []
    # Smaller chunks shorten the run. Ten hits of this size are still large enough to need excerpts.
    async with serving(chunk_bytes=1000) as backend, session(server, backend) as connection:
        for _quarter in range(4):
            for _batch in range(calls // 4 // _CALLERS):
                await concurrently(connection.search, _CALLERS)
                backend.requests.clear()
            readings.append(f"{connection.megabytes():.1f}")
    return f"Resident memory of {server.name} after each quarter of {calls:,} searches: {', '.join(readings)} MB."
