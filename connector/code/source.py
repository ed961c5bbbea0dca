"""Parse a file with tree-sitter, and run its language's query. `queries/README.md` describes the captures."""

import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from connector import limits
from connector.code.file_summary import key_of
from connector.code.languages import Language

# These captures are details of a match. Any other capture gives its node a role, unless it starts with `_`.
_DETAILS = {"name", "object", "part", "body", "arguments", "value", "annotation"}
_TOKEN = re.compile(  # An approximation that suits all the languages. A comment or a string counts as one token.
    rb"""(?:\#|//).* | /\*[\s\S]*?(?:\*/|\Z) | (\"\"\"|''')[\s\S]*?(?:\1|\Z) | "[^"\n]*" | '[^'\n]*' | \w+ | \S""",
    re.VERBOSE,
)
_READ_BYTES = 4096


class UnreadableSource(Exception):
    """A file cannot be analysed. The message is a short reason, which is shown after the file's name."""


class Match(NamedTuple):
    """The pattern that gave a node a role. The capture `@expr.call` gives the role "expr" and the kind "call"."""

    pattern: int
    role: str
    kind: str
    node: Node
    captures: dict[str, list[Node]]
    settings: dict[str, str | None]

    def get(self, detail: str) -> Node | None:
        return self.captures[detail][0] if detail in self.captures else None

    @property
    def has_name(self) -> bool:
        return "name" in self.captures or "name" in self.settings

    @property
    def parts(self) -> list[Node]:
        return self.captures.get("part") or children_of(self.node)


class Syntax:
    """A parsed file. `roles` maps each role to its nodes, and each of those nodes to the first pattern that matched."""

    def __init__(self, source: bytes, language: Language) -> None:
        self.tokens = _count_tokens(source)
        self.source = source
        self.roles = defaultdict[str, dict[Node, Match]](dict)
        self._grammar, self._query, self._settings = _compile(language.grammar, language.query_files)
        self._deadline = time.monotonic() + limits.SOURCE_FILE_SECONDS
        self._cpu_deadline = time.thread_time() + limits.SOURCE_FILE_SECONDS
        self.root = self.parse()
        while embedded := self.roles.pop("embedded", None):
            for node in embedded:
                self.parse(node)

    def parse(self, embedded: Node | None = None) -> Node:
        """Parse and query the whole file, or code that the grammar leaves as text, such as a macro's arguments."""
        parser = tree_sitter.Parser(self._grammar, included_ranges=[embedded.range] if embedded else [])
        source = self.source  # The tree keeps the read callback, so a reference to `self` there would never be freed.
        try:
            # The parser reports progress only if it reads through a callback. Callbacks also let other threads run.
            tree = parser.parse(
                lambda start, _: source[start : start + _READ_BYTES], progress_callback=self._is_past_deadline
            )
            matches = tree_sitter.QueryCursor(self._query).matches(
                tree.root_node, progress_callback=self._is_past_deadline
            )
        except ValueError:  # A stopped parser raises an error, but a stopped query does not.
            matches = None
        if matches is None or self._is_past_deadline():
            raise UnreadableSource(f"not parsed within {limits.SOURCE_FILE_SECONDS} seconds")
        for pattern, captures in matches:
            for capture, nodes in captures.items():
                if capture not in _DETAILS and capture[0] != "_":
                    role, _, kind = capture.partition(".")
                    earlier = self.roles[role].get(nodes[0])
                    if not earlier or pattern < earlier.pattern:
                        match = Match(pattern, role, kind or role, nodes[0], captures, self._settings[pattern])
                        self.roles[role][nodes[0]] = match
        return tree.root_node

    def error_line(self) -> int:
        """Return the line of the first syntax error, or 0."""
        node = self.root
        while not node.is_error and (child := next((each for each in node.children if each.has_error), None)):
            node = child
        return line_of(node) if self.root.has_error else 0

    def text(self, node: Node) -> str:
        return sys.intern(self.source[node.start_byte : node.end_byte].decode(errors="replace"))

    def name(self, match: Match) -> str:
        """Return the name that the pattern sets or captures, or else the node's text."""
        name = match.settings.get("name") or self.text(match.get("name") or match.node)
        return key_of(name, namespace) if (namespace := match.settings.get("namespace")) else name

    def _is_past_deadline(self, *_progress: object) -> bool:
        """Use CPU time, so that a busy machine skips no file. Wall time is checked first because it is cheaper."""
        return time.monotonic() > self._deadline and time.thread_time() > self._cpu_deadline


def children_of(node: Node) -> list[Node]:
    """Return the node's children, without punctuation and comments."""
    return [child for child in node.named_children if not child.is_extra]


def line_of(node: Node) -> int:
    return node.start_point.row + 1


def last_line_of(node: Node) -> int:
    return node.end_point.row + 1


def _count_tokens(source: bytes) -> int:
    """Count the tokens, which predict memory better than bytes do, and refuse a file that has too many."""
    tokens = sum(1 for _ in islice(_TOKEN.finditer(source), limits.SOURCE_FILE_TOKENS + 1))
    if tokens > max(limits.MINIFIED_TOKENS, limits.MINIFIED_TOKENS_PER_LINE * source.count(b"\n")):
        raise UnreadableSource(f"minified, with over {limits.MINIFIED_TOKENS_PER_LINE} tokens per line")
    if tokens > limits.SOURCE_FILE_TOKENS:
        raise UnreadableSource(f"over {limits.SOURCE_FILE_TOKENS:,} tokens")
    return tokens


@cache
def _compile(
    load_grammar: Callable[[], object], query_files: tuple[str, ...]
) -> tuple[tree_sitter.Language, tree_sitter.Query, list[dict[str, str | None]]]:
    grammar = tree_sitter.Language(load_grammar())
    folder = files("connector.code") / "queries"
    query = tree_sitter.Query(grammar, "".join((folder / name).read_text("utf-8") for name in query_files))
    return grammar, query, [query.pattern_settings(pattern) for pattern in range(query.pattern_count)]
