"""Measure ragflow_code and ragflow_grep in a real server process, against a fake RAGFlow on loopback.

python -m bench.code [FOLDER]

The input is 5,000 generated files, or the first 5,000 source files of FOLDER, within the code tool's limits.
Every figure is a count, or a ratio within one run.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from connector import limits
from connector.models import SOURCE_SUFFIXES
from tests.fake.files import ServesFiles, upload
from tests.harness import sidecar, variables
from tests.http_client import assistant_at, bearer

Files = list[tuple[str, bytes]]

_FILES = 5000
_SIDECAR_BYTES = 512 * limits.MIB  # The memory limit in compose.yaml.
_TOKEN = "bench-token"
_TIMEOUT = 600
_POLL_SECONDS = 0.05
_GREP_TEXTS = [f"helper_{number}(" for number in range(11, 18)]  # Each is new to the server, which remembers searches.
_PROBE = ("probe.py", b"def bench_probe(): ...")
_MODULE = '''\
from .module_{previous} import Worker{previous}, helper_{previous}


def helper_{number}(value: int) -> int:
    """One step in a chain of calls through every file."""
    return helper_{previous}(value) + len(str(value))


class Worker{number}:
    def __init__(self, other: Worker{previous}) -> None:
        self.other = other
'''
_METHOD = """
    def step_{step}(self, jobs):
        for job in jobs:
            if job.ready():
                self.other.step_{step}([helper_{number}(job.size)])
"""


def _generate_module(number: int) -> bytes:
    methods = "".join(_METHOD.format(number=number, step=step) for step in range(10))
    return (_MODULE.format(number=number, previous=max(number - 1, 0)) + methods).encode()


def _source_files(folder: Path) -> Iterator[tuple[str, bytes]]:
    room = limits.SOURCE_BYTES - limits.MIB
    for path in sorted(folder.rglob("*")):
        if path.suffix in SOURCE_SUFFIXES and path.is_file() and path.stat().st_size <= room:
            room -= path.stat().st_size
            yield path.relative_to(folder).as_posix(), path.read_bytes()


class _Server:
    """A server process and a client of it."""

    def __init__(self, pid: int, assistant: Any) -> None:
        self.process = psutil.Process(pid)
        self.assistant = assistant
        self.peak_bytes = 0

    async def code(self, dataset: str) -> None:
        await self.assistant.call("code", symbol="bench_probe", relation="impact", dataset_id=dataset)

    async def grep(self, dataset: str, text: str, **options: object) -> Any:
        result = await self.assistant.call("grep", text=text, dataset_ids=[dataset], **options)
        assert not result["notes"][0].startswith("Partial"), result["notes"]
        return result

    async def search(self) -> None:
        await self.assistant.search("pump", dataset_ids=["Small"])

    async def cpu_seconds(self, work: Awaitable[object]) -> float:
        before = sum(self.process.cpu_times()[:2])
        await work
        return sum(self.process.cpu_times()[:2]) - before

    async def watch_memory(self) -> None:
        while True:
            self.peak_bytes = max(self.peak_bytes, self.process.memory_info().rss)
            await asyncio.sleep(_POLL_SECONDS)

    def print_peak(self, label: str) -> None:
        share = self.peak_bytes / _SIDECAR_BYTES
        print(f"Peak memory {label}: {share:.0%} of the sidecar's limit ({self.peak_bytes // limits.MIB} MiB)")


@asynccontextmanager
async def _start_server(backend: Any) -> AsyncIterator[_Server]:
    env = variables(backend, tools="code,grep", timeout=_TIMEOUT, cache_ttl=10 * _TIMEOUT, MCP_AUTH_TOKEN=_TOKEN)
    async with sidecar(env) as child, assistant_at(f"{child.url}/mcp", bearer(_TOKEN), timeout=_TIMEOUT) as assistant:
        server = _Server(child.pid, assistant)
        # The first calls import modules, which should not count.
        await server.code("Small")
        await server.grep("Small", "pump", ignore_case=True)
        await server.search()
        watcher = asyncio.create_task(server.watch_memory())
        try:
            yield server
        finally:
            watcher.cancel()


async def _seconds(work: Awaitable[object]) -> float:
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


async def _measure_other_callers(server: _Server, label: str, work: Callable[[], Awaitable[object]]) -> None:
    idle = median([await _seconds(server.search()) for _ in range(9)])
    call = asyncio.ensure_future(_seconds(work()))
    longest = 0.0
    while not call.done():
        longest = max(longest, await _seconds(server.search()))
        await asyncio.sleep(_POLL_SECONDS)
    print(
        f"Longest search by another caller during {label}: {longest / await call:.1%} of that call, "
        f"and {longest / idle:.0f} times an idle search ({longest:.2f} s)"
    )


async def _measure_code(backend: Any, whole: Any) -> None:
    async with _start_server(backend) as server:
        small = await server.cpu_seconds(server.code("Tenth"))
    async with _start_server(backend) as server:
        first = await server.cpu_seconds(server.code("Whole"))
        print(f"First code call: {first / small:.1f} times the CPU time for a tenth of the files ({first:.1f} s)")
        server.print_peak("of the first call")
        for label in ("Warm code call", "After an edit"):
            backend.requests.clear()
            seconds = await server.cpu_seconds(server.code("Whole"))
            print(f"{label}: {seconds / first:.1%} of the first call's CPU time; downloads: {len(backend.downloads())}")
            upload(whole, _PROBE[0], "def bench_probe(): return 1")


async def _measure_grep(backend: Any, server: _Server, files: Files) -> None:
    await server.grep("Whole", "pump")  # This reads the files that the code tool skips.
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        for flags, ignore_case in (("-rF", False), ("-rFi", True)):
            backend.requests.clear()
            tool, program = [], []
            for text in _GREP_TEXTS:
                tool.append(await _seconds(server.grep("Whole", text, ignore_case=ignore_case)))
                started = time.perf_counter()
                subprocess.run(["grep", flags, text, folder], capture_output=True, check=False)
                program.append(time.perf_counter() - started)
            print(
                f"Warm grep: {median(tool) / median(program):.1f} times as long as grep {flags} "
                f"({median(tool):.3f} s); downloads: {len(backend.downloads())}"
            )


async def _measure(backend: Any, files: Files) -> None:
    print(f"{len(files):,} files, {sum(len(data) for _, data in files):,} bytes")
    filler = b"A line of filler text.\n" * 10_000
    larger_than_cache = [(f"{number}.md", filler) for number in range(limits.FILE_CACHE_BYTES * 5 // 4 // len(filler))]
    datasets = {}
    for name, chosen in {"Whole": files, "Tenth": files[::10], "Small": [], "Filler": larger_than_cache}.items():
        datasets[name] = backend.account.add(name)
        for path, data in [*chosen, _PROBE]:
            upload(datasets[name], path, data)
    datasets["Small"].add("pump.pdf", ["The pump has a seal."])

    await _measure_code(backend, datasets["Whole"])
    async with _start_server(backend) as server:
        await _measure_other_callers(server, "a first grep", lambda: server.grep("Filler", "pump"))
        await _measure_other_callers(server, "a first code call", lambda: server.code("Whole"))
        await _measure_grep(backend, server, files)
        server.print_peak("with a full cache and the graph")


async def main(folder: str = "") -> None:
    files = [(f"package/module_{number}.py", _generate_module(number)) for number in range(_FILES)]
    if folder and not (files := list(islice(_source_files(Path(folder)), _FILES))):
        sys.exit(f"{folder} contains no source files. Name a folder with {', '.join(SOURCE_SUFFIXES)} files.")
    backend = await ServesFiles().start()
    try:
        await _measure(backend, files)
    finally:
        await backend.stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
