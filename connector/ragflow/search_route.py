"""Requests to RAGFlow's retrieval route.

RAGFlow's own paging repeats and skips hits on most versions. So we ask for one large first page, called a window, and
page through it ourselves. A search that needs more hits then asks for a wide window.
"""

from contextlib import suppress

from connector import limits
from connector.errors import Missing, TooLarge, WindowTooWide
from connector.models import Json, Query, Window
from connector.ragflow import parse
from connector.ragflow.caller import API, Caller
from connector.ragflow.paging import ROWS_PER_PAGE
from connector.ragflow.session import Request

# By default RAGFlow ranks 64 candidates, rounded up to a multiple of the page size. A reranker never gets more,
# because providers charge for each candidate and many refuse more.
_DEFAULT_CANDIDATES = 64
_RERANKED_SIZE = _DEFAULT_CANDIDATES // 2
_WINDOW_SIZE = 63  # With a page size of 64 or more, 0.21.1 returns nothing.
_MAX_CANDIDATES = 1000  # From 0.27.1, RAGFlow ranks as many candidates as we ask for, and pages through them correctly.
_FALLBACK_SIZES = (16, 8, 2)  # Tried in turn if a reply is too large. RAGFlow mishandles a page size of 1.
_UNREACHABLE = Window([], full=True)  # More hits may exist, but we cannot fetch them.

DEFAULT_PAGE_SIZE = 30
LATER_PAGES = _MAX_CANDIDATES // ROWS_PER_PAGE - 1  # The most pages that can follow the wide window.


async def retrieve(caller: Caller, query: Query, wide: bool, limit: int = limits.REPLY_BYTES) -> Window:
    """Fetch the first window of hits, or the wide window. A reply may have up to `limit` bytes."""
    try:
        return await (_wide_window if wide else _first_window)(caller, query, limit)
    except TooLarge:
        return _UNREACHABLE if wide else await _smaller_window(caller, query, limit)


async def retrieve_default_page(caller: Caller, query: Query) -> Window:
    """Fetch the page that RAGFlow returns by default. A reranker needs a page size that divides the candidates."""
    size = _RERANKED_SIZE if query.rerank_id else DEFAULT_PAGE_SIZE
    return await _request(caller, query, size, _DEFAULT_CANDIDATES, limits.HITS_BYTES)


def has_next_page(window: Window, page: int) -> bool:
    """Return whether RAGFlow has ranked more hits after `window`. The wide window is page 1."""
    return window.total > page * ROWS_PER_PAGE and page <= LATER_PAGES


async def retrieve_page(caller: Caller, query: Query, page: int, limit: int) -> Window:
    """Fetch a page that follows the wide window."""
    try:
        return await _request(caller, query, ROWS_PER_PAGE, _MAX_CANDIDATES, limit, page)
    except TooLarge:
        return _UNREACHABLE


async def _first_window(caller: Caller, query: Query, limit: int) -> Window:
    """Ask for the best half of the candidates. Older versions round the candidates up to the same number."""
    if not query.rerank_id:
        with suppress(WindowTooWide):
            return await _request(caller, query, _WINDOW_SIZE, 2 * _WINDOW_SIZE, limit)
    return await _request(caller, query, _RERANKED_SIZE, _DEFAULT_CANDIDATES, limit)


async def _wide_window(caller: Caller, query: Query, limit: int) -> Window:
    if query.rerank_id:
        size, candidates = _DEFAULT_CANDIDATES, _DEFAULT_CANDIDATES
    else:
        size, candidates = ROWS_PER_PAGE, _MAX_CANDIDATES
    with suppress(WindowTooWide, Missing):
        window = await _request(caller, query, size, candidates, limit)
        if window.hits:
            return window
    # This version refuses such a large page, or returns nothing for it.
    return _UNREACHABLE if query.rerank_id else await _request(caller, query, _WINDOW_SIZE, _DEFAULT_CANDIDATES, limit)


async def _smaller_window(caller: Caller, query: Query, limit: int) -> Window:
    for size in _FALLBACK_SIZES:
        with suppress(TooLarge):
            window = await _request(caller, query, size, _DEFAULT_CANDIDATES, limit)
            return window._replace(full=False, shrunk=True)
    raise TooLarge(
        f"Even {_FALLBACK_SIZES[-1]} of RAGFlow's hits are over the limit of {limit // limits.MIB} MiB or "
        f"{limits.REPLY_VALUES:,} values. Parse the documents into smaller chunks."
    )


async def _request(caller: Caller, query: Query, size: int, candidates: int, limit: int, page: int = 1) -> Window:
    request = Request(
        f"{API}/retrieval",
        method="POST",
        body=_body(query) | {"page": page, "page_size": size, "rerank_candidates_count": candidates},
        retry=not query.spends_chat_model,
        limit=limit,
        runs_model=True,
        search_models=(query.embedding_model, query.rerank_id),
    )
    window = parse.window(await caller.json(request), query, full_from=size)
    # If RAGFlow ranked fewer hits than we asked for, then no hits exist beyond its last page.
    is_last_page = page > 1 and window.total <= page * size and window.total < candidates
    return window._replace(full=False) if is_last_page else window


def _body(query: Query) -> Json:
    body: Json = {
        "question": query.question,
        "dataset_ids": query.dataset_ids,
        "similarity_threshold": query.similarity_threshold,
        "vector_similarity_weight": query.vector_similarity_weight,
        "top_k": query.top_k,
        "reference_metadata": {"include": True},
        "include_knowledge_compilation": query.use_kg,  # On 1.x, compiled knowledge replaces the knowledge graph.
    }
    options = {
        "document_ids": query.document_ids,
        "rerank_id": query.rerank_id,
        "keyword": query.keyword,
        "cross_languages": query.cross_languages,
        "use_kg": query.use_kg,
        "toc_enhance": query.toc_enhance,
        "highlight": query.highlight,
    }
    # Omit unset options: RAGFlow rejects null, and up to 0.23 `highlight: false` turns highlighting on.
    return body | {name: value for name, value in options.items() if value}
