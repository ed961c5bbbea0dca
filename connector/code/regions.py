"""Divide a file into nested regions, and create its scopes and definitions.

A region is the range of a scope, or a block within a scope. A variable that is declared in a block gets a key of its
own, so the resolver can tell variables of the same name apart without knowing about blocks.
"""

from bisect import bisect_right, insort
from dataclasses import dataclass, field
from operator import itemgetter

from tree_sitter import Node

from connector import limits
from connector.code.file_summary import CLASS_KINDS, FUNCTION_KINDS, TOP_LEVEL, Definition, Module, Scope, key_of
from connector.code.source import Match, Syntax, UnreadableSource, line_of


@dataclass(slots=True)
class Region:
    start: int
    end: int
    node: Node | None  # The block or the whole definition. The node itself belongs to the enclosing region.
    parent: "Region | None"
    scope: Scope
    prefix: str | None  # The start of the names of definitions, such as "Cart.". None inside a function.
    is_block: bool = False
    depth: int = 0
    body: "Region | None" = None  # Set for the block that contains a signature and its body.
    # For each local variable: the position from which each of its declarations applies, and that declaration's key.
    variables: dict[str, list[tuple[int, str]]] = field(default_factory=dict)

    @property
    def inside(self) -> "Region":
        """The body if this region is a signature, or else the region itself."""
        return self.body or self

    def declare(self, name: str, position: int) -> tuple[Scope, str]:
        """Declare a variable, and return the scope and the key under which its values are recorded."""
        if not self.is_block:
            if self.scope.kind not in FUNCTION_KINDS:
                return self.scope, name
            self.variables[name] = [(0, key_of(name, "local"))]
            return self.scope, key_of(name, "local")
        if self.body:  # A type parameter applies to the whole definition.
            position = 0
        key = key_of(name, str(position or self.start))
        insort(self.variables.setdefault(name, []), (position, key))
        return self.variable_scope, key

    @property
    def variable_scope(self) -> Scope:
        """The nearest scope whose names are visible in this region and all nested regions."""
        scope = self.scope
        while scope.parent and scope.kind in CLASS_KINDS:
            scope = scope.parent
        return scope


class Regions:
    def __init__(self, syntax: Syntax, module: Module) -> None:
        self._syntax = syntax
        self._module = module
        self._extensions: dict[tuple[Scope, str], Scope] = {}
        self.scopes: list[tuple[Match, Scope]] = []
        module.scopes.append(Scope("module", 0, None, Definition(module, "", TOP_LEVEL)))
        self._regions = [Region(0, len(syntax.source), None, None, module.scopes[0], prefix="")]
        matches = [match for role in ("extension", "scope", "block") for match in syntax.roles[role].values()]
        outer = self._regions[0]
        for match in sorted(matches, key=lambda match: (match.node.start_byte, -match.node.end_byte)):
            start, end = match.node.byte_range
            while outer.parent and not (outer.start <= start and end <= outer.end):
                outer = outer.parent
            if outer.body and outer.body.start <= start:
                outer = outer.body
            outer = self._add(match, outer)
        self._regions.sort(key=lambda region: (region.start, region.depth))
        self._starts = [region.start for region in self._regions]

    def around(self, node: Node) -> Region:
        """Return the innermost region that contains the node."""
        start, end = node.byte_range
        region = self._regions[bisect_right(self._starts, start) - 1]
        while region.parent and (region.end < end or region.node == node):
            region = region.parent
        return region

    def find(self, name: str, node: Node) -> tuple[Scope, str] | None:
        """Return the scope and the key of the local variable that the name refers to at this node, if any."""
        region: Region | None = self.around(node)
        while region:
            declarations = region.variables.get(name)
            if declarations and (count := bisect_right(declarations, node.start_byte, key=itemgetter(0))):
                return region.variable_scope, declarations[count - 1][1]
            region = region.parent
        return None

    def _add(self, match: Match, outer: Region) -> Region:
        """Add the region of a match. If the match has a body, its signature stays in the outer scope, as a block."""
        if match.kind == "block":
            return self._nest(outer, match.node, match.node, outer.scope, outer.prefix)
        scope, prefix = self._new_scope(match, outer)
        self.scopes.append((match, scope))
        if not (body := match.get("body")):
            return self._nest(outer, match.node, match.node, scope, prefix)
        signature = self._nest(outer, match.node, match.node, outer.scope, outer.prefix)
        signature.body = self._nest(signature, body, match.node, scope, prefix)
        return signature

    def _nest(self, outer: Region, extent: Node, node: Node, scope: Scope, prefix: str | None) -> Region:
        if outer.depth >= limits.SOURCE_NESTING:
            raise UnreadableSource("nested too deeply")
        self._regions.append(
            Region(*extent.byte_range, node, outer, scope, prefix, scope is outer.scope, outer.depth + 1)
        )
        return self._regions[-1]

    def _new_scope(self, match: Match, outer: Region) -> tuple[Scope, str | None]:
        """Return the scope for a function or class, and the prefix for the names of its members."""
        kind, parent = match.kind, outer.scope
        key = self._syntax.name(match) if match.has_name else ""
        prefix = None
        if outer.prefix is not None and kind not in FUNCTION_KINDS:
            if key:
                prefix = f"{outer.prefix}{key}."
            elif kind == "object":  # The methods of an anonymous object are definitions, unlike an anonymous class's.
                prefix = outer.prefix
        if kind == "extension" and (parent, key) in self._extensions:
            return self._extensions[parent, key], prefix
        scope = Scope(kind, len(self._module.scopes), parent, parent.owner)
        scope.is_property = match.node in self._syntax.roles["property"]
        scope.is_arrow = match.node in self._syntax.roles["arrow"]
        scope.is_abstract = match.node in self._syntax.roles["abstract"]
        scope.is_structural = match.node in self._syntax.roles["structural"]
        self._module.scopes.append(scope)
        if kind == "extension":
            self._extensions[parent, key] = scope
        elif key and outer.prefix is not None and kind in ("function", "class"):
            new = Definition(self._module, outer.prefix, key, is_member=parent.kind in CLASS_KINDS)
            scope.definition = self._module.definitions.setdefault(new.name, new)
            scope.definition.lines += (line_of(match.get("name") or match.node),)
            if kind == "function":
                scope.owner = scope.definition
        return scope, prefix
