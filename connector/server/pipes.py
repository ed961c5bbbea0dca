"""The lines of stdin and stdout. Threads move them, because either may be a file or a Windows pipe."""

import asyncio
import os
import queue
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

from connector import limits

END_BYTES = 200


class Line(NamedTuple):
    text: str
    too_long: bool  # Then `text` is only the line's two ends.


async def read_lines() -> AsyncIterator[Line]:
    loop = asyncio.get_running_loop()
    lines = asyncio.Queue[Line | None]()
    wanted = threading.Lock()  # Held until the last line has been taken, so that the thread reads no further ahead.

    def read() -> None:
        with suppress(OSError), open(0, "rb", closefd=False) as stdin:
            while wanted.acquire() and (data := stdin.readline(limits.MESSAGE_BYTES + 1)):
                too_long = len(data) > limits.MESSAGE_BYTES and not data.endswith(b"\n")
                if too_long:
                    tail = data[-END_BYTES:]
                    while not tail.endswith(b"\n") and (rest := stdin.readline(limits.MESSAGE_BYTES)):
                        tail = (tail + rest)[-END_BYTES:]
                    data = data[:END_BYTES] + tail
                loop.call_soon_threadsafe(lines.put_nowait, Line(data.decode("utf-8-sig", "replace"), too_long))
        loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line
        wanted.release()


class Stdout:
    """Queues each line, where the SDK's own writer would wait for a thread twice."""

    def __init__(self) -> None:
        self._lines = queue.SimpleQueue[str]()
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()

    def send(self, line: str) -> None:
        self._lines.put(line)

    def close(self) -> None:
        self._lines.put("")
        self._writer.join()

    def _write_all(self) -> None:
        try:
            with open(1, "wb", closefd=False) as stdout:
                while line := self._lines.get():
                    stdout.write(line.encode())
                    stdout.flush()
        except OSError:
            os._exit(0)  # The client has gone, so the calls in flight serve nobody.
