"""The call graph of a set of modules."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from connector.code import callbacks
from connector.code.layout import Layout
from connector.code.model import WILDCARD, Chain, Definition, Module, Scope
from connector.code.resolver import Resolver
from connector.code.values import Class, Function, Guess, Instance, Override, Value

# What a call leads to. Overrides and guesses are spelt out only when asked for: a thousand calls of `.run()` and a
# thousand methods of that name would make a million edges.
_Target = Definition | Override | Guess

# Plain tuples, as in the model. Both start with a place in `_scopes` and a line.
_Call = tuple[int, int, tuple[Chain, ...]]
_Site = tuple[int, int, bool]  # Ends with whether the call is only possible.


class Edge(NamedTuple):
    caller: Definition
    callee: Definition
    line: int  # Of the call.
    possible: bool


class Graph:
    """Does not change its modules, so one module can serve several graphs."""

    def __init__(self, modules: Sequence[Module], project_names: Mapping[str, str] | None = None) -> None:
        self.modules = modules
        self._resolver = Resolver(Layout(modules, project_names or {}))
        self._by_name = defaultdict[str, list[Definition]](list)
        self._classes = defaultdict[Definition, list[Scope]](list)
        self._subclasses = defaultdict[Scope, list[Scope]](list)  # At any depth, and the class itself.
        self._scopes = [scope for module in modules for scope in module.scopes]
        self._sites = defaultdict[_Target, list[_Site]](list)
        for module in modules:
            self._add_definitions(module)
        self._waiting = self._link_aliased_calls()
        self._callbacks = self._link_callbacks()

    def named(self, short_name: str) -> list[Definition]:
        return self._by_name.get(short_name, [])

    def names(self) -> Iterable[str]:
        return self._by_name.keys()

    def callers(self, callee: Definition) -> list[Edge]:
        edges = self._edges(self._ways_to(callee), callee)
        edges += [edge._replace(possible=True) for edge in self._edges(self._built_by(callee), callee)]
        return _in_order(edges)

    def callees(self, caller: Definition) -> list[Edge]:
        """For a class, what its methods call."""
        edges = []
        for scope in caller.module.scopes:
            if scope.owner is caller or scope.owner.name.startswith(f"{caller.name}."):
                for line, chains in scope.calls:
                    for target, possible in self._targets(scope, chains):
                        edges += [Edge(scope.owner, callee, line, possible) for callee in self._spelt_out(target)]
                edges += self._callbacks.get(scope, ())
        return _in_order(edges)

    def impact(self, changed: Definition, depth: int) -> list[tuple[Edge, int]]:
        """Each caller of callers once, with its distance. It is certain if a path of certain calls leads to it."""
        found: dict[Definition, tuple[Edge, int]] = {}
        for possible in (False, True):
            for edge, distance in self._spread(changed, depth, possible):
                found.setdefault(edge.caller, (edge._replace(possible=possible), distance))
        return list(found.values())

    def _spread(self, changed: Definition, depth: int, with_possible: bool) -> Iterator[tuple[Edge, int]]:
        distances = {changed: 0}
        followed: set[_Target] = set()
        queue = [changed]
        for callee in queue:
            if distances[callee] == depth:
                return
            ways = self._ways_to(callee) if with_possible else [callee]
            targets = [target for target in (*ways, *self._built_by(callee)) if target not in followed]
            followed.update(targets)
            for edge in _in_order(self._edges(targets, callee)):
                if edge.caller not in distances and (with_possible or not edge.possible):
                    distances[edge.caller] = distances[callee] + 1
                    queue.append(edge.caller)
                    yield edge, distances[edge.caller]

    def _edges(self, targets: Sequence[_Target], callee: Definition) -> list[Edge]:
        for target in targets:
            for call in self._waiting.pop(target.short_name if isinstance(target, Definition) else target.name, ()):
                self._link(*call)
        sites = (site for target in targets for site in self._sites.get(target, ()))
        return [Edge(self._scopes[number].owner, callee, line, possible) for number, line, possible in sites]

    def _link_aliased_calls(self) -> dict[str, tuple[_Call, ...]]:
        """Returns the others. They can only mean something of the name that they end in, so they wait to be asked."""
        aliases = {"__class__"}.union(*(module.aliases for module in self.modules))
        waiting = defaultdict[str, list[_Call]](list)
        for number, scope in enumerate(self._scopes):
            for line, chains in scope.calls:
                name = chains[0][-1] if len(chains) == 1 else ""
                if name.isidentifier() and name not in aliases:
                    waiting[name].append((number, line, chains))
                else:
                    self._link(number, line, chains)
        return {name: tuple(calls) for name, calls in waiting.items()}

    def _link_callbacks(self) -> dict[Scope, list[Edge]]:
        edges = defaultdict[Scope, list[Edge]](list)
        numbers = {scope: number for number, scope in enumerate(self._scopes)}
        for scope, line, passed_in, argument in callbacks.find(self._scopes, self._resolver):
            for target, possible in self._targets(passed_in, [argument]):
                if isinstance(target, Definition):
                    self._sites[target].append((numbers[scope], line, possible))
                    edges[scope].append(Edge(scope.owner, target, line, possible))
        return edges

    def _link(self, number: int, line: int, chains: tuple[Chain, ...]) -> None:
        for target, possible in self._targets(self._scopes[number], chains):
            self._sites[target].append((number, line, possible))

    def _add_definitions(self, module: Module) -> None:
        for definition in module.definitions.values():
            self._by_name[definition.short_name].append(definition)
        for scope in module.scopes:
            if scope.kind != "class":
                continue
            if scope.definition:
                self._classes[scope.definition].append(scope)
            with suppress(RecursionError):  # Hundreds of classes, each derived from the next.
                for ancestor in self._resolver.ancestors(scope):
                    self._subclasses[ancestor].append(scope)

    def _targets(self, scope: Scope, chains: Sequence[Chain]) -> list[tuple[_Target, bool]]:
        """Each target, and whether it is only possible. A call is certain when the code leads to one definition."""
        values = [value for chain in chains for value in self._resolver.called(scope, chain)]
        named = _definitions(values) or self._only_in_subclasses(values)
        implied = [target for value in values for target in self._implied(value)]
        doubtful = len(set(named)) > 1 or any(map(self._is_always_overridden, values))
        return [(target, doubtful) for target in named] + [(target, True) for target in implied]

    def _only_in_subclasses(self, values: Iterable[Value]) -> list[Definition]:
        """The object's class has no such method, so the object is of a subclass that has."""
        methods = {each for value in values if isinstance(value, Override) for each in self._spelt_out(value)}
        return list(methods) if len(methods) == 1 else []

    def _implied(self, value: Value) -> list[_Target]:
        """What a call of the value may run without naming it."""
        if isinstance(value, Override | Guess):
            return [value]
        if isinstance(value, Instance):
            return [*self._method(value.scope, "__call__"), Override(value.scope, "__call__")]
        if isinstance(value, Class) and not value.exact:
            return [Override(value.scope, "")]
        return []

    def _is_always_overridden(self, value: Value) -> bool:
        if isinstance(value, Function) and value.scope.is_abstract and value.scope.parent:
            return len(self._subclasses.get(value.scope.parent, ())) > 1
        return False

    def _ways_to(self, callee: Definition) -> list[_Target]:
        name = callee.short_name
        spellings = [name, *(name[:end] + WILDCARD for end in range(1, len(name)))]
        ways: list[_Target] = [callee, *(Guess(spelling, callee.is_member) for spelling in spellings)]
        for scope in self._classes.get(callee, ()):
            ways += [Override(base, "") for base in self._resolver.ancestors(scope)[1:]]
        for heir in self._heirs(callee):
            for base in self._resolver.ancestors(heir):
                if callee not in self._method(base, name):
                    ways.append(Override(base, name))
        return list(dict.fromkeys(ways))

    def _spelt_out(self, target: _Target) -> Iterable[Definition]:
        if isinstance(target, Guess):
            names = fnmatch.filter(self.names(), target.name) if WILDCARD in target.name else [target.name]
            return [each for name in names for each in self.named(name) if each.is_member == target.is_member]
        if isinstance(target, Override):
            subclasses = self._subclasses.get(target.scope, [])
            if not target.name:
                return [scope.definition for scope in subclasses if scope.definition]
            return [method for scope in subclasses for method in self._method(scope, target.name)]
        return [target]

    def _method(self, scope: Scope, name: str) -> list[Definition]:
        return _definitions(self._resolver.member(self._resolver.ancestors(scope), name))

    def _heirs(self, method: Definition) -> Iterator[Scope]:
        """The classes whose objects have this very method."""
        class_name, _, name = method.name.rpartition(".")
        if owner := method.module.definitions.get(class_name):
            for scope in self._classes.get(owner, ()):
                yield from (each for each in self._subclasses.get(scope, ()) if method in self._method(each, name))

    def _built_by(self, method: Definition) -> list[Definition]:
        """`Cls()` calls the class, and so runs its constructor."""
        if method.short_name not in ("__init__", "__new__", "__post_init__"):
            return []
        return [scope.definition for scope in self._heirs(method) if scope.definition]


def _definitions(values: Iterable[Value]) -> list[Definition]:
    return [each.scope.definition for each in values if isinstance(each, Function | Class) and each.scope.definition]


def _in_order(edges: Iterable[Edge]) -> list[Edge]:
    """Certain calls first, then as they stand in the files. A call that is both certain and possible is certain."""
    once: dict[tuple[Definition, Definition, int], Edge] = {}
    for edge in sorted(edges, key=lambda edge: (edge.possible, edge.caller.module.path, edge.line)):
        once.setdefault((edge.caller, edge.callee, edge.line), edge)
    return list(once.values())
