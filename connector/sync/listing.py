"""Lists a dataset's documents, and checks that their metadata is complete.

While its search engine is down, RAGFlow lists documents without their metadata. A sync that acted on such a listing
would lose that metadata.
"""

import asyncio

from connector.errors import Unavailable
from connector.ragflow.writes import RemoteDocument, Writer
from connector.sync import marks

_ATTEMPTS = 4


class Lister:
    """Lists documents for one run, and remembers which of them really have no metadata."""

    def __init__(self, timeout: float) -> None:
        self._pause = min(timeout / 10, 1)
        self._erased_ids: set[str] = set()  # The ids of documents whose metadata a user has removed.

    async def documents(self, writer: Writer) -> list[RemoteDocument]:
        """List the documents, retrying while marked documents lack metadata. Raises Unavailable if that persists."""
        history = []
        for attempt in range(_ATTEMPTS):
            await asyncio.sleep(self._pause if attempt else 0)
            listing = await writer.documents()
            missing = {remote.id for remote in listing if marks.was_marked(remote) and not remote.metadata}
            if missing <= self._erased_ids:
                return listing
            history.append(missing)
        # If the same documents lacked metadata every time while others had some, the search engine is working.
        always_missing = missing == set.intersection(*history)
        if always_missing and any(remote.metadata for remote in listing):
            self._erased_ids |= missing
            return listing
        raise Unavailable(
            "RAGFlow lists the synced documents without their metadata, as it does while its search engine is down. "
            "The sync has stopped, so that no metadata is lost. Sync again later. If someone has removed all the "
            "metadata, add any key to one document in RAGFlow first."
        )
