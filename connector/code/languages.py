"""The languages that the tool reads. A language needs a grammar, a query file in `queries/` and an entry here."""

import builtins
import posixpath
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Literal

import tree_sitter_go
import tree_sitter_java
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript

from connector.code.layout import GoLayout, JavaLayout, JavaScriptLayout, Layout, PythonLayout, RustLayout


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    grammar: Callable[[], object]
    query_files: tuple[str, ...]
    layout: type[Layout]  # Languages with the same layout can import each other's files.
    has_exports: bool = False  # Other files see only the names that the query captures as exports.
    members_visible_in: Literal["class body", "methods", "nothing"] = "nothing"  # Where a member needs no `self.`.
    has_overrides: bool = True  # A value of a declared class may belong to a subclass.
    # A call through a parameter, or through a variable that may also hold an unknown function, counts as certain.
    trusts_variables: bool = False
    builtins: Container[str] = ()
    item_methods: tuple[str, ...] = ()  # The methods of built-in collections that return an item.
    collection_methods: tuple[str, ...] = ()  # Those that return a collection of the same items.


_PYTHON = Language(
    "Python",
    tree_sitter_python.language,
    ("python.scm",),
    PythonLayout,
    members_visible_in="class body",
    trusts_variables=True,
    builtins=vars(builtins),
    item_methods=("get", "pop", "popleft", "setdefault"),
    collection_methods=("copy", "values"),
)
_TYPESCRIPT = Language(
    "TypeScript",
    tree_sitter_typescript.language_typescript,
    ("typescript.scm",),
    JavaScriptLayout,
    has_exports=True,
    builtins=("Array", "Buffer", "console", "JSON", "Map", "Math", "Object", "process", "Promise", "Reflect", "Set"),
    item_methods=("at", "find", "get", "pop", "shift"),
    collection_methods=("concat", "filter", "reverse", "slice", "sort", "splice", "values"),
)
_TSX = replace(_TYPESCRIPT, grammar=tree_sitter_typescript.language_tsx, query_files=("typescript.scm", "jsx.scm"))
_JAVASCRIPT = replace(_TSX, name="JavaScript")  # The TSX grammar also covers JavaScript.
_GO = Language("Go", tree_sitter_go.language, ("go.scm",), GoLayout, has_exports=True, has_overrides=False)
_JAVA = Language(
    "Java",
    tree_sitter_java.language,
    ("java.scm",),
    JavaLayout,
    has_exports=True,
    members_visible_in="methods",
    item_methods=("get", "getFirst", "getLast", "getValue", "next", "orElse", "orElseThrow", "peek", "poll", "pop"),
    collection_methods=("filter", "findFirst", "iterator", "sorted", "stream", "subList", "values"),
)
_RUST = Language(  # Option, Result, cells and locks count as collections of one item.
    "Rust",
    tree_sitter_rust.language,
    ("rust.scm",),
    RustLayout,
    builtins=("None",),
    item_methods=("borrow", "borrow_mut", "expect", "remove", "unwrap", "unwrap_or", "unwrap_or_else"),
    collection_methods=(
        *("as_mut", "as_ref", "cloned", "copied", "drain", "filter", "into_iter", "iter", "iter_mut", "lock"),
        *("map_err", "ok", "ok_or", "ok_or_else", "peekable", "rev", "skip", "take", "values", "values_mut"),
        *("find", "first", "get", "get_mut", "last", "last_mut", "next", "peek", "pop"),
    ),
)

_BY_SUFFIX = {
    ".py": _PYTHON,
    **dict.fromkeys((".ts", ".mts", ".cts"), _TYPESCRIPT),
    ".tsx": _TSX,
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), _JAVASCRIPT),
    ".go": _GO,
    ".java": _JAVA,
    ".rs": _RUST,
}


def is_source(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in _BY_SUFFIX


def language_of(path: str) -> Language:
    return _BY_SUFFIX[posixpath.splitext(path)[1].lower()]
