"""Reading lines from stdin and writing lines to stdout.

Threads do the I/O, because either stream may be a file or a Windows pipe, which asyncio cannot poll.
"""

import asyncio
import os
import queue
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from connector import limits

END_BYTES = 200  # How much of each end of an oversized line is kept, to find the request id in.


class Line(NamedTuple):
    text: str
    too_long: bool  # If true, `text` contains only the start and the end of the line.


async def read_lines() -> AsyncIterator[Line]:
    """Yield the lines of stdin until it is closed."""
    loop = asyncio.get_running_loop()
    lines = asyncio.Queue[Line | None]()
    may_read = threading.Lock()  # Released when a line has been consumed, so that the thread does not read ahead.

    def read() -> None:
        with suppress(OSError), open(0, "rb", closefd=False) as stdin:
            while may_read.acquire() and (data := stdin.readline(limits.MESSAGE_BYTES + 1)):
                too_long = len(data) > limits.MESSAGE_BYTES and not data.endswith(b"\n")
                if too_long:
                    data = data[:END_BYTES] + _read_to_line_end(stdin, data)
                loop.call_soon_threadsafe(lines.put_nowait, Line(data.decode("utf-8-sig", "replace"), too_long))
        loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line
        may_read.release()


def _read_to_line_end(stdin: BinaryIO, start: bytes) -> bytes:
    """Read the rest of the line that begins with `start`, and return only the last END_BYTES of the line."""
    tail = start[-END_BYTES:]
    while not tail.endswith(b"\n") and (rest := stdin.readline(limits.MESSAGE_BYTES)):
        tail = (tail + rest)[-END_BYTES:]
    return tail


class Stdout:
    """Writes lines to stdout through a queue. The SDK's writer is slower: it waits for a thread twice per line."""

    def __init__(self) -> None:
        self._lines = queue.SimpleQueue[str]()
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()

    def send(self, line: str) -> None:
        self._lines.put(line)

    def close(self) -> None:
        """Wait until all queued lines have been written."""
        self._lines.put("")
        self._writer.join()

    def _write_all(self) -> None:
        try:
            with open(1, "wb", closefd=False) as stdout:
                while line := self._lines.get():
                    stdout.write(line.encode())
                    stdout.flush()
        except OSError:
            os._exit(0)  # The client has closed the pipe, so nobody can receive the results of the calls in flight.
