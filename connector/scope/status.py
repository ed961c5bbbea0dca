"""Report a dataset's parse status: how many documents are being parsed, and which failed and why."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from connector.call import Call
from connector.models import Dataset, Document, Json
from connector.tasks import together, within
from connector.text import clip, count, quote

_MAX_DATASETS = 50
_TIMEOUT_SECONDS = 5
_MAX_FAILURES_SHOWN = 3
_NAME_BYTES = 120
_REASON_BYTES = 200


class Status(NamedTuple):
    """The parse status of one dataset."""

    parsing: int = 0
    failed: int = 0
    failures: Sequence[Document] = ()  # A few of the failed documents.
    updated_ms: int | None = None  # The time of the latest change to a document.

    def fields(self) -> Json:
        """Return the status as result fields. There are none if no document is being parsed or has failed."""
        failures = [
            {"name": clip(document.name, _NAME_BYTES), "reason": clip(document.reason, _REASON_BYTES)}
            for document in self.failures
        ]
        fields = {"parsing": self.parsing, "failed": self.failed, "failures": failures}
        return {name: value for name, value in fields.items() if value}

    def sentence(self) -> str:
        """Describe the status in words. The text is empty if no document is being parsed or has failed."""
        parts = []
        if self.parsing:
            parts.append(f"Still parsing: {count(self.parsing, 'document')}.")
        if self.failed:
            named = ", ".join(map(_with_reason, self.failures))
            more = ", and others" if self.failed > len(self.failures) else ""
            parts.append(f"{count(self.failed, 'document')} failed to parse: {named}{more}.")
        return " ".join(parts)


async def of_datasets(call: Call, datasets: Sequence[Dataset]) -> dict[str, Status]:
    """Return the status of the first `_MAX_DATASETS`, by id. A dataset is omitted if its request fails or is slow."""
    checked = datasets[:_MAX_DATASETS]
    timeout = min(_TIMEOUT_SECONDS, call.ragflow.seconds_left())
    found = await together(within(timeout, of_dataset(call, dataset)) for dataset in checked)
    return {dataset.id: status for dataset, status in zip(checked, found, strict=True) if isinstance(status, Status)}


async def of_dataset(call: Call, dataset: Dataset) -> Status:
    latest, total = await call.ragflow.latest_documents(dataset.id)

    async def in_state(state: str) -> tuple[list[Document], int]:
        """Return the latest documents in this state, and the number of documents in this state."""
        documents, number = latest, total
        if total > len(latest):
            documents, number = await call.ragflow.latest_documents(dataset.id, state)
        found = [document for document in documents if document.state == state]
        # Old versions ignore the state filter. Their total then counts all documents, and cannot be used.
        return found, number if len(found) == len(documents) else len(found)

    (_, parsing), (failures, failed) = await together(map(in_state, ("parsing", "failed")))
    # RAGFlow reports a file that is too large as done, with an error in its log.
    done_with_error = [document for document in latest if document.reason and document.state != "failed"]
    updated_ms = max((document.updated_ms or 0 for document in latest), default=None)
    return Status(
        parsing, failed + len(done_with_error), [*failures, *done_with_error][:_MAX_FAILURES_SHOWN], updated_ms
    )


def utc(milliseconds: int | None) -> str | None:
    """Format a timestamp as ISO 8601 in UTC, or return None if it is missing or out of range."""
    if milliseconds is None or milliseconds <= 0:
        return None
    try:
        return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
    except (OverflowError, OSError, ValueError):
        return None


def _with_reason(document: Document) -> str:
    name = quote(document.name, _NAME_BYTES)
    return f"{name} ({quote(document.reason, _REASON_BYTES)})" if document.reason else name
