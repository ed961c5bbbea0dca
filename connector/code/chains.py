"""Convert expressions, types and the targets of assignments to chains."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from connector.code import file_summary
from connector.code.file_summary import Chain
from connector.code.layout import package_name
from connector.code.regions import Regions
from connector.code.source import Match, Syntax

UNKNOWN_CHAINS: list[Chain] = [(file_summary.UNKNOWN,)]

# A capture of one of these kinds, such as `@expr.item` or `@variable.loop`, adds a step to a chain.
STEPS: dict[str, Chain] = {
    "call": (file_summary.CALL,),
    "class": (file_summary.CLASS,),
    "default": (file_summary.DEFAULT_EXPORT,),
    "dict": (file_summary.DICT,),
    "enter": (file_summary.ENTER,),
    "instance": (file_summary.INSTANCE,),
    "item": (file_summary.ITEM,),
    "list": (file_summary.LIST,),
    "loop": (file_summary.LOOP,),
}
CONSTANTS: dict[str, list[Chain]] = {
    "builtin": [(file_summary.BUILTIN,)],
    "empty": [()],  # The first step that a target adds is then looked up as a name.
    "none": [],
    "self": [(file_summary.SELF,)],
    "self_class": [(file_summary.SELF, file_summary.CLASS)],
    "self_constructor": [(file_summary.SELF, file_summary.CONSTRUCTOR)],
    "super_constructor": [(file_summary.SUPER, file_summary.CONSTRUCTOR)],
    "super": [(file_summary.SUPER,)],
    "unknown": UNKNOWN_CHAINS,
}
_MAX_STEPS = 100
_CONSTANT_PREFIX = re.compile(r"""\w?["'](_*[^\W_]\w*)""")  # A name at the start of a string literal.


class Target(NamedTuple):
    """A name that an assignment, a parameter or an import binds."""

    name: str
    node: Node
    steps: Chain  # The steps from the assigned value to this name's part of it.
    is_attribute: bool = False  # The target is `self.name`.
    annotation: Node | None = None  # A pattern such as `Shape::Circle(radius)` gives the type of the whole value.


class Chains:
    def __init__(self, syntax: Syntax, regions: Regions) -> None:
        self._syntax = syntax
        self._regions = regions
        self.scopes = {match.node: scope for match, scope in regions.scopes}
        self._expressions = syntax.roles["expr"]
        self._cache: dict[Node, list[Chain]] = {}
        self.imports: list[str] = []

    def of_value(self, node: Node) -> list[Chain]:
        """Return a chain for each value that the expression may have. `None` has no chain."""
        if node not in self._cache:
            if scope := self.scopes.get(node):
                self._cache[node] = [(sys.intern(f"{file_summary.DEFINED}{scope.index}"),)]
            elif match := self._expressions.get(node):
                self._cache[node] = self._of_expression(match)
            else:
                self._cache[node] = UNKNOWN_CHAINS
        return self._cache[node]

    def of_type(self, node: Node) -> list[Chain]:
        """Return a chain for each value that a variable of this type may have."""
        match = self._syntax.roles["type"].get(node)
        if not match:
            return with_steps(self.of_value(node), STEPS["instance"])
        if match.kind in CONSTANTS:
            return CONSTANTS[match.kind]
        if match.kind == "quoted":
            return self.of_type(self._syntax.parse(match.parts[0]))
        convert = self.of_value if match.kind == "value" else self.of_type
        return _combine(match.kind, [convert(part) for part in match.parts])

    def targets(self, node: Node, steps: Chain = (), annotation: Node | None = None) -> Iterator[Target]:
        """Yield the names in the target of an assignment, which may destructure the value."""
        match = self._syntax.roles["target"].get(node)
        if not match:
            if not node.named_child_count:
                yield Target(self._syntax.text(node), node, steps, annotation=annotation)
            return
        if pattern_type := match.get("annotation"):
            steps, annotation = (), pattern_type
        if match.kind in ("name", "attribute"):
            yield Target(self._syntax.name(match), node, steps, match.kind == "attribute", annotation)
        elif match.kind == "module":
            yield Target(package_name(self._syntax.name(match)), node, steps)
        elif match.kind == "path":
            steps += tuple(sys.intern(step.strip()) for step in self._syntax.name(match).split("::") if step != "self")
            if part := match.get("part"):
                yield from self.targets(part, steps, annotation)
            elif steps:
                name = file_summary.name_in(steps[-1])
                yield Target(name, node, steps[:-1] if name == file_summary.WILDCARD else steps, annotation=annotation)
        elif match.kind != "none":
            for position, part in enumerate(part for part in match.parts if part != pattern_type):
                step = (str(position),) if match.kind == "tuple" else STEPS.get(match.kind, ())
                yield from self.targets(part, steps + step, annotation)

    def _of_expression(self, match: Match) -> list[Chain]:
        kind, node = match.kind, match.node
        if kind == "module_name":
            return [(self._syntax.name(match),)]
        if kind == "name":
            name = self._syntax.name(match)
            variable = self._regions.find(name, node)
            return [(variable[1] if variable else name,)]
        if kind in ("member", "computed"):
            name = self._syntax.name(match)
            if kind == "computed":
                prefix = _CONSTANT_PREFIX.match(name)
                if not prefix:
                    return UNKNOWN_CHAINS
                name = prefix[1] + file_summary.WILDCARD
            return with_steps(self.of_value(match.captures["object"][0]) or UNKNOWN_CHAINS, (name,))
        if kind in ("import", "require"):
            self.imports.append(self._syntax.name(match))
            module = (sys.intern(file_summary.IMPORT + self.imports[-1]),)
            return [module] if kind == "import" else [module, module + STEPS["default"]]
        if kind in CONSTANTS:
            return CONSTANTS[kind]
        convert = self.of_type if kind == "typed" else self.of_value
        return _combine(kind, [convert(part) for part in match.parts])


def with_steps(chains: Iterable[Chain], steps: Chain) -> list[Chain]:
    return [(chain if len(chain) < _MAX_STEPS else UNKNOWN_CHAINS[0]) + steps for chain in chains]


def _combine(kind: str, parts: list[list[Chain]]) -> list[Chain]:
    """Return the chains for an expression or a type of this kind, given the chains of its parts."""
    if kind == "tuple":
        parts = [with_steps(part, (f"{file_summary.TUPLE}{position}",)) for position, part in enumerate(parts)]
    chains = list(dict.fromkeys(chain for part in parts for chain in part))
    if len(chains) > file_summary.MAX_CANDIDATES or (not chains and kind in ("list", "dict")):
        chains = UNKNOWN_CHAINS
    return with_steps(chains, STEPS.get(kind, ()))
