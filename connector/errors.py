"""Failures that a user can act on. Each message gives the cause, then the next step."""

import re
from typing import NamedTuple, Self

from connector import limits
from connector.text import clip, encodable


class FailedReply(NamedTuple):
    """The details of the reply that caused an error."""

    status: int | None = None  # The HTTP status.
    code: int | None = None  # RAGFlow's error code, from the body.
    message: str = ""  # RAGFlow's error message, with secrets masked.


class ConnectorError(Exception):
    """The base class of the connector's errors. To tell errors apart, use the type and `reply`, never the message."""

    reply = FailedReply()

    def __init__(self, message: str) -> None:
        super().__init__(clip(encodable(message), limits.ERROR_BYTES))

    def from_reply(self, reply: FailedReply) -> Self:
        """Attach the reply that caused this error, and return the error."""
        self.reply = reply
        return self

    @property
    def status(self) -> int | None:
        return self.reply.status

    @property
    def code(self) -> int | None:
        return self.reply.code


class SettingsError(ConnectorError):
    """A flag or variable is malformed or missing."""


class ArgumentError(ConnectorError):
    """A tool's argument is invalid."""


class Busy(ConnectorError):
    """Too many calls are in flight."""


class Missing(ConnectorError):
    """A dataset, document or other object does not exist for this caller. A stale cache can be the cause.

    RAGFlow uses the same code for denied access and for some invalid arguments, so those raise this error too.
    """


class OwnerOnly(Missing):
    """RAGFlow lists a document for this key, but does not serve its file."""

    def __init__(self) -> None:
        super().__init__("Up to 0.25.3, RAGFlow serves files only to the dataset's owner. Use that key.")


class Unavailable(ConnectorError):
    """RAGFlow cannot be reached, or is overloaded."""


class TimedOut(Unavailable):
    """The call's deadline passed."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "RAGFlow did not answer in time. Try again, name fewer datasets, or raise RAGFLOW_TIMEOUT "
            "if its models are slow."
        )


class CutShort(Unavailable):
    """A reply is incomplete, although its connection closed normally."""


class UnknownRoute(ConnectorError):
    """The server has no such route, so the request did nothing."""


class KeyRejected(ConnectorError):
    """RAGFlow does not accept the API key."""


class Refused(ConnectorError):
    """The request failed, and refreshing the cache would not help."""


class WindowTooWide(Refused):
    """RAGFlow does not rank that many hits at once."""


class TooLarge(Refused):
    """RAGFlow's reply is over a limit."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or f"RAGFlow's reply is over the limit of {limits.REPLY_BYTES // limits.MIB} MiB or "
            f"{limits.REPLY_VALUES:,} values. Ask for less, or parse the documents into smaller chunks."
        )


class ModelFailed(Refused):
    """An embedding, rerank or chat model behind RAGFlow failed."""


def validation_reason(message: str) -> str:
    """Reword a Pydantic error message, so that it can follow "X is not valid:"."""
    reason = re.sub(r"^Value error, |, unable to .*| after validation", "", message)
    return re.sub(r"^(Input|String|List|Value) should", "it should", reason)
