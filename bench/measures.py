"""Measure the rows of the comparison table. Timed jobs alternate, so that other load affects them equally."""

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

LATENCY = 0.15  # The fake RAGFlow's delay for each request, in seconds.
SERVER_ERRORS = (Failed, TimeoutError, aiohttp.ClientError)
_IMPORTS = "import mcp.server.stdio, aiohttp"
WARM_UP_CALLS = 20
CPU_CALLS = 300

Job = Callable[[], Awaitable[object]]
Row = list[str]


async def time_job(job: Job) -> float:
    started = time.perf_counter()
    await job()
    return time.perf_counter() - started


async def concurrently(job: Job, times: int) -> None:
    """Run the job several times concurrently. Wait for every run before raising, so none overlaps the next job."""
    for result in await asyncio.gather(*(job() for _ in range(times)), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result


def report_failure(server: Server, error: Exception) -> str:
    """Print the error, and return the text for the server's table cell."""
    print(f"{server.name} fails: {error!r}", file=sys.stderr)
    return "fails"


async def _ratios(baseline: Job, jobs: dict[Server, Job], rounds: int) -> dict[Server, str]:
    """Return each job's median ratio to the baseline's time in the same round, after one warm-up round."""
    samples: dict[Server, list[float]] = {server: [] for server in jobs}
    cells = {}
    for _ in range(1 + rounds):
        base = await time_job(baseline)
        for server in list(samples):
            try:
                samples[server].append(await time_job(jobs[server]) / base)
            except SERVER_ERRORS as error:
                cells[server] = report_failure(server, error)
                del samples[server]
    return cells | {server: f"{statistics.median(ratios[1:]):.2f}" for server, ratios in samples.items()}


class Comparison:
    """Produces the comparison table, with one column for each server."""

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
    async def _sessions_and_baseline(self, backend: Backend) -> AsyncIterator[tuple[list[Session], Job]]:
        """Yield a session for each server, and a baseline job that searches the first dataset without MCP."""
        async with AsyncExitStack() as stack:
            sessions = [await stack.enter_async_context(session(server, backend)) for server in self._servers]
            client = await stack.enter_async_context(aiohttp.ClientSession(headers={"Authorization": f"Bearer {KEY}"}))

            async def baseline() -> None:
                body = {"question": question(0), "dataset_ids": backend.dataset_ids[:1], "page_size": 10}
                async with client.post(f"{backend.url}/api/v1/retrieval", json=body) as response:
                    assert len((await response.json())["data"]["chunks"]) == 10

            yield sessions, baseline

    async def _warm(self) -> AsyncIterator[Row]:
        async with self._serving(LATENCY) as backend, self._sessions_and_baseline(backend) as (sessions, baseline):
            jobs: dict[Server, Job] = {s.server: partial(s.search, dataset_ids=backend.dataset_ids) for s in sessions}
            yield self._row("Warm search / bare POST of 10 hits", await _ratios(baseline, jobs, 25))
            jobs = {s.server: s.search for s in sessions}
            yield self._row("The same with no dataset named", await _ratios(baseline, jobs, 7))

    async def _cold(self) -> AsyncIterator[Row]:
        async def counts(backend: Backend, calls: int, ignored_path: str = "") -> dict[Server, str]:
            """Count the requests that a new server sends for concurrent searches, except those to `ignored_path`."""
            cells = {}
            for server in (server for server in self._servers if server.started_here):
                backend.requests.clear()
                try:
                    async with session(server, backend) as fresh:
                        await concurrently(fresh.search, calls)
                    cells[server] = str(sum(seen.path != ignored_path for seen in backend.requests))
                except SERVER_ERRORS as error:
                    cells[server] = report_failure(server, error)
            return cells

        async with self._serving(datasets=5, documents=2000) as backend:
            yield self._row("Requests in a cold search of 5 datasets of 2,000 documents", await counts(backend, 1))
        async with self._serving(LATENCY) as backend:
            yield self._row("Look-ups behind 100 cold calls at once", await counts(backend, 100, "/api/v1/retrieval"))

    async def _fan_out(self) -> AsyncIterator[Row]:
        async def three_questions(connection: Session) -> Job:
            if await connection.has_argument("extra_questions"):
                return partial(connection.search, extra_questions=2)
            return partial(concurrently, connection.search, 3)

        async with (
            self._serving(LATENCY, datasets=2, models=2) as backend,
            self._sessions_and_baseline(backend) as (sessions, baseline),
        ):
            jobs = {connection.server: await three_questions(connection) for connection in sessions}
            yield self._row("2 embedding models x 3 questions / bare POST", await _ratios(baseline, jobs, 11))

    async def _cpu(self) -> AsyncIterator[Row]:
        async with self._serving() as backend, self._sessions_and_baseline(backend) as (sessions, _):
            measured = [
                connection for connection in sessions if connection.server.started_here or connection.server.pid
            ]
            failures, before = {}, {}
            for round_number in range(-WARM_UP_CALLS, CPU_CALLS):
                if round_number == 0:
                    before = {connection: connection.cpu_seconds() for connection in measured}
                for connection in list(measured):
                    try:
                        await connection.search(dataset_ids=backend.dataset_ids)
                    except SERVER_ERRORS as error:
                        failures[connection.server] = report_failure(connection.server, error)
                        measured.remove(connection)
            cpu = {
                connection.server: 1000 * (connection.cpu_seconds() - before[connection]) / CPU_CALLS
                for connection in measured
            }
            first = next(iter(cpu.values()), 1)
            cells = {server: f"{ms / first:.2f} ({ms:.1f} ms)" for server, ms in cpu.items()}
            yield self._row("Server CPU a warm search / the first column's", failures | cells)
            cells = {connection.server: f"{connection.megabytes():.0f} MB" for connection in measured}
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
