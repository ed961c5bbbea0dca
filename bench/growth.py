"""How one server's time and memory grow with the size of the job, and with its age."""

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
from bench.measures import FAULTS, Job, Row, at_once, failed, seconds

HEADS = ["Ten times the", "Time", "Server CPU", "Peak memory"]
_ROUNDS = 5
_ROUND_SECONDS = 0.3  # Many ticks of the clock that counts CPU time.
_CALLERS = 10
_ONE_YEAR = {"conditions": [{"name": "year", "comparison_operator": "=", "value": "2010"}]}
_PARENTS, _CHILDREN = 600, 12
_CELL = "<td>pump</td>"


async def _filter(opened: Session, size: int) -> None:
    await opened.search(metadata_condition=_ONE_YEAR)


async def _call(opened: Session, expected: str, **arguments: object) -> None:
    arguments = {"question": "pump", **arguments}
    result = await opened.request("tools/call", {"name": opened.server.tool, "arguments": arguments})
    if expected not in (text := result["content"][0]["text"]):
        raise Failed(text[:300])


async def _mistype(opened: Session, size: int) -> None:
    await _call(opened, "manual-1234.md", document_ids="mnaual-1234.md")


def _with_parents(backend: Any, hits: int) -> None:
    lines = [[f"Step {parent}.{line} of the pump." for line in range(_CHILDREN)] for parent in range(_PARENTS)]
    chunks = backend.account.datasets[0].add_families("steps.md", lines).chunks
    _always_find(backend, [chunk for chunk in chunks if chunk.is_parent][::10][:hits])


def _with_cells(backend: Any, size: int) -> None:
    texts = [f"{_CELL * (size // len(_CELL))}<td>{number}</td>" for number in range(3)]
    _always_find(backend, backend.account.datasets[0].add("cells.md", texts).chunks[1:2])


def _always_find(backend: Any, chunks: list[Any]) -> None:
    backend.rank = lambda body, among: ([(chunk, 0.9) for chunk in chunks], len(chunks))


class _Case(NamedTuple):
    title: str
    usual: int
    setting: str  # The backend's, which takes the size.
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
    _Case("Documents under a metadata filter, cached", 2000, "documents", _filter),
    _Case("Datasets under a metadata filter, cached", 20, "datasets", _filter),
    _Case("Documents around a mistyped name", 2000, "documents", _mistype),
    _Case("Bytes a chunk", 2000, "chunk_bytes", lambda s, _: s.search()),
    _Case(
        "Parent chunks hit, with neighbors=5",
        6,
        "",
        lambda s, hits: _call(s, "steps.md", neighbors=5, page_size=hits),
        _with_parents,
    ),
    _Case(
        "Bytes a chunk of repeated cells, with neighbors=1",
        100_000,
        "",
        lambda s, _: _call(s, "cells.md", neighbors=1),
        _with_cells,
    ),
    _Case("Callers at once", 20, "", lambda s, callers: at_once(s.search, callers)),
]


@dataclass
class _Trial:
    opened: Session
    job: Job
    times: list[float] = field(default_factory=list)
    cpu: float = 0

    async def round(self) -> None:
        before, end = self.opened.cpu_seconds(), time.monotonic() + _ROUND_SECONDS
        while time.monotonic() < end:
            self.times.append(await seconds(self.job))
        self.cpu += self.opened.cpu_seconds() - before

    async def figures(self) -> tuple[float, float, float]:
        """Memory is watched in one more job, because watching takes time."""
        peak, running = 0.0, asyncio.ensure_future(self.job())
        while not running.done():
            await asyncio.wait([running], timeout=0.005)
            peak = max(peak, self.opened.megabytes())
        await running
        return 1000 * statistics.median(self.times), 1000 * self.cpu / len(self.times), peak


async def rows(server: Server) -> AsyncIterator[Row]:
    for title, usual, setting, job, prepare in _CASES:
        try:
            async with AsyncExitStack() as stack:
                trials = []
                for size in (usual, 10 * usual):
                    sizes = {setting: size} if setting else {}
                    backend = await stack.enter_async_context(serving(question_set=None, **sizes))
                    prepare(backend, size)
                    opened = await stack.enter_async_context(session(server, backend))
                    await job(opened, size)
                    trials.append(_Trial(opened, partial(job, opened, size)))
                for trial in trials * _ROUNDS:
                    await trial.round()
                pairs = zip(await trials[0].figures(), await trials[1].figures(), ("ms", "ms", "MB"), strict=True)
                cells = [f"{large / small:.1f} ({small:.0f} to {large:.0f} {unit})" for small, large, unit in pairs]
        except FAULTS as error:
            cells = [failed(server, error)] * 3
        yield [f"{title}: {usual:,} to {10 * usual:,}", *cells]


async def memory(server: Server, calls: int) -> str:
    """Resident memory after each quarter of the calls."""
    readings = []
    # Ten hits of this size still need excerpts, and the run ends sooner.
    async with serving(chunk_bytes=1000) as backend, session(server, backend) as opened:
        for _quarter in range(4):
            for _batch in range(calls // 4 // _CALLERS):
                await at_once(opened.search, _CALLERS)
                backend.requests.clear()
            readings.append(f"{opened.megabytes():.1f}")
    return f"Resident memory of {server.name} after each quarter of {calls:,} searches: {', '.join(readings)} MB."
