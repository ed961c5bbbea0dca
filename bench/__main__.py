"""Measure MCP servers for RAGFlow side by side, against a fake RAGFlow on loopback."""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from bench import cpu, growth, questions
from bench.client import Server
from bench.measures import SERVER_ERRORS, Comparison, Row
from tests.fake import KEY

_SERVERS = f"""\
Describe a server by a name and any of these options:
  command=COMMAND  starts the server in an empty folder, with RAGFLOW_BASE_URL and RAGFLOW_API_KEY set;
                   {{backend}}, {{key}} and {{port}} are replaced by those two values and a free port
  url=URL          the streamable HTTP address, which may contain {{port}} (default: use stdio)
  tool=NAME        the search tool (default: {Server.tool})
  pid=NUMBER       the process of a server that is already running, to measure its CPU and memory

A name without options means this project's server. A server with a URL and no command must already point at
127.0.0.1 on --backend-port, with the key {KEY}; measurements that need a fresh start skip it.
Growth and long-run memory are measured only on the first server.
"""


async def _print_table(header: Row, rows: AsyncIterator[Row]) -> None:
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    async for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


async def _run(servers: list[Server], backend_port: int, calls: int) -> None:
    await _print_table(["Measure", *(server.name for server in servers)], Comparison(servers, backend_port).rows())
    if servers[0].started_here:
        await _print_table(growth.HEADER, growth.rows(servers[0]))
        if calls:
            print(await growth.memory(servers[0], calls))


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench", description=__doc__, epilog=_SERVERS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--server", action="append", nargs="+", metavar=("NAME", "KEY=VALUE"), help="a server to measure; repeatable"
    )
    parser.add_argument("--backend-port", type=int, default=0, help="the fake RAGFlow's port (default: a free one)")
    parser.add_argument("--calls", type=int, default=20_000, help="searches in the long-run memory test; 0 skips it")
    parser.add_argument(
        "--questions", type=Path, nargs="+", metavar="FILE", help="measure only CPU, on the chunks of question files"
    )
    arguments = parser.parse_args()
    try:
        servers = [
            Server(name, **dict(option.split("=", 1) for option in options))
            for name, *options in arguments.server or [["This server"]]
        ]
    except (TypeError, ValueError):
        parser.error("write a server as NAME [command=COMMAND] [url=URL] [tool=NAME] [pid=NUMBER]")
    if not arguments.backend_port and not all(server.started_here for server in servers):
        parser.error("a server with a URL and no command needs --backend-port")
    try:
        if arguments.questions:
            rows = cpu.rows(servers, arguments.backend_port, questions.read(arguments.questions))
            asyncio.run(_print_table(["Server CPU for a warm search", *(server.name for server in servers)], rows))
        else:
            asyncio.run(_run(servers, arguments.backend_port, arguments.calls))
    except (*SERVER_ERRORS, OSError) as error:
        sys.exit(f"The benchmark stopped: {error!r}")


if __name__ == "__main__":
    main()
