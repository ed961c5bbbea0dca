"""The call graph of a set of modules."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from connector.code import callbacks
from connector.code.file_summary import (
    CLASS,
    CLASS_KINDS,
    CONSTRUCTOR,
    WILDCARD,
    Chain,
    Definition,
    Module,
    Scope,
    name_in,
)
from connector.code.inferred_values import Class, Function, Instance, NameMatch, Opaque, Override, Value
from connector.code.languages import language_of
from connector.code.resolver import Resolver

# The target of a call. An Override or a NameMatch stands for many definitions, and is expanded only for a query.
# Otherwise a thousand calls of `.run()` and a thousand methods of that name would make a million edges.
_Target = Definition | Override | NameMatch

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", CONSTRUCTOR)


class _UnresolvedCall(NamedTuple):
    scope: Scope
    line: int
    chains: tuple[Chain, ...]


class _CallSite(NamedTuple):
    caller: Definition
    line: int
    possible: bool


class Edge(NamedTuple):
    caller: Definition
    callee: Definition
    line: int  # The line of the call, in the caller's file.
    possible: bool  # True if the call may reach the callee but is not certain to.


class Graph:
    """Answers queries about callers and callees. It never changes a module, so several graphs can share modules."""

    def __init__(self, modules: Sequence[Module], project_names: Mapping[str, str] | None = None) -> None:
        self.modules = modules
        families = defaultdict[type, list[Module]](list)
        for module in modules:
            families[language_of(module.path).layout].append(module)
        self._by_layout = {layout: _LanguageGraph(family, project_names or {}) for layout, family in families.items()}

    def named(self, short_name: str) -> list[Definition]:
        """Return the definitions whose name, without any class, is `short_name`."""
        return [each for graph in self._by_layout.values() for each in graph.by_name.get(short_name, ())]

    def names(self) -> Iterable[str]:
        return {name: None for graph in self._by_layout.values() for name in graph.by_name}

    def modules_related_to(self, definition: Definition) -> Sequence[Module]:
        """Return the modules whose language can use the definition."""
        return self._graph_of(definition).modules

    def callers(self, callee: Definition) -> list[Edge]:
        return self._graph_of(callee).callers(callee)

    def callees(self, caller: Definition) -> list[Edge]:
        return self._graph_of(caller).callees(caller)

    def impact(self, changed: Definition, depth: int) -> list[tuple[Edge, int]]:
        return self._graph_of(changed).impact(changed, depth)

    def _graph_of(self, definition: Definition) -> "_LanguageGraph":
        return self._by_layout[language_of(definition.module.path).layout]


class _LanguageGraph:
    """The calls among modules that can import each other. No call leads to an unrelated language."""

    def __init__(self, modules: Sequence[Module], project_names: Mapping[str, str]) -> None:
        self.modules = modules
        self._trusts_variables = language_of(modules[0].path).trusts_variables
        self._resolver = Resolver(modules, project_names)
        self.by_name = defaultdict[str, list[Definition]](list)
        self._scopes = defaultdict[Definition, list[Scope]](list)
        self._subclasses = defaultdict[Scope, list[Scope]](list)  # Includes indirect subclasses and the class itself.
        self._sites = defaultdict[_Target, list[_CallSite]](list)
        self._deferred_calls = defaultdict[str, list[_UnresolvedCall]](list)  # Keyed by the called name.
        self._callback_edges = defaultdict[Scope, list[Edge]](list)  # Keyed by the scope that makes the call.
        for module in modules:
            self._add_definitions(module)
        scopes = [scope for module in modules for scope in module.scopes]
        self._link_or_defer_calls(scopes)
        self._link_callbacks(scopes)

    def callers(self, callee: Definition) -> list[Edge]:
        """Return the calls of a definition. A call of a class counts as a possible call of its constructor."""
        edges = self._edges(self._targets_for(callee), callee)
        instantiations = self._edges(self._classes_constructed_by(callee), callee)
        edges += [edge._replace(possible=True) for edge in instantiations]
        return _sorted_unique(edges)

    def callees(self, caller: Definition) -> list[Edge]:
        """Return the calls that a definition makes. For a class, return the calls that its methods make."""
        edges = []
        classes = (each for scope in self._scopes.get(caller, ()) for each in self._resolver.ancestors(scope))
        modules = dict.fromkeys([caller.module, *(each.owner.module for each in classes if each.kind == "extension")])
        for scope in (scope for module in modules for scope in module.scopes):
            if scope.owner is caller or scope.owner.name.startswith(f"{caller.name}."):
                for line, chains in scope.calls:
                    for target, possible in self._targets(scope, chains):
                        edges += [Edge(scope.owner, callee, line, possible) for callee in self._expand(target)]
                edges += self._callback_edges.get(scope, ())
        return _sorted_unique(edges)

    def impact(self, changed: Definition, depth: int) -> list[tuple[Edge, int]]:
        """Return one edge and its distance for each direct or indirect caller, up to `depth` calls away.

        A caller is certain if a path of only certain calls leads from it to `changed`. Unlike `callers`, this
        counts a call of a class as a certain call of its constructor.
        """
        found: dict[Definition, tuple[Edge, int]] = {}
        for possible in (False, True):
            for edge, distance in self._walk_callers(changed, depth, possible):
                found.setdefault(edge.caller, (edge._replace(possible=possible), distance))
        return list(found.values())

    def _walk_callers(self, changed: Definition, depth: int, with_possible: bool) -> Iterator[tuple[Edge, int]]:
        """Visit callers breadth-first, and yield the first edge that reaches each caller, with its distance."""
        distances = {changed: 0}
        followed: set[_Target] = set()
        queue = [changed]
        for callee in queue:
            if distances[callee] == depth:
                return
            candidates = self._targets_for(callee) if with_possible else [callee]
            targets = [
                target for target in (*candidates, *self._classes_constructed_by(callee)) if target not in followed
            ]
            followed.update(targets)
            for edge in _sorted_unique(self._edges(targets, callee)):
                if edge.caller not in distances and (with_possible or not edge.possible):
                    distances[edge.caller] = distances[callee] + 1
                    queue.append(edge.caller)
                    yield edge, distances[edge.caller]

    def _edges(self, targets: Sequence[_Target], callee: Definition) -> list[Edge]:
        """Return an edge to `callee` for each call of one of the targets. Resolve deferred calls first."""
        for target in targets:
            name = target.short_name if isinstance(target, Definition) else name_in(target.name)
            for call in self._deferred_calls.pop(name, ()):
                self._link(*call)
        sites = (site for target in targets for site in self._sites.get(target, ()))
        return [Edge(site.caller, callee, site.line, site.possible) for site in sites]

    def _link_or_defer_calls(self, scopes: Sequence[Scope]) -> None:
        """Resolve the calls that may go through an alias. Group the other calls by name, to resolve on demand.

        A call without an alias can only reach definitions of the called name, so only a query for that name needs it.
        """
        aliases = {CLASS}.union(*(module.aliases for module in self.modules))
        for scope in scopes:
            for line, chains in scope.calls:
                name = name_in(chains[0][-1]) if len(chains) == 1 else ""
                if name.isidentifier() and name not in aliases:
                    self._deferred_calls[name].append(_UnresolvedCall(scope, line, chains))
                else:
                    self._link(scope, line, chains)

    def _link_callbacks(self, scopes: Sequence[Scope]) -> None:
        """Record a function that calls its parameter as a caller of each definition that is passed to it."""
        for scope, line, passed_in, argument in callbacks.find(scopes, self._resolver):
            for target, possible in self._targets(passed_in, [argument]):
                if isinstance(target, Definition):
                    possible = possible or not self._trusts_variables
                    self._sites[target].append(_CallSite(scope.owner, line, possible))
                    self._callback_edges[scope].append(Edge(scope.owner, target, line, possible))

    def _link(self, scope: Scope, line: int, chains: tuple[Chain, ...]) -> None:
        """Resolve one call, and record it under each of its targets."""
        for target, possible in self._targets(scope, chains):
            self._sites[target].append(_CallSite(scope.owner, line, possible))

    def _add_definitions(self, module: Module) -> None:
        for definition in module.definitions.values():
            self.by_name[definition.short_name].append(definition)
        for scope in module.scopes:
            if scope.definition:
                self._scopes[scope.definition].append(scope)
            if scope.kind not in CLASS_KINDS:
                continue
            with suppress(RecursionError):  # The file may have hundreds of classes that each derive from the next.
                for ancestor in self._resolver.ancestors(scope):
                    self._subclasses[ancestor].append(scope)

    def _targets(self, scope: Scope, chains: Sequence[Chain]) -> list[tuple[_Target, bool]]:
        """Return each target of a call, and whether that target is only possible.

        A call is certain if it resolves to exactly one definition, unless that is an abstract method with subclasses.
        Unknown values and indirect targets do not make that definition uncertain.
        """
        values = [value for chain in chains for value in self._resolver.resolve_callee(scope, chain)]
        named = _definitions(values) or self._only_in_subclasses(values)
        indirect = [target for value in values for target in self._indirect_targets(value)]
        uncertain = len(set(named)) > 1 or any(map(self._is_abstract_with_subclasses, values))
        if named and not self._trusts_variables:
            other_names = (value.name != named[0].key for value in values if isinstance(value, NameMatch))
            uncertain = uncertain or Opaque.UNKNOWN in values or any(other_names)
        return [(target, uncertain) for target in named] + [(target, True) for target in indirect]

    def _only_in_subclasses(self, values: Iterable[Value]) -> list[Definition]:
        """Return the method if exactly one subclass defines it.

        This applies when the object's declared class lacks the method, so the object must belong to a subclass.
        """
        methods = {each for value in values if isinstance(value, Override) for each in self._expand(value)}
        return list(methods) if len(methods) == 1 else []

    def _indirect_targets(self, value: Value) -> list[_Target]:
        """Return the indirect targets of calling the value: overrides, name matches, `__call__` and subclasses."""
        if isinstance(value, Override | NameMatch):
            return [value]
        if isinstance(value, Instance):
            return [*self._method(value.scope, "__call__"), Override(value.scope, "__call__")]
        if isinstance(value, Class) and not value.exact:
            return [Override(value.scope, "")]
        return []

    def _is_abstract_with_subclasses(self, value: Value) -> bool:
        """Check whether the value is an abstract method of a class that has subclasses."""
        if isinstance(value, Function) and value.scope.is_abstract and value.scope.parent:
            return len(self._subclasses.get(value.scope.parent, ())) > 1
        return False

    def _targets_for(self, callee: Definition) -> list[_Target]:
        """Return every target under which a call of `callee` may be recorded. This is the inverse of `_expand`."""
        name, key = callee.short_name, callee.key
        patterns = [key, *(name[:end] + WILDCARD for end in range(1, len(name)))]
        candidates: list[_Target] = [callee, *(NameMatch(pattern, callee.is_member) for pattern in patterns)]
        for scope in self._scopes.get(callee, ()):
            candidates += [Override(base, "") for base in self._resolver.ancestors(scope)[1:]]
        for subclass in self._classes_using(callee):
            for base in self._resolver.ancestors(subclass):
                if callee not in self._method(base, key):
                    candidates.append(Override(base, key))
        return list(dict.fromkeys(candidates))

    def _expand(self, target: _Target) -> Iterable[Definition]:
        """Return the definitions that a target stands for."""
        if isinstance(target, NameMatch):
            is_pattern = WILDCARD in target.name
            names = fnmatch.filter(self.by_name, target.name) if is_pattern else [name_in(target.name)]
            found = (each for name in names for each in self.by_name.get(name, ()))
            return [
                each for each in found if each.is_member == target.is_member and (is_pattern or each.key == target.name)
            ]
        if isinstance(target, Override):
            subclasses = self._subclasses.get(target.scope, [])
            if not target.name:
                return [scope.definition for scope in subclasses if scope.definition]
            return [method for scope in subclasses for method in self._method(scope, target.name)]
        return [target]

    def _method(self, scope: Scope, name: str) -> list[Definition]:
        """Look up a method in a class and its base classes."""
        return _definitions(self._resolver.member(self._resolver.ancestors(scope), name))

    def _classes_using(self, method: Definition) -> Iterator[Scope]:
        """Yield the class that defines the method, and each subclass that inherits it without overriding it."""
        for owner in {scope.parent: None for scope in self._scopes.get(method, ()) if scope.parent}:
            for subclass in self._subclasses.get(owner, ()):
                if method in self._method(subclass, method.key):
                    yield subclass

    def _classes_constructed_by(self, method: Definition) -> list[Definition]:
        """If the method is a constructor, return the classes that run it when they are called."""
        if method.short_name not in _CONSTRUCTORS:
            return []
        return [scope.definition for scope in self._classes_using(method) if scope.definition]


def _definitions(values: Iterable[Value]) -> list[Definition]:
    return [each.scope.definition for each in values if isinstance(each, Function | Class) and each.scope.definition]


def _sorted_unique(edges: Iterable[Edge]) -> list[Edge]:
    """Sort edges with the certain ones first, then by file and line, and remove duplicates.

    A call that was found both as certain and as possible is kept as certain.
    """
    unique: dict[tuple[Definition, Definition, int], Edge] = {}
    for edge in sorted(edges, key=lambda edge: (edge.possible, edge.caller.module.path, edge.line)):
        unique.setdefault((edge.caller, edge.callee, edge.line), edge)
    return list(unique.values())
