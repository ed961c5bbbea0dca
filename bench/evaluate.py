"""Compare the time of the eval command with that of its bare requests. Run it with `python -m bench.evaluate`.

The command runs as a subprocess against the fake RAGFlow. Its requests are then sent again, over as many connections.
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

import aiohttp

from bench.backend import Backend, question, serving
from connector.tasks import together
from tests.fake.server import ReceivedRequest
from tests.harness import run, variables

_QUESTIONS = 200
_ROUNDS = 3
_MAX_RATIO = 1.5


async def _time_command(backend: Backend, file: Path) -> float:
    started = time.perf_counter()
    status, _, errors = await run("eval", str(file), env=variables(backend))
    if status:
        raise SystemExit(f"The command failed: {errors}")
    return time.perf_counter() - started


async def _time_bare_requests(url: str, requests: list[ReceivedRequest], connections: int) -> float:
    """Send the requests and read the replies, without parsing them."""

    async def send(session: aiohttp.ClientSession, request: ReceivedRequest) -> None:
        headers = {"Authorization": request.headers["Authorization"]}
        async with session.request(
            request.method, request.path, params=request.query, json=request.body or None, headers=headers
        ) as response:
            await response.read()

    started = time.perf_counter()
    pool = aiohttp.TCPConnector(limit=connections)
    async with aiohttp.ClientSession(url, connector=pool, raise_for_status=True) as session:
        await together(send(session, request) for request in requests)
    return time.perf_counter() - started


async def main(latency: float) -> None:
    rows = [f'"{question(number)}",manual-{number % 100}.md,pump valve' for number in range(_QUESTIONS)]
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "questions.csv")
        file.write_text("\n".join(["question,document,answer", *rows]))
        for _ in range(_ROUNDS):
            async with serving(latency) as backend:
                command = await _time_command(backend, file)
                requests = list(backend.requests)
                connections = len({request.peer for request in requests})
                bare = await _time_bare_requests(backend.url, requests, connections)
            ratios.append(command / bare)
            print(f"eval {command:.1f} s, its {len(requests)} requests over {connections} connections {bare:.1f} s")
    print(f"{_QUESTIONS} questions at {latency * 1000:.0f} ms a request: {median(ratios):.2f} times the bare requests")
    if median(ratios) >= _MAX_RATIO:
        raise SystemExit(f"Target missed: the ratio should be under {_MAX_RATIO}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.15, help="the backend's delay in seconds")
    asyncio.run(main(parser.parse_args().latency))
