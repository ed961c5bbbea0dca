"""How one server's time and memory grow with the size of the job, and with its age."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

from bench.backend import serving
from bench.client import Server, Session, session
from bench.measures import FAULTS, Job, Row, at_once, failed, seconds

HEADS = ["Ten times the", "Time", "Server CPU", "Peak memory"]
_ROUNDS = 5
_ROUND_SECONDS = 0.3  # Many ticks of the clock that counts CPU time.
_CALLERS = 10
_ONE_YEAR = {"conditions": [{"name": "year", "comparison_operator": "=", "value": "2010"}]}

# A title, the usual size, the backend's setting that takes the size, and the job.
_CASES: list[tuple[str, int, str, Callable[[Session, int], Awaitable[None]]]] = [
    ("Datasets, uncached", 20, "datasets", lambda s, _: s.search(force_refresh=True)),
    (
        "Documents under a metadata filter, uncached",
        2000,
        "documents",
        lambda s, _: s.search(force_refresh=True, metadata_condition=_ONE_YEAR),
    ),
    ("Bytes a chunk", 2000, "chunk_bytes", lambda s, _: s.search()),
    ("Callers at once", 20, "", lambda s, callers: at_once(s.search, callers)),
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
    for title, usual, setting, job in _CASES:
        try:
            async with AsyncExitStack() as stack:
                trials = []
                for size in (usual, 10 * usual):
                    backend = await stack.enter_async_context(serving(**({setting: size} if setting else {})))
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
