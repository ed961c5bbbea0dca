"""The log: one line a record on stderr, with no secret and no traceback."""

import logging
import traceback
from pathlib import Path

from connector.settings import Settings
from connector.text import clip, one_line, redact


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
        return f"{self.formatTime(record)} {record.levelname} {clip(one_line(redact(message, *self._secrets)), 1000)}"


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine(settings.api_key, settings.auth_token))
    level = logging.getLevelNamesMapping()[settings.log_level]
    # Below WARNING, libraries log whole messages.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("mcp.server.sse").setLevel(logging.CRITICAL)  # It logs a caller's bad request as our error.
    logging.getLogger("connector").setLevel(level)
