"""What outlives a call: the session and the caches."""

from collections.abc import Hashable

from cachetools import TTLCache

from connector.models import Document
from connector.ragflow.cache import Cache
from connector.ragflow.session import Session
from connector.settings import Settings


class Connector:
    """Shared by all callers. Every cache key starts with a digest of the caller's credential."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.session = Session(settings)
        ttl, patience = settings.cache_ttl, settings.timeout / 4
        self.datasets = Cache(32, ttl, patience)
        self.documents = Cache(128, ttl, patience)
        # Small entries live apart, so that they do not push out a list that took hundreds of requests.
        self.lookups = Cache(1024, ttl, patience)
        self.documents_hit = TTLCache[Hashable, Document](4096, ttl)

    async def close(self) -> None:
        await self.session.close()
