"""The log: one line a record on stderr, with no secret and no traceback."""

import logging
import queue
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path

from connector.settings import Settings
from connector.text import clip, one_line, redact

_LINE_BYTES = 1000
_WAITING_LINES = 1000
_DRAIN_SECONDS = 1


class _OneLine(logging.Formatter):
    def __init__(self, *secrets: str) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text may quote a question or a key. Its type and place are enough to find it.
            places = [
                f"{Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)
            ]
            message += f" ({type(error).__name__} at {' > '.join(places[-3:])})"
        line = clip(one_line(redact(message, *self._secrets)), _LINE_BYTES)
        return f"{self.formatTime(record)} {record.levelname} {line}"


class _Dropping(QueueHandler):
    def __init__(self) -> None:
        self.waiting = queue.SimpleQueue[logging.LogRecord]()
        super().__init__(self.waiting)

    def enqueue(self, record: logging.LogRecord) -> None:
        if self.waiting.qsize() < _WAITING_LINES:
            self.waiting.put(record)


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine(*settings.secrets))
    level = logging.getLevelNamesMapping()[settings.log_level]
    # Below WARNING, libraries log whole messages.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("mcp.server.sse").setLevel(logging.CRITICAL)  # It logs a caller's bad request as our error.
    logging.getLogger("connector").setLevel(level)


@contextmanager
def without_blocking(settings: Settings) -> Iterator[None]:
    """Write the log from a thread. If nobody reads stderr, lines are dropped and calls go on."""
    handler = _Dropping()
    handler.setFormatter(_OneLine(*settings.secrets))
    writer = QueueListener(handler.waiting, logging.StreamHandler())
    writer.start()
    root = logging.getLogger()
    direct, root.handlers = root.handlers, [handler]
    try:
        yield
    finally:
        root.handlers = direct
        draining = threading.Thread(target=writer.stop, daemon=True)
        draining.start()
        draining.join(_DRAIN_SECONDS)
