"""Record which values the names of a file may have: variables, parameters, imports, definitions and results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tree_sitter import Node

from connector.code import file_summary
from connector.code.chains import CONSTANTS, STEPS, UNKNOWN_CHAINS, Chains, Target, with_steps
from connector.code.file_summary import Binding, Chain, Module, Scope, interned, key_of, name_in
from connector.code.regions import Region, Regions
from connector.code.source import Match, Syntax, line_of

_Variable = tuple[Scope, str]  # A scope and a key in its `names`.
_ASSIGNING_ROLES = ("parameter", "variable", "hoisted", "assignment", "export", "field")
_RECEIVERS = ("self", "self_class", "receiver")  # A call does not pass these parameters in its argument list.
_NEVER_ALIASES = (file_summary.DEFINED, file_summary.UNKNOWN, file_summary.BUILTIN, file_summary.TUPLE)


class Bindings:
    def __init__(self, module: Module, syntax: Syntax, regions: Regions, chains: Chains) -> None:
        self._module = module
        self._syntax = syntax
        self._regions = regions
        self._chains = chains
        self._values = defaultdict[_Variable, dict[Binding, None]](dict)  # Each value is an ordered set.
        self._nonlocals = {(regions.around(node).scope, syntax.text(node)) for node in syntax.roles["nonlocal"]}
        self.names_and_lines: set[tuple[str, int]] = set()  # One entry for each binding.

    def read(self) -> None:
        # Declare all variables first, because a chain refers to a local variable by its key.
        assignments = [
            (match, target, self._declare(match, target))
            for role in _ASSIGNING_ROLES
            for match in sorted(self._syntax.roles[role].values(), key=lambda match: match.node.start_byte)
            for target in self._chains.targets(match.node)
        ]
        for match, target, declared in assignments:
            self._assign(match, target, declared or self._existing_variable(target))
        for match, scope in self._regions.scopes:
            if match.has_name:
                self._define(match, scope)
        for role, key in (("base", file_summary.BASES), ("result", file_summary.RETURNED)):
            for node, match in list(self._syntax.roles[role].items()):
                scope = self._regions.around(node).inside.scope
                if annotation := match.get("annotation"):
                    self._annotate((scope, key), annotation)
                else:
                    self._bind_value((scope, key), match.get("value") or node)

    def infer_parameters(self, function: Scope, position: int, scope: Scope, callees: Sequence[Chain]) -> None:
        """Give the untyped parameters of a function argument the types that the callee declares for its callback."""
        for own_position, key in enumerate(function.parameters):
            if list(self._values[function, key]) == [(function.index, UNKNOWN_CHAINS[0])]:
                steps = tuple(f"{file_summary.PARAMETER}{each}" for each in (position, own_position))
                self._values[function, key].clear()
                self._bind((function, key), scope, with_steps(callees, steps))

    def store(self) -> None:
        aliases = {scope.owner.short_name for scope in self._module.scopes if scope.is_property}
        for (scope, key), bindings in self._values.items():
            scope.names[key] = interned(tuple((index, interned(chain)) for index, chain in bindings))
            last_steps = (chain[-1] for _, chain in bindings if not chain[-1].startswith(_NEVER_ALIASES))
            if any(name_in(step) != name_in(key) for step in last_steps):
                aliases.add(name_in(key))
        self._module.aliases = tuple(aliases)

    def _declare(self, match: Match, target: Target) -> _Variable | None:
        """Return the variable that the match declares, or None if it assigns to an existing variable."""
        region = self._regions.around(match.node)
        name = self._syntax.name(match) if "name" in match.settings else target.name
        if match.role == "field" or target.is_attribute:
            method, _ = self._regions.find("self", match.node) or (region.scope, "")
            owner = method.enclosing_class() or method
            return owner, name if owner.kind in file_summary.CLASS_KINDS else key_of(name, "this")
        if match.role == "export":
            exporter = region.scope if region.scope.kind == "namespace" else self._module.scopes[0]
            return exporter, key_of(name, "export")
        if name == file_summary.WILDCARD:
            return region.scope, name
        if match.role == "assignment" or (region.scope, name) in self._nonlocals:
            return None
        if match.role == "parameter":
            return self._declare_parameter(region.inside, name, match.kind)
        end = max(node.end_byte for node in (match.node, match.get("value"), match.get("annotation")) if node)
        return region.declare(name, 0 if match.role == "hoisted" else end)

    def _declare_parameter(self, function: Region, name: str, kind: str) -> _Variable:
        scope, key = function.declare(name, 0)
        if kind not in _RECEIVERS:
            scope.parameters += (key,)
        return scope, key

    def _existing_variable(self, target: Target) -> _Variable:
        return self._regions.find(target.name, target.node) or (self._module.scopes[0], target.name)

    def _assign(self, match: Match, target: Target, variable: _Variable) -> None:
        self.names_and_lines.add((name_in(target.name), line_of(target.node)))
        value, annotation = match.get("value"), target.annotation or match.get("annotation")
        function = self._chains.scopes.get(value) if value else None
        if annotation and not (function and function.kind == "function"):  # A function value wins over its type.
            self._annotate(variable, annotation, target.steps, takes_precedence=match.role != "parameter")
        if value and not target.annotation:
            self._bind_value(variable, value, STEPS.get(match.kind, ()) + target.steps)
        else:
            is_unknown = match.role == "parameter" and not annotation
            self._bind(variable, variable[0], CONSTANTS.get(match.kind, UNKNOWN_CHAINS if is_unknown else []))

    def _define(self, match: Match, scope: Scope) -> None:
        """Bind the name of a function or class. For an extension, record the class that it extends."""
        assert scope.parent
        key = self._syntax.name(match)
        self.names_and_lines.add((name_in(key), line_of(match.get("name") or match.node)))
        if scope.kind == "extension":
            extended = self._chains.of_value(value) if (value := match.get("value")) else [(key,)]
            self._bind((scope, file_summary.EXTENDED), scope.parent, extended)
        else:
            self._bind((scope.parent, key), scope.parent, self._chains.of_value(match.node))

    def _annotate(self, variable: _Variable, node: Node, steps: Chain = (), takes_precedence: bool = True) -> None:
        if takes_precedence:  # The resolver then ignores the assignments, unless it does not know the type.
            variable = variable[0], key_of(variable[1], "type")
        self._bind(variable, self._regions.around(node).scope, with_steps(self._chains.of_type(node), steps))

    def _bind_value(self, variable: _Variable, node: Node, steps: Chain = ()) -> None:
        self._bind(variable, self._regions.around(node).scope, with_steps(self._chains.of_value(node), steps))

    def _bind(self, variable: _Variable, resolved_in: Scope, chains: Iterable[Chain]) -> None:
        self._values[variable] |= {(resolved_in.index, chain): None for chain in chains if chain}
