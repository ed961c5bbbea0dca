"""Measures the requests, time and memory of a sync. Run it with `python -m bench.sync`.

The sync command runs as a subprocess against the fake RAGFlow. Each benchmark returns whether it met its target.
"""

import asyncio
import math
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from connector.limits import MIB
from connector.models import MARKS_KEY
from connector.ragflow.caller import PAGE
from connector.sync import marks
from connector.sync.scan import scan
from tests.fake.writes import WritableRagflow
from tests.harness import process, variables

_UNCHANGED_FILES = 5000
_NEW_FILES = 200
_LATENCY = 0.05
_LINE = b"Replace the shaft seal of the pump every 4,000 hours.\n"
_MAX_MEMORY_GROWTH = 1.25


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


@asynccontextmanager
async def _backend_and_folder(files: int, file_bytes: int) -> AsyncIterator[tuple[Any, Path]]:
    backend = await WritableRagflow().start()
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "docs")
        for number in range(files):
            path = folder / f"part{number % 50}" / f"page{number}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"%d " % number + _LINE * (file_bytes // len(_LINE)))
        try:
            yield backend, folder
        finally:
            await backend.stop()


async def _sync(backend: Any, folder: Path, **settings: int) -> Cost:
    """Run the sync command, and sample its memory until it exits."""
    started, peak = time.perf_counter(), 0
    async with process("sync", str(folder), env=variables(backend, **settings)) as child:
        while child.returncode is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, psutil.Process(child.pid).memory_info().rss)
            await asyncio.sleep(0.005)
        if child.returncode:
            raise SystemExit(f"The sync failed: {await child.communicate()}")
    return Cost(time.perf_counter() - started, peak / MIB)


async def unchanged() -> bool:
    """Check that an unchanged folder needs one listing and no writes."""
    async with _backend_and_folder(_UNCHANGED_FILES, 2000) as (backend, folder):
        dataset = backend.account.add(folder.name)
        found = scan(folder)
        for file in found.files.values():
            file_marks = marks.Marks(version=1, folder=found.name, path=file.path, digest=file.digest, generation=1)
            dataset.add(file.name, ["text"], {MARKS_KEY: file_marks.model_dump_json(exclude_none=True)})
        cost = await _sync(backend, folder)
        pages = len(backend.sent("/documents"))
    print(
        f"{_UNCHANGED_FILES:,} unchanged files: {pages} pages of the document list, {len(backend.requests)} requests "
        f"in all, {len(backend.writes)} writes, {cost.seconds:.1f} s, {cost.peak_mib:.0f} MiB"
    )
    return pages == math.ceil(_UNCHANGED_FILES / PAGE) and not backend.writes


async def concurrency() -> bool:
    """Check that uploads are batched, and that ten connections are over twice as fast as one."""
    seconds = []
    for connections in (1, 10):
        async with _backend_and_folder(_NEW_FILES, 2000) as (backend, folder):
            backend.latency = _LATENCY
            seconds.append((await _sync(backend, folder, max_connections=connections)).seconds)
    print(
        f"{_NEW_FILES} new files, {_LATENCY * 1000:.0f} ms a request: {len(backend.uploads)} uploads, "
        f"{seconds[0] / seconds[1]:.1f} times as fast as over one connection"
    )
    return len(backend.uploads) < _NEW_FILES / 10 and seconds[1] < seconds[0] / 2


async def memory() -> bool:
    """Check that peak memory does not grow with the data. The baseline folder already fills several upload batches."""
    peaks = []
    for files, file_mib in ((64, 1), (256, 1), (2, 100)):
        async with _backend_and_folder(files, file_mib * MIB) as (backend, folder):
            peaks.append((await _sync(backend, folder)).peak_mib)
        print(f"{files} files of {file_mib} MiB: peak {peaks[-1]:.0f} MiB, {peaks[-1] / peaks[0]:.2f} times the first")
    return max(peaks) < peaks[0] * _MAX_MEMORY_GROWTH


async def main() -> None:
    missed = [measure.__name__ for measure in (unchanged, concurrency, memory) if not await measure()]
    if missed:
        raise SystemExit(f"Targets missed: {', '.join(missed)}")


if __name__ == "__main__":
    asyncio.run(main())
