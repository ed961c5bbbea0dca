"""Aliases for the modules that release 0.1.0 had in this package. The server itself never imports them."""

import sys
from collections.abc import Iterable
from pkgutil import resolve_name
from types import ModuleType

from connector.output.budget import Budget


def _short_notes(notes: Iterable[str], max_bytes: int) -> list[str]:
    return Budget(max_bytes).short_notes(notes)


def _module(name: str, /, *sources: str, **renamed: str) -> None:
    """Register the old module `name`, with every public name of the modules in `sources`.

    `renamed` maps further old names to their current location, written as "module:name".
    """
    module = ModuleType(f"{__name__}.{name}")
    for source in sources:
        contents = vars(resolve_name(f"connector.{source}:"))
        vars(module).update({key: value for key, value in contents.items() if not key.startswith("_")})
    for old_name, location in renamed.items():
        setattr(module, old_name, resolve_name(f"connector.{location}"))
    sys.modules[module.__name__] = globals()[name] = module


_module("answering", "tools.answer", "scope.chats", chats="scope.chats:allowed_and_refused")
_module("arguments", "arguments", "retrieval.arguments", "tools.read", "tools.list_documents", "tools.answer")
_module("budget", "output.budget", most="output.budget:largest_count", short_notes="search:_short_notes")
_module("call", "call")
_module("comparing", "scope.filter_values")
_module("excerpts", "excerpts.select")
_module("filters", "scope.filters")
_module("formats", "output.formats", present="output.budget:non_empty", Entry="output.formats:ShownHit")
_module("lines", "search.excerpt_calls")
_module("listing", "tools.list_datasets", "tools.list_documents", "tools.list_chats")
_module("loose", "arguments")
_module("names", "scope.names", only="scope.names:exactly_one", listing="scope.names:quoted")
_module(
    "neighbors",
    "retrieval.neighbors",
    Run="retrieval.neighbors:Neighborhood",
    Passage="retrieval.neighbors:HitText",
    passages="retrieval.neighbors:hit_texts",
)
_module("outline", "ragflow.reading_order.chunk_order", Outline="ragflow.reading_order.chunk_order:ChunkOrder")
_module("presenting", "tools.retrieval")
_module("ranking", "retrieval.collect", Source="retrieval.fetch:GroupQuery", sources="retrieval.fetch:group_queries")
_module("reading", "tools.read")
_module("relevance", "search.excerpt_calls")
_module("rerankers", "scope.rerankers")
_module("retrieval", "retrieval.pipeline")
_module("scope", "scope.resolve")
