"""The state that all calls share: the HTTP session and the caches."""

from collections.abc import Hashable
from operator import attrgetter

from cachetools import TTLCache

from connector import limits
from connector.models import Document
from connector.ragflow.cache import Cache
from connector.ragflow.paging import MemoryBudget
from connector.ragflow.session import Session
from connector.settings import Settings

_DOCUMENT_CACHE_BYTES = 160 * limits.MIB
LIST_BUDGET_BYTES = 96 * limits.MIB


class Connector:
    """The session and caches for one RAGFlow server. Each key in these caches includes a digest of the API key."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.session = Session(settings)
        ttl, stall_timeout = settings.cache_ttl, settings.timeout / 4
        self.datasets = Cache(128, ttl, stall_timeout, size_of=attrgetter("size"))
        self.documents = Cache(4096, ttl, stall_timeout, _DOCUMENT_CACHE_BYTES, size_of=attrgetter("size"))
        # Small values have their own cache, so that they cannot evict a list that took hundreds of requests.
        self.lookups = Cache(1024, ttl, stall_timeout)
        self.hit_documents = TTLCache[Hashable, Document](4096, ttl)  # The documents of recent search hits.
        self.list_budget = MemoryBudget(LIST_BUDGET_BYTES, grace_period=stall_timeout)

    def forget(self) -> None:
        """Clear the caches, so that every caller sees the result of a write."""
        for cache in (self.datasets, self.documents, self.lookups):
            cache.clear()
        self.hit_documents.clear()

    async def close(self) -> None:
        await self.session.close()
