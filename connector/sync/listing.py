"""Listing a dataset for a sync. While its search engine is down, RAGFlow lists documents without their metadata."""

import asyncio

from connector.errors import Unavailable
from connector.ragflow.writes import Stored, Writer
from connector.sync import marks

_ATTEMPTS = 4


class Lister:
    """Returns only listings whose metadata is complete. Acting on any other would lose the metadata."""

    def __init__(self, timeout: float) -> None:
        self._pause = min(timeout / 10, 1)
        self._erased: set[str] = set()  # The ids of documents whose metadata someone has really removed.

    async def documents(self, writer: Writer) -> list[Stored]:
        history = []
        for attempt in range(_ATTEMPTS):
            await asyncio.sleep(self._pause if attempt else 0)
            listing = await writer.documents()
            missing = {stored.id for stored in listing if marks.was_marked(stored) and not stored.metadata}
            if missing <= self._erased:
                return listing
            history.append(missing)
        always_missing = missing == set.intersection(*history)
        if always_missing and any(stored.metadata for stored in listing):
            self._erased |= missing
            return listing
        raise Unavailable(
            "RAGFlow lists the synced documents without their metadata, as it does while its search engine is down. "
            "The sync has stopped, so that no metadata is lost. Sync again later. If someone has removed all the "
            "metadata, add any key to one document in RAGFlow first."
        )
