"""Deciding whether cached data is fresh enough for a call, and updating the data if it is not.

A cached list can be updated in two ways:

- A *reload* reads every page again. Only a reload shows edited metadata, because RAGFlow does not change a document's
  update time for that.
- A *check* reads the most recently updated rows and the total, usually with one request. It shows uploads, parses,
  deletions, names and enabled flags. For a short list, or after a deletion, a check becomes a reload.

A search skips the check of a list of documents while its dataset's version stays the same. Renaming or disabling a
document does not change that version.
"""

import asyncio
import math
import time
import weakref
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar, cast

from connector import limits
from connector.errors import ConnectorError, Missing, Refused
from connector.models import Chunk, Dataset, Document
from connector.ragflow import endpoints, parse
from connector.ragflow.cache import Cache, Entry
from connector.ragflow.caller import DATASETS, Caller
from connector.ragflow.paging import MAX_LIST_BYTES, ROWS_PER_PAGE, Listing, Page, PagedEndpoint
from connector.tasks import together, within

_MAX_DATASET_LIST_AGE = 30  # Seconds. A search checks a list of datasets that is older.
_OPTIONAL_CHECK_TIMEOUT = 3  # Seconds.
_MAX_CHEAP_PAGES = 10  # Document lists that take more requests in total count as long lists in `renew`.
_MAX_CHECK_PAGES = 5  # If more pages of rows have changed, the list is reloaded.
_SHORT_DATASET_LIST = 3 * ROWS_PER_PAGE

_DATASETS_ENDPOINT = PagedEndpoint(DATASETS, "datasets", parse.dataset)

T = TypeVar("T")
DatedRow = TypeVar("DatedRow", Dataset, Document)


class ListCache:
    """One caller's access to the connector's caches. All times are on the monotonic clock.

    At first, a caller accepts every entry that has not expired. After `renew`, it reloads or checks every entry that
    was fetched before its own call.
    """

    def __init__(self, caller: Caller) -> None:
        self.used_old_entry = False  # Whether the call has used data that was fetched before it started.
        # The caller owns this object. A reference cycle would keep the call's lists in memory long after the call.
        self._caller: Caller = weakref.proxy(caller)
        self._connector = caller.connector
        self._restarted_at = -math.inf
        self._reload_before = -math.inf  # An entry that was fetched before this time is fetched again.
        self._reload_long_lists_before = -math.inf  # The same for long document lists and the list of datasets.

        # What the call has read. A long-lived caller keeps only the list of datasets.
        self._datasets: Listing[Dataset] | None = None
        self._datasets_lock = asyncio.Lock()
        self._document_lists = defaultdict[str, dict[str, Listing[Document]]](dict)  # By dataset id and name filter.
        self._list_sizes: dict[Hashable, int] = {}
        self._total_list_size = 0

    def _call_start(self) -> float:
        return max(self._caller.call_start(), self._restarted_at)

    def renew(self, long_lists: bool) -> bool:
        """From now on, reload the entries from before this call. Return whether the call has used such an entry.

        Without `long_lists`, the list of datasets and long document lists are checked instead of reloaded.
        """
        self._reload_before = self._call_start()
        if long_lists:
            self._reload_long_lists_before = self._reload_before
        used_old_entry, self.used_old_entry = self.used_old_entry, False
        return used_old_entry

    def restart(self) -> None:
        """Renew as if the call started now, so that the entries which it has fetched itself count as old too."""
        self._restarted_at = time.monotonic()
        self.renew(long_lists=False)

    def renew_after(self, error: Missing) -> bool:
        """Renew if stale data could have caused `error`. Return whether a retry is worthwhile."""
        is_from_ragflow = error.status is not None
        if is_from_ragflow and self._document_lists:
            # RAGFlow refuses a whole search for one unknown document, which may have been deleted during this call.
            self.restart()
            return True
        return self.renew(long_lists=False)

    async def datasets(self, current: bool) -> dict[str, Dataset]:
        """Return the datasets by id. With `current`, check a list that was cached before this call."""
        call_start, reload_before = self._call_start(), self._reload_long_lists_before
        check_before = call_start if current else self._reload_before
        get = partial(self._get_list, self._connector.datasets, _DATASETS_ENDPOINT, reload_before, check_before)
        if check_before == -math.inf:
            self._datasets = await get()
            return self._datasets.rows
        async with self._datasets_lock:  # The tasks of a call share one check.
            listing = self._datasets
            if not (listing and listing.started >= reload_before and listing.checked >= call_start):
                listing = self._datasets = await get()
            return listing.rows

    def datasets_age(self) -> float:
        """Return how many seconds before this call the last result of `datasets` was known to be up to date."""
        return self._call_start() - self._datasets.checked if self._datasets else 0

    async def check_datasets_if_due(self, selected: Sequence[Dataset]) -> bool:
        """Check the list of datasets if it is old, or if a selected dataset is empty and may have been filled since.

        Return whether the list was checked. If the check fails or is slow, a search goes on with the cached list.
        """
        max_age = 0 if any(dataset.empty for dataset in selected) else _MAX_DATASET_LIST_AGE
        if self.datasets_age() <= max_age:
            return False
        return not isinstance(await within(_OPTIONAL_CHECK_TIMEOUT, self.datasets(current=True)), ConnectorError)

    async def documents(self, dataset_id: str, name_part: str) -> list[Document]:
        """Return the checked list of a dataset's documents whose names contain `name_part`."""
        return await self._documents([dataset_id], name_part, self._reload_before)

    async def documents_of(self, datasets: Sequence[Dataset]) -> list[Document]:
        """Return the checked lists of all documents in these datasets."""
        pages = sum(math.ceil((dataset.document_count or 1) / ROWS_PER_PAGE) for dataset in datasets)
        reload_before = self._reload_long_lists_before if pages > _MAX_CHEAP_PAGES else self._reload_before
        return await self._documents([dataset.id for dataset in datasets], "", reload_before)

    async def current_documents(self, datasets: Sequence[Dataset]) -> list[Document]:
        """Return all documents in these datasets, and check each list whether or not its dataset has changed."""
        cache, reload_before, call_start = self._connector.documents, self._reload_long_lists_before, self._call_start()
        get = partial(self._get_list, cache, always_check=True)
        listings = await together(
            get(_documents_endpoint(dataset.id, ""), reload_before, call_start, dataset.version) for dataset in datasets
        )
        return [document for listing in listings for document in listing.rows.values()]

    async def _documents(self, dataset_ids: Sequence[str], name_part: str, reload_before: float) -> list[Document]:
        call_start = self._call_start()
        datasets = await self.datasets(current=True)

        async def get(dataset_id: str) -> Iterable[Document]:
            version = datasets[dataset_id].version if dataset_id in datasets else None

            def is_reusable(listing: Listing[Document]) -> bool:
                return listing.started >= reload_before and listing.version == version

            # A retry reuses the call's own list, which the cache may have evicted since the first attempt.
            call_lists = {} if self._caller.is_long_lived else self._document_lists[dataset_id]
            if name_part in call_lists and is_reusable(call_lists[name_part]):
                self.used_old_entry |= call_lists[name_part].started < call_start
            else:
                call_lists.pop(name_part, None)  # Free the outdated list before reading the new list.
                cache, endpoint = self._connector.documents, _documents_endpoint(dataset_id, name_part)
                call_lists[name_part] = await self._get_list(cache, endpoint, reload_before, call_start, version)
            return call_lists[name_part].rows.values()

        return list(chain.from_iterable(await together(map(get, dataset_ids))))

    def peek_document(self, dataset_id: str, document_id: str) -> Document | None:
        """Return a document from this call's lists or from the caches, without a request."""
        for listing in self._document_lists.get(dataset_id, {}).values():
            if document_id in listing.rows:
                return listing.rows[document_id]
        if found := self._connector.lookups.peek((self._caller.tenant, ("document", dataset_id, document_id))):
            document: Document = found[0][0]  # The cached result of `Ragflow.document`.
            return document
        cached = self._connector.documents.peek(self._key(_documents_endpoint(dataset_id, "")))
        return cached.rows.get(document_id) if cached else None

    def remember_hits(self, hits: Iterable[Chunk]) -> None:
        """Cache the documents of these hits. Metadata can be large, so only the `url` that results show is kept."""
        for hit in hits:
            url = {key: value for key, value in hit.metadata.items() if key == "url"}
            self._connector.hit_documents[self._caller.tenant, hit.document_id] = hit.document._replace(metadata=url)

    def hit_document(self, document_id: str) -> Document | None:
        """Return the document of a recent hit. Its age is not recorded, so after `renew` it is not used."""
        if self._reload_before > -math.inf:
            return None
        document = self._connector.hit_documents.get((self._caller.tenant, document_id))
        self.used_old_entry |= document is not None
        return document

    async def get_value(self, cache: Cache, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        """Return a cached value that is not a paged list, and call `fetch` if there is no fresh one."""
        call_start = self._call_start()
        entry = await self.get_entry(cache, (self._caller.tenant, key), fetch, self._reload_before)
        self.used_old_entry |= entry.started < call_start
        return cast(T, entry.result)

    async def get_entry(
        self, cache: Cache, key: Hashable, fetch: Callable[[], Awaitable[object]], since: float
    ) -> Entry:
        """Call `Cache.get`, and count the hit or miss."""
        requested_at = time.monotonic()
        entry = await cache.get(key, fetch, since, self._caller.deadline())
        if entry.started < requested_at:
            self._caller.cache_hits += 1
        else:
            self._caller.cache_misses += 1
        return entry

    def count_memory(self, key: Hashable, size: int) -> None:
        """Count a list toward the call's memory limit. The cache's limit does not cover lists that calls still use."""
        if self._caller.is_long_lived:
            return
        self._total_list_size += size - self._list_sizes.get(key, 0)
        self._list_sizes[key] = size
        if self._total_list_size > MAX_LIST_BYTES:
            raise Refused(
                f"The lists that this call needs take over {MAX_LIST_BYTES // limits.MIB} MiB. "
                "Name fewer datasets or documents."
            )

    def _key(self, endpoint: PagedEndpoint[DatedRow]) -> Hashable:
        return self._caller.tenant, endpoint.path, *endpoint.query.items()

    async def _get_list(
        self,
        cache: Cache,
        endpoint: PagedEndpoint[DatedRow],
        reload_before: float,
        check_before: float,
        version: Hashable = None,
        always_check: bool = False,
    ) -> Listing[DatedRow]:
        """Return a list that was loaded at `reload_before` or later, and was up to date at `check_before`."""
        key, call_start = self._key(endpoint), self._call_start()
        while True:
            load = partial(self._load, cache, endpoint, reload_before, version)
            entry = await self.get_entry(cache, key, load, reload_before)
            listing: Listing[DatedRow] = entry.result
            # A load can continue an earlier one, so the listing can be older than its entry.
            if listing.started >= reload_before:
                same_version = not always_check and version is not None and version == listing.version
                if same_version or listing.checked >= check_before or await self._check(endpoint, listing, version):
                    self.used_old_entry |= listing.started < call_start
                    self.count_memory(key, listing.size)
                    return listing
            reload_before = math.nextafter(entry.started, math.inf)  # Reject this entry, but accept any later one.

    async def _load(
        self, cache: Cache, endpoint: PagedEndpoint[DatedRow], reload_before: float, version: Hashable
    ) -> Listing[DatedRow]:
        """Read a whole list. The pages are cached as they arrive, so that the next call continues after a timeout."""
        key = self._key(endpoint)
        unfinished_key = (key, "unfinished")
        unfinished: Listing[DatedRow] | None = cache.peek(unfinished_key)
        if unfinished and unfinished.started >= reload_before:
            listing = unfinished
        else:
            listing = Listing(endpoint.rows_field, version)

        async def fetch(number: int) -> Page[DatedRow]:
            page = await self._caller.page(endpoint, number)
            cache.report_progress(key)
            cache.put(unfinished_key, listing, listing.started)
            return page

        await self._caller.read_list(listing, fetch, key)
        if cache.peek(unfinished_key) is listing:
            cache.remove(unfinished_key)
        return listing

    async def _check(self, endpoint: PagedEndpoint[DatedRow], listing: Listing[DatedRow], version: Hashable) -> bool:
        """Merge new and updated rows into `listing`. Return False if it needs a reload, as after a deletion."""
        short_list = _SHORT_DATASET_LIST if endpoint.path == DATASETS else ROWS_PER_PAGE
        if len(listing.rows) <= short_list:  # A reload costs about as much, and shows every kind of change.
            return False
        started = time.monotonic()
        newest = max(row.updated_ms or 0 for row in listing.rows.values())
        changed: dict[str, DatedRow] = {}
        for number in range(1, _MAX_CHECK_PAGES + 1):
            page = await self._caller.page(endpoint, number, orderby="update_time")
            changed |= {row.id: row for row in page.rows}
            if not page.rows or (page.rows[-1].updated_ms or 0) <= newest:
                break
        else:
            return False
        added = {id: row for id, row in changed.items() if id not in listing.rows}
        if listing.total + len(added) != page.total:
            return False
        listing.rows = added | listing.rows | changed  # New rows come first, as in RAGFlow's own order.
        listing.total += len(added)
        listing.checked, listing.version = started, version
        return True


def _documents_endpoint(dataset_id: str, name_part: str) -> PagedEndpoint[Document]:
    parse_row = partial(parse.document, dataset_id=dataset_id)
    return PagedEndpoint(
        endpoints.documents(dataset_id), "docs", parse_row, {"keywords": name_part} if name_part else {}
    )
