"""Following a chain through names, imports, classes and return values. The order of statements is not considered."""

import builtins
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence

from connector.code import model
from connector.code.layout import Layout, Place
from connector.code.model import Chain, Module, Scope
from connector.code.values import (
    Class,
    Collection,
    Function,
    Getter,
    Guess,
    Instance,
    Namespace,
    Opaque,
    Override,
    Super,
    Value,
)

Values = Sequence[Value]

_UNKNOWN = (Opaque.UNKNOWN,)
_BUILTIN = (Opaque.BUILTIN,)
_MOST_ANCESTORS = 100


class Resolver:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._known: dict[Hashable, Values] = {}
        self._ancestors: dict[Scope, list[Scope]] = {}

    def called(self, scope: Scope, chain: Chain) -> Values:
        """What a call of the chain may run."""
        values = self.values(scope, chain)
        if not values and len(chain) > 1:  # Such as a method of what a generator yields, or of a name set elsewhere.
            return self.step(Opaque.UNKNOWN, chain[-1])
        return values

    def values(self, scope: Scope, chain: Chain) -> Values:
        values = self._start(scope, chain[0])
        for step in chain[1:]:
            if len(values) == 1:
                values = self.step(values[0], step)
            else:
                values = _distinct(result for value in values for result in self.step(value, step))
        return values

    def ancestors(self, scope: Scope) -> list[Scope]:
        """The class, then its bases in the order in which Python searches them."""
        if scope not in self._ancestors:
            self._ancestors[scope] = [scope]  # In case it inherits from itself.
            assert scope.parent
            bases = (value for base in scope.bases for value in self.values(scope.parent, base))
            found = [each for base in bases if isinstance(base, Class) for each in self.ancestors(base.scope)]
            # A base that several share comes after all of them.
            order = [each for each in reversed(dict.fromkeys(reversed(found))) if each is not scope]
            self._ancestors[scope] = [scope, *order[:_MOST_ANCESTORS]]
        return self._ancestors[scope]

    def member(self, classes: Iterable[Scope], name: str) -> Values:
        """What the first of the classes that has the name holds under it."""
        for scope in classes:
            if values := [*self._bound(scope, name), *self._bound(scope, model.attribute_key(name))]:
                return values
        return ()

    def step(self, value: Value, step: str) -> Values:
        if isinstance(value, Override):
            return ()
        match step, value:
            case model.CALL, Class(scope, exact):
                return [Instance(scope, exact)]
            case model.CALL, Function(scope):
                return self._bound(scope, model.RETURNED)
            case model.CALL, Getter(result):
                return [result]
            case model.INSTANCE, Class(scope):
                return [Instance(scope, exact=False)]
            case model.LIST | model.DICT, _:
                return [Collection(value, is_dict=step == model.DICT)]
            case model.LOOP, Collection(item, is_dict=False):
                return [item]
            case model.ITEM | model.ENTER, Collection(item):  # A @contextmanager is annotated as an iterator.
                return [item]
            case model.ITEM, Class():  # Base[T]
                return [value]
            case model.ENTER, Instance(scope):
                return self._entered(value, scope)
            case model.CALL | model.INSTANCE | model.ITEM | model.LOOP | model.ENTER, _:
                return _UNKNOWN
        return self._attribute(value, step)

    def _attribute(self, value: Value, name: str) -> Values:
        match value:
            case Instance(scope, exact) if name == "__class__":
                return [Class(scope, exact)]
            case Instance() | Class():
                return self._once((value, name), lambda: self._of_object(value, name))
            case Super(scope):
                return self._read_properties(self.member(self.ancestors(scope)[1:], name)) or _after_us(name)
            case Namespace(place):
                return self._in_namespace(place, name) or [Guess(name, is_member=False)]
            case Collection(item) if name in ("get", "pop", "popleft", "setdefault"):
                return [Getter(item)]
            case Collection(item) if name == "values":
                return [Getter(Collection(item))]
            case Collection() if name == "copy":
                return [Getter(value)]
            case Opaque.BUILTIN | Collection():
                return _BUILTIN
            case Opaque.LIBRARY:  # Its own function, or an object that may hold anything.
                return _UNKNOWN
            case Guess(is_member=False):  # It may be a module that was not found.
                return [Guess(name, is_member=True), Guess(name, is_member=False)]
        return [Guess(name, is_member=True)]

    def _of_object(self, receiver: Instance | Class, name: str) -> Values:
        values = self.member(self.ancestors(receiver.scope), name)
        if isinstance(receiver, Instance):
            values = self._read_properties(values)
        # A protocol is met by classes that do not inherit from it.
        if not values or any("Protocol" in base for base in receiver.scope.bases):
            values = [*values, Guess(name, is_member=True)]
        return values if receiver.exact else [*values, Override(receiver.scope, name)]

    def _read_properties(self, values: Values) -> Values:
        results: list[Value] = []
        for value in values:
            if isinstance(value, Function) and value.scope.is_property:
                results += self._bound(value.scope, model.RETURNED)
            else:
                results.append(value)
        return results

    def _entered(self, instance: Value, scope: Scope) -> Values:
        classes = self.ancestors(scope)
        methods = self.member(classes, "__enter__") or self.member(classes, "__aenter__")
        values = [result for method in methods for result in self.step(method, model.CALL)]
        returns_itself = all(isinstance(value, Instance) and value.scope in classes for value in values)
        return [instance] if returns_itself else values

    def _start(self, scope: Scope, start: str) -> Values:
        if start.isidentifier():
            return self._look_up(scope, start)
        if start == model.DEFINED:
            return [Class(scope) if scope.kind == "class" else Function(scope)]
        if start == model.BUILTIN:
            return _BUILTIN
        if start.startswith(model.IMPORT):
            return self._imported(scope.owner.module, start.removeprefix(model.IMPORT))
        if start in (model.SELF, model.SUPER) and (around := _class_around(scope)):
            return [Instance(around, exact=False) if start == model.SELF else Super(around)]
        return _UNKNOWN

    def _look_up(self, scope: Scope, name: str) -> Values:
        if scope.kind == "class" and (values := self._bound(scope, name)):
            return values
        while scope.parent:
            if scope.kind != "class" and name in scope.names:  # A method does not see the names of its class.
                return self._bound(scope, name)
            scope = scope.parent
        if values := self._in_module(scope.owner.module, name):
            return values
        if name in vars(builtins):
            return _BUILTIN
        return () if name in scope.names else [Guess(name, is_member=False)]

    def _imported(self, importer: Module, imported: str) -> Values:
        if places := self._layout.find(importer, imported):
            return [Namespace(place) for place in places]
        if imported.startswith("."):  # One of ours that is not among the files.
            return [Namespace(())]
        return _BUILTIN if imported.partition(".")[0] in sys.stdlib_module_names else [Opaque.LIBRARY]

    def _in_namespace(self, place: Place, name: str) -> Values:
        values = [value for module in self._layout.modules_at(place) for value in self._in_module(module, name)]
        if not values and (*place, name) in self._layout:
            return [Namespace((*place, name))]
        return values

    def _in_module(self, module: Module, name: str) -> Values:
        if name in module.scopes[0].names or not module.star_imports:
            return self._bound(module.scopes[0], name)
        return self._once((module, name), lambda: self._through_stars(module, name))

    def _through_stars(self, start: Module, name: str) -> Values:
        modules, seen = [start], {start}
        for module in modules:
            if name in module.scopes[0].names:
                return self._bound(module.scopes[0], name)
            for star in reversed(module.star_imports):  # The last import wins.
                for place in self._layout.find(module, star):
                    modules += [found for found in self._layout.modules_at(place) if found not in seen]
                    seen.update(self._layout.modules_at(place))
        return ()

    def _bound(self, scope: Scope, key: str) -> Values:
        """An annotation settles what a name holds, if it names something that is known."""
        declared = self._assigned(scope, model.annotation_key(key))
        if declared and declared != _UNKNOWN:
            return declared
        return self._assigned(scope, key) or declared

    def _assigned(self, scope: Scope, key: str) -> Values:
        if not (bindings := scope.names.get(key)):
            return ()
        scopes = scope.owner.module.scopes
        return self._once(
            (scope, key),
            lambda: _distinct(value for number, chain in bindings for value in self.values(scopes[number], chain)),
        )

    def _once(self, key: Hashable, work_out: Callable[[], Values]) -> Values:
        values = self._known.get(key)
        if values is None:
            self._known[key] = ()  # What depends on itself adds nothing to itself.
            try:
                values = work_out()
            except RecursionError:  # Hundreds of names, each defined by the next.
                values = _UNKNOWN
            self._known[key] = values
        return values


def _distinct(values: Iterable[Value]) -> Values:
    found = tuple(dict.fromkeys(values))
    return found if len(found) <= model.MOST_VALUES else _UNKNOWN


def _class_around(scope: Scope | None) -> Scope | None:
    while scope and scope.kind != "class":
        scope = scope.parent
    return scope


def _after_us(name: str) -> Values:
    """A mixin's `super()` leads to a class that only its users name. Every class has the special methods."""
    return _UNKNOWN if name.startswith("__") else [Guess(name, is_member=True)]
