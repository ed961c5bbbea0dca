"""The rows of the comparison. Timed jobs take turns, so that a busy machine slows all of them alike."""

import asyncio
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import aiohttp

from bench.backend import Backend, question, serving
from bench.client import Failed, Server, Session, session
from tests.fake import KEY

LATENCY = 0.15
FAULTS = (Failed, TimeoutError, aiohttp.ClientError)
_IMPORTS = "import mcp.server.stdio, aiohttp"
WARM_UP, CPU_CALLS = 20, 300

Job = Callable[[], Awaitable[object]]
Row = list[str]


async def seconds(job: Job) -> float:
    started = time.perf_counter()
    await job()
    return time.perf_counter() - started


async def at_once(job: Job, times: int) -> None:
    """Lets every call end before it raises, so that none runs on into the next measure."""
    for result in await asyncio.gather(*(job() for _ in range(times)), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result


def failed(server: Server, error: Exception) -> str:
    print(f"{server.name} fails: {error!r}", file=sys.stderr)
    return "fails"


async def _ratios(baseline: Job, jobs: dict[Server, Job], rounds: int) -> dict[Server, str]:
    """For each job, the median of its time over the baseline's in the same round. The first round only warms up."""
    samples: dict[Server, list[float]] = {server: [] for server in jobs}
    cells = {}
    for _ in range(1 + rounds):
        base = await seconds(baseline)
        for server in list(samples):
            try:
                samples[server].append(await seconds(jobs[server]) / base)
            except FAULTS as error:
                cells[server] = failed(server, error)
                del samples[server]
    return cells | {server: f"{statistics.median(ratios[1:]):.2f}" for server, ratios in samples.items()}


class Comparison:
    def __init__(self, servers: Sequence[Server], backend_port: int) -> None:
        self._servers = servers
        self._serving = partial(serving, port=backend_port)

    async def rows(self) -> AsyncIterator[Row]:
        for measure in (self._warm, self._cold, self._fan_out, self._cpu, self._start):
            async for row in measure():
                yield row

    def _row(self, title: str, cells: dict[Server, str]) -> Row:
        return [title, *(cells.get(server, "n/a") for server in self._servers)]

    @asynccontextmanager
    async def _all(self, backend: Backend) -> AsyncIterator[tuple[list[Session], Job]]:
        """Every server, and a bare search of the first dataset to compare them with."""
        async with AsyncExitStack() as stack:
            sessions = [await stack.enter_async_context(session(server, backend)) for server in self._servers]
            client = await stack.enter_async_context(aiohttp.ClientSession(headers={"Authorization": f"Bearer {KEY}"}))

            async def bare() -> None:
                body = {"question": question(0), "dataset_ids": backend.dataset_ids[:1], "page_size": 10}
                async with client.post(f"{backend.url}/api/v1/retrieval", json=body) as response:
                    assert len((await response.json())["data"]["chunks"]) == 10

            yield sessions, bare

    async def _warm(self) -> AsyncIterator[Row]:
        async with self._serving(LATENCY) as backend, self._all(backend) as (sessions, bare):
            jobs: dict[Server, Job] = {s.server: partial(s.search, dataset_ids=backend.dataset_ids) for s in sessions}
            yield self._row("Warm search / bare POST of 10 hits", await _ratios(bare, jobs, 25))
            jobs = {s.server: s.search for s in sessions}
            yield self._row("The same with no dataset named", await _ratios(bare, jobs, 7))

    async def _cold(self) -> AsyncIterator[Row]:
        async def counts(backend: Backend, calls: int, without: str = "") -> dict[Server, str]:
            cells = {}
            for server in (server for server in self._servers if server.started_here):
                backend.requests.clear()
                try:
                    async with session(server, backend) as fresh:
                        await at_once(fresh.search, calls)
                    cells[server] = str(sum(seen.path != without for seen in backend.requests))
                except FAULTS as error:
                    cells[server] = failed(server, error)
            return cells

        async with self._serving(datasets=5, documents=2000) as backend:
            yield self._row("Requests in a cold search of 5 datasets of 2,000 documents", await counts(backend, 1))
        async with self._serving(LATENCY) as backend:
            yield self._row("Look-ups behind 100 cold calls at once", await counts(backend, 100, "/api/v1/retrieval"))

    async def _fan_out(self) -> AsyncIterator[Row]:
        async def three_questions(opened: Session) -> Job:
            if await opened.takes("extra_questions"):
                return partial(opened.search, extra_questions=2)
            return partial(at_once, opened.search, 3)

        async with self._serving(LATENCY, datasets=2, models=2) as backend, self._all(backend) as (sessions, bare):
            jobs = {opened.server: await three_questions(opened) for opened in sessions}
            yield self._row("2 embedding models x 3 questions / bare POST", await _ratios(bare, jobs, 11))

    async def _cpu(self) -> AsyncIterator[Row]:
        async with self._serving() as backend, self._all(backend) as (sessions, _):
            watched = [opened for opened in sessions if opened.server.started_here or opened.server.pid]
            failures, before = {}, {}
            for turn in range(-WARM_UP, CPU_CALLS):
                if turn == 0:
                    before = {opened: opened.cpu_seconds() for opened in watched}
                for opened in list(watched):
                    try:
                        await opened.search(dataset_ids=backend.dataset_ids)
                    except FAULTS as error:
                        failures[opened.server] = failed(opened.server, error)
                        watched.remove(opened)
            cpu = {opened.server: 1000 * (opened.cpu_seconds() - before[opened]) / CPU_CALLS for opened in watched}
            first = next(iter(cpu.values()), 1)
            cells = {server: f"{ms / first:.2f} ({ms:.1f} ms)" for server, ms in cpu.items()}
            yield self._row("Server CPU a warm search / the first column's", failures | cells)
            cells = {opened.server: f"{opened.megabytes():.0f} MB" for opened in watched}
            yield self._row("Resident memory", failures | cells)

    async def _start(self) -> AsyncIterator[Row]:
        async def imports() -> None:
            child = await asyncio.create_subprocess_exec(sys.executable, "-c", _IMPORTS)
            assert await child.wait() == 0

        async def one_call(server: Server) -> None:
            async with session(server, backend) as fresh:
                await fresh.search()

        async with self._serving() as backend:
            jobs: dict[Server, Job] = {server: partial(one_call, server) for server in self._servers if not server.url}
            cells = await _ratios(imports, jobs, 9) if jobs else {}
            yield self._row(f'Start, one search and exit / `python -c "{_IMPORTS}"`', cells)
