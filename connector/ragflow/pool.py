"""What outlives a call: the session and the caches."""

from collections.abc import Hashable
from operator import attrgetter

from cachetools import TTLCache

from connector import limits
from connector.models import Document
from connector.ragflow.cache import Cache
from connector.ragflow.memory import Allowance
from connector.ragflow.session import Session
from connector.settings import Settings

_DOCUMENT_BYTES = 160 * limits.MIB
READING_BYTES = 96 * limits.MIB


class Connector:
    """Shared by all callers. Every cache key starts with a digest of the caller's credential."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.session = Session(settings)
        ttl, patience = settings.cache_ttl, settings.timeout / 4
        self.datasets = Cache(128, ttl, patience, weigh=attrgetter("size"))
        self.documents = Cache(4096, ttl, patience, _DOCUMENT_BYTES, weigh=attrgetter("size"))
        # Small entries live apart, so that they do not push out a list that took hundreds of requests.
        self.lookups = Cache(1024, ttl, patience)
        self.documents_hit = TTLCache[Hashable, Document](4096, ttl)
        self.reading = Allowance(READING_BYTES, patience)  # For the long lists that are being read at one time.

    def forget(self) -> None:
        """After a write, so that every caller sees it."""
        for cache in (self.datasets, self.documents, self.lookups):
            cache.forget()
        self.documents_hit.clear()

    async def close(self) -> None:
        await self.session.close()
