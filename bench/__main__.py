"""Measure MCP servers for RAGFlow side by side, against a fake RAGFlow on loopback."""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from bench import cpu, growth, questions
from bench.client import Server
from bench.measures import FAULTS, Comparison, Row
from tests.fake import KEY

_SERVERS = f"""\
A server is a name and any of:
  command=COMMAND  starts it in an empty folder, with RAGFLOW_BASE_URL and RAGFLOW_API_KEY set;
                   {{backend}}, {{key}} and {{port}} stand for those two and for a free port
  url=URL          its streamable HTTP address, in which {{port}} works too; without it, stdio
  tool=NAME        its search tool (default: {Server.tool})
  pid=NUMBER       for the CPU and memory of a server that is running already

A name alone is this project's server. A server with a URL and no command must already point at
127.0.0.1 on --backend-port, with the key {KEY}; it gets no figure that needs a fresh start.
Growth and the long run are measured on the first server.
"""


async def _table(heads: Row, rows: AsyncIterator[Row]) -> None:
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    async for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


async def _run(servers: list[Server], backend_port: int, calls: int) -> None:
    await _table(["Measure", *(server.name for server in servers)], Comparison(servers, backend_port).rows())
    if servers[0].started_here:
        await _table(growth.HEADS, growth.rows(servers[0]))
        if calls:
            print(await growth.memory(servers[0], calls))


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench", description=__doc__, epilog=_SERVERS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--server", action="append", nargs="+", metavar=("NAME", "KEY=VALUE"), help="a column")
    parser.add_argument("--backend-port", type=int, default=0, help="the fake RAGFlow's port (default: a free one)")
    parser.add_argument("--calls", type=int, default=20_000, help="searches in the long run; 0 skips it")
    parser.add_argument(
        "--questions", type=Path, nargs="+", metavar="FILE", help="measure only CPU, on the chunks of question files"
    )
    given = parser.parse_args()
    try:
        servers = [
            Server(name, **dict(option.split("=", 1) for option in options))
            for name, *options in given.server or [["This server"]]
        ]
    except (TypeError, ValueError):
        parser.error("write a server as NAME [command=COMMAND] [url=URL] [tool=NAME] [pid=NUMBER]")
    if not given.backend_port and not all(server.started_here for server in servers):
        parser.error("a server with a URL and no command needs --backend-port")
    try:
        if given.questions:
            rows = cpu.rows(servers, given.backend_port, questions.read(given.questions))
            asyncio.run(_table(["Server CPU for a warm search", *(server.name for server in servers)], rows))
        else:
            asyncio.run(_run(servers, given.backend_port, given.calls))
    except (*FAULTS, OSError) as error:
        sys.exit(f"The benchmark stopped: {error!r}")


if __name__ == "__main__":
    main()
