"""Measure the CPU time of ragflow_code against a fake RAGFlow on loopback, as ratios within one run.

python -m bench.code [FOLDER]

The input is 1,000 generated files, or the first 1,000 Python files of FOLDER. The fake RAGFlow runs in this process,
so its CPU time is included on both sides of each ratio.
"""

import ast
import asyncio
import gc
import sys
import time
from collections.abc import Awaitable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import aiohttp

from connector.ragflow.caller import DATASETS
from tests.fake import KEY
from tests.fake.files import ServesFiles, upload
from tests.harness import connect

_FILES = 1000
_CONNECTIONS = 10
_TIMEOUT = 600
_TICK_SECONDS = 0.001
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


async def _cpu_seconds(work: Awaitable[object]) -> float:
    gc.collect()
    started = time.process_time()
    await work
    return time.process_time() - started


async def _download_and_parse(url: str, dataset: Any) -> None:
    pool = aiohttp.TCPConnector(limit=_CONNECTIONS)
    async with aiohttp.ClientSession(url, connector=pool, headers={"Authorization": f"Bearer {KEY}"}) as session:

        async def download_and_parse_file(document: Any) -> None:
            async with session.get(f"{DATASETS}/{dataset.id}/documents/{document.id}") as response:
                with suppress(SyntaxError):
                    ast.parse(await response.read())

        await asyncio.gather(*map(download_and_parse_file, dataset.documents))


async def _longest_stall(call: asyncio.Task[Any]) -> float:
    """Return the longest CPU time between two iterations of the event loop while the call runs."""
    longest = 0.0
    while not call.done():
        before = time.process_time()
        await asyncio.sleep(_TICK_SECONDS)
        longest = max(longest, time.process_time() - before)
    return longest


async def _measure(backend: Any, files: list[tuple[str, bytes]]) -> None:
    whole, tenth = backend.account.add("Whole"), backend.account.add("Tenth")
    for dataset, chosen in ((whole, files), (tenth, files[::10])):
        for name, data in [*chosen, ("probe.py", b"def bench_probe(): ...")]:
            upload(dataset, name, data)

    def ask(assistant: Any, dataset: Any) -> Any:
        return assistant.call("code", symbol="bench_probe", relation="callers", dataset_id=dataset.id)

    # Use the same garbage collector settings as mcp_app does after start-up.
    gc.freeze()
    gc.set_threshold(10_000)
    baseline = await _cpu_seconds(_download_and_parse(backend.url, whole))
    print(
        f"{len(files):,} files, {sum(len(data) for _, data in files):,} bytes; download and ast.parse: {baseline:.2f} s"
    )
    async with connect(backend, tools="code", timeout=_TIMEOUT) as assistant:
        stall = await _longest_stall(asyncio.create_task(ask(assistant, whole)))
        print(f"Longest wait of other callers during a first call: {stall:.2f} s")
    async with connect(backend, tools="code", timeout=_TIMEOUT) as assistant:
        small = await _cpu_seconds(ask(assistant, tenth))
        cold = await _cpu_seconds(ask(assistant, whole))
        print(f"First call: {cold / baseline:.2f} times that, and {cold / small:.1f} times a tenth of the files")
        for label in ("Warm call", "After an edit"):
            backend.requests.clear()
            seconds = await _cpu_seconds(ask(assistant, whole))
            print(f"{label}: {seconds / cold:.1%} of the first call; downloads: {len(backend.downloads())}")
            upload(whole, "probe.py", "def bench_probe(): return 1")


async def main(folder: str = "") -> None:
    files = [(f"package/module_{number}.py", _generate_module(number)) for number in range(_FILES)]
    if folder:
        paths = islice(sorted(Path(folder).rglob("*.py")), _FILES)
        files = [(path.relative_to(folder).as_posix(), path.read_bytes()) for path in paths]
    backend = await ServesFiles().start()
    try:
        await _measure(backend, files)
    finally:
        await backend.stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
