"""Logging to stderr. Each record is one line, without secrets or a traceback."""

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

_MAX_LINE_BYTES = 1000
_MAX_QUEUED_LINES = 1000
_DRAIN_SECONDS = 1


class _OneLineFormatter(logging.Formatter):
    def __init__(self, *secrets: str) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote a question or a key, so log only its type and innermost frames.
            frames = traceback.extract_tb(error.__traceback__)[-3:]
            locations = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
            message += f" ({type(error).__name__} at {' > '.join(locations)})"
        line = clip(one_line(redact(message, *self._secrets)), _MAX_LINE_BYTES)
        return f"{self.formatTime(record)} {record.levelname} {line}"


class _DroppingQueueHandler(QueueHandler):
    """Queues log records, and drops new records while the queue is full."""

    def __init__(self) -> None:
        self.records = queue.SimpleQueue[logging.LogRecord]()
        super().__init__(self.records)

    def enqueue(self, record: logging.LogRecord) -> None:
        if self.records.qsize() < _MAX_QUEUED_LINES:
            self.records.put(record)


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLineFormatter(*settings.secrets))
    level = logging.getLevelNamesMapping()[settings.log_level]
    # Libraries stay at WARNING or above. At lower levels they log whole MCP messages, including questions.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    # This logger reports a caller's malformed request as a server error.
    logging.getLogger("mcp.server.sse").setLevel(logging.CRITICAL)
    logging.getLogger("connector").setLevel(level)


@contextmanager
def non_blocking(settings: Settings) -> Iterator[None]:
    """Write the log from a thread during the block. If nobody reads stderr, drop lines instead of blocking calls."""
    handler = _DroppingQueueHandler()
    handler.setFormatter(_OneLineFormatter(*settings.secrets))
    writer = QueueListener(handler.records, logging.StreamHandler())
    writer.start()
    root = logging.getLogger()
    previous_handlers = root.handlers
    root.handlers = [handler]
    try:
        yield
    finally:
        root.handlers = previous_handlers
        # stop() blocks until the queue is written, which never happens if nobody reads stderr.
        draining = threading.Thread(target=writer.stop, daemon=True)
        draining.start()
        draining.join(_DRAIN_SECONDS)
