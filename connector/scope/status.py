"""The state of a dataset's index: what is being parsed, and what failed and why."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from connector.call import Call
from connector.models import Dataset, Document, Json
from connector.tasks import together, within
from connector.text import clip, count, quote

_DATASETS = 50
_WAIT_SECONDS = 5
_NAMED_FAILURES = 3
_NAME_BYTES = 120
_REASON_BYTES = 200
_LATEST_MILLISECOND = 10**14  # Some thousand years from now; later ones overflow a date.


class Status(NamedTuple):
    parsing: int = 0
    failed: int = 0
    failures: Sequence[Document] = ()  # The latest few.
    updated_ms: int | None = None  # Of the document that changed last.

    def fields(self) -> Json:
        """Empty when all is well."""
        failures = [
            {"name": clip(document.name, _NAME_BYTES), "reason": clip(document.reason, _REASON_BYTES)}
            for document in self.failures
        ]
        fields = {"parsing": self.parsing, "failed": self.failed, "failures": failures}
        return {name: value for name, value in fields.items() if value}

    def sentence(self) -> str:
        """Empty when all is well."""
        parts = []
        if self.parsing:
            parts.append(f"Still parsing: {count(self.parsing, 'document')}.")
        if self.failed:
            named = ", ".join(map(_with_reason, self.failures))
            more = ", and others" if self.failed > len(self.failures) else ""
            parts.append(f"{count(self.failed, 'document')} failed to parse: {named}{more}.")
        return " ".join(parts)


async def of_datasets(call: Call, datasets: Sequence[Dataset], most: int = _DATASETS) -> dict[str, Status]:
    """By id. Datasets past the first `most` are left out, and so are those of which RAGFlow says nothing in time."""
    asked = datasets[:most]
    wait = min(_WAIT_SECONDS, call.ragflow.seconds_left())
    found = await together(within(wait, of_dataset(call, dataset)) for dataset in asked)
    return {dataset.id: status for dataset, status in zip(asked, found, strict=True) if isinstance(status, Status)}


async def of_dataset(call: Call, dataset: Dataset) -> Status:
    latest, total = await call.ragflow.latest_documents(dataset.id)

    async def in_state(state: str) -> tuple[list[Document], int]:
        documents, number = latest, total
        if total > len(latest):
            documents, number = await call.ragflow.latest_documents(dataset.id, state)
        found = [document for document in documents if document.state == state]
        return found, number if len(found) == len(documents) else len(found)

    (_, parsing), (failures, failed) = await together(map(in_state, ("parsing", "failed")))
    refused = [document for document in latest if document.reason and document.state != "failed"]
    updated_ms = max((document.updated_ms or 0 for document in latest), default=None)
    return Status(parsing, failed + len(refused), [*failures, *refused][:_NAMED_FAILURES], updated_ms)


def utc(milliseconds: int | None) -> str | None:
    if milliseconds is None or not 0 < milliseconds < _LATEST_MILLISECOND:
        return None
    return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _with_reason(document: Document) -> str:
    name = quote(document.name, _NAME_BYTES)
    return f"{name} ({quote(document.reason, _REASON_BYTES)})" if document.reason else name
