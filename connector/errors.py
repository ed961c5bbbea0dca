"""Failures that a user can act on. Each message gives the cause, then the next step."""

from connector import limits
from connector.text import clip, encodable


class ConnectorError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(clip(encodable(message), limits.ERROR_BYTES))


class SettingsError(ConnectorError):
    """A flag or variable is malformed or missing."""


class ArgumentError(ConnectorError):
    """A tool's argument is wrong."""


class Busy(ConnectorError):
    """Too many calls are in flight."""


class Missing(ConnectorError):
    """Something named does not exist for this caller. A stale cache can be the cause."""


class Unavailable(ConnectorError):
    """RAGFlow cannot be reached, or is overloaded."""


class TimedOut(Unavailable):
    """The call's deadline passed."""

    def __init__(self) -> None:
        super().__init__(
            "RAGFlow did not answer in time. Try again, name fewer datasets, or raise RAGFLOW_TIMEOUT "
            "if its models are slow."
        )


class UnknownRoute(ConnectorError):
    """The server has no such route, so the request did nothing."""


class KeyRejected(ConnectorError):
    """RAGFlow does not accept the API key."""


class Refused(ConnectorError):
    """The server got the request and failed it."""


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
