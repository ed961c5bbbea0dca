"""RAGFlow's retrieval route. Only page 1 is sound on every version, so a search asks for a whole window of hits."""

from contextlib import suppress

from connector import limits
from connector.errors import Missing, TooLarge, WindowTooWide
from connector.models import Json, Query, Window
from connector.ragflow import parse
from connector.ragflow.caller import API, PAGE, Caller
from connector.ragflow.session import Request

# RAGFlow ranks 64 candidates, rounded up to a multiple of the page size. From size 64 up, 0.21.1 returns nothing.
_USUAL_CANDIDATES = 64  # A reranker gets no more: it is paid for each, and many refuse more.
_FIRST_SIZE = 63
_FIRST_CANDIDATES = 126
_NARROW_SIZE = 32
_MOST_CANDIDATES = 1000  # From 0.27.1, RAGFlow ranks as many as it is asked to, and its later pages are sound.
_SMALLER_SIZES = (16, 8, 2)  # For huge chunks. Size 1 is unsound.
_NO_FURTHER = Window([], full=True)


async def retrieve(caller: Caller, query: Query, wide: bool, limit: int = limits.REPLY_BYTES) -> Window:
    """The first window of hits, or the widest. A reply may have up to `limit` bytes."""
    try:
        return await (_widest if wide else _first)(caller, query, limit)
    except TooLarge:
        return _NO_FURTHER if wide else await _smaller(caller, query, limit)


def goes_on(wide: Window, page: int) -> bool:
    """Whether RAGFlow has ranked hits past this page of the widest window."""
    return wide.total > page * PAGE and page * PAGE < _MOST_CANDIDATES


async def retrieve_page(caller: Caller, query: Query, page: int, limit: int) -> Window:
    """A later page of the widest window, where it `goes_on`."""
    try:
        return await _window(caller, query, PAGE, _MOST_CANDIDATES, limit, page)
    except TooLarge:
        return _NO_FURTHER


async def _first(caller: Caller, query: Query, limit: int) -> Window:
    if not query.rerank_id:
        with suppress(WindowTooWide):
            return await _window(caller, query, _FIRST_SIZE, _FIRST_CANDIDATES, limit)
    return await _window(caller, query, _NARROW_SIZE, _USUAL_CANDIDATES, limit)


async def _widest(caller: Caller, query: Query, limit: int) -> Window:
    size, candidates = (_USUAL_CANDIDATES, _USUAL_CANDIDATES) if query.rerank_id else (PAGE, _MOST_CANDIDATES)
    with suppress(WindowTooWide, Missing):
        window = await _window(caller, query, size, candidates, limit)
        if window.hits:
            return window
    return _NO_FURTHER if query.rerank_id else await _window(caller, query, _FIRST_SIZE, _USUAL_CANDIDATES, limit)


async def _smaller(caller: Caller, query: Query, limit: int) -> Window:
    for size in _SMALLER_SIZES:
        with suppress(TooLarge):
            window = await _window(caller, query, size, _USUAL_CANDIDATES, limit)
            return window._replace(full=False, shrunk=True)
    raise TooLarge(
        f"Even {_SMALLER_SIZES[-1]} of RAGFlow's hits are over the limit of {limit // limits.MIB} MiB or "
        f"{limits.REPLY_VALUES:,} values. Parse the documents into smaller chunks."
    )


async def _window(caller: Caller, query: Query, size: int, candidates: int, limit: int, page: int = 1) -> Window:
    body = _body(query) | {"page": page, "page_size": size, "rerank_candidates_count": candidates}
    retry = not query.spends_chat_model
    request = Request(f"{API}/retrieval", method="POST", body=body, retry=retry, runs_model=True, limit=limit)
    window = parse.window(await caller.json(request), query, full_from=size)
    if (
        page > 1 and window.total <= page * size and window.total < candidates
    ):  # It would have ranked more, had there been more.
        return window._replace(full=False)
    return window


def _body(query: Query) -> Json:
    body: Json = {
        "question": query.question,
        "dataset_ids": query.dataset_ids,
        "similarity_threshold": query.similarity_threshold,
        "vector_similarity_weight": query.vector_similarity_weight,
        "top_k": query.top_k,
        "reference_metadata": {"include": True},
        "include_knowledge_compilation": query.use_kg,  # On 1.x it takes the place of the knowledge graph.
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
    # Unset options are left out: null is an error, and `highlight: false` turns it on up to 0.23.
    return body | {name: value for name, value in options.items() if value}
