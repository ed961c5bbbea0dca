"""Infer the values of a chain by following names, imports, classes and return values.

The analysis is flow-insensitive: it ignores the order of statements, so a name may have any value assigned to it.
"""

import builtins
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence

from connector.code import file_summary
from connector.code.file_summary import Chain, Module, Scope
from connector.code.inferred_values import (
    Class,
    Collection,
    Function,
    Getter,
    Instance,
    NameMatch,
    Namespace,
    Opaque,
    Override,
    Super,
    Value,
)
from connector.code.layout import Layout, ModulePath

Values = Sequence[Value]

_UNKNOWN = (Opaque.UNKNOWN,)
_BUILTIN = (Opaque.BUILTIN,)
_MAX_ANCESTORS = 100  # Without a limit, a very deep class hierarchy would take quadratic time and memory.


class Resolver:
    """Resolves chains on demand and caches the results. It is not thread-safe."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._cache: dict[Hashable, Values] = {}
        self._ancestors: dict[Scope, list[Scope]] = {}

    def resolve_callee(self, scope: Scope, chain: Chain) -> Values:
        """Resolve a chain that is called. If a method call resolves to nothing, match the method by name."""
        values = self.resolve(scope, chain)
        if not values and len(chain) > 1:  # The object may come from a generator, or be assigned in another file.
            return self._apply_step(Opaque.UNKNOWN, chain[-1])
        return values

    def resolve(self, scope: Scope, chain: Chain) -> Values:
        """Return the values that the chain may have in the scope."""
        values = self._start(scope, chain[0])
        for step in chain[1:]:
            if len(values) == 1:
                values = self._apply_step(values[0], step)
            else:
                values = _deduplicate(result for value in values for result in self._apply_step(value, step))
        return values

    def ancestors(self, scope: Scope) -> list[Scope]:
        """Return the class and then its base classes, in an approximation of Python's method resolution order."""
        if scope not in self._ancestors:
            self._ancestors[scope] = [scope]  # This ends the recursion if the inheritance is circular.
            assert scope.parent
            bases = (value for base in scope.bases for value in self.resolve(scope.parent, base))
            found = [each for base in bases if isinstance(base, Class) for each in self.ancestors(base.scope)]
            # Keep the last occurrence of each class, so that a shared base comes after all of its subclasses.
            order = [each for each in reversed(dict.fromkeys(reversed(found))) if each is not scope]
            self._ancestors[scope] = [scope, *order[:_MAX_ANCESTORS]]
        return self._ancestors[scope]

    def member(self, classes: Iterable[Scope], name: str) -> Values:
        """Return the values of the attribute `name` in the first class that defines it."""
        for scope in classes:
            if values := [*self._values_of(scope, name), *self._values_of(scope, file_summary.attribute_key(name))]:
                return values
        return ()

    def _apply_step(self, value: Value, step: str) -> Values:
        """Return the possible results of applying one step of a chain to a value."""
        if isinstance(value, Override):
            return ()
        match step, value:
            case file_summary.CALL, Class(scope, exact):
                return [Instance(scope, exact)]
            case file_summary.CALL, Function(scope):
                return self._values_of(scope, file_summary.RETURNED)
            case file_summary.CALL, Getter(result):
                return [result]
            case file_summary.INSTANCE, Class(scope):
                return [Instance(scope, exact=False)]
            case file_summary.LIST | file_summary.DICT, _:
                return [Collection(value, is_dict=step == file_summary.DICT)]
            case file_summary.LOOP, Collection(item, is_dict=False):
                return [item]
            case file_summary.ITEM | file_summary.ENTER, Collection(item):
                return [item]  # ENTER applies because a @contextmanager function is annotated as an iterator.
            case file_summary.ITEM, Class():  # A generic class with arguments, such as Base[T].
                return [value]
            case file_summary.ENTER, Instance(scope):
                return self._enter_result(value, scope)
            case (
                file_summary.CALL | file_summary.INSTANCE | file_summary.ITEM | file_summary.LOOP | file_summary.ENTER,
                _,
            ):
                return _UNKNOWN
        return self._attribute(value, step)

    def _attribute(self, value: Value, name: str) -> Values:
        match value:
            case Instance(scope, exact) if name == "__class__":
                return [Class(scope, exact)]
            case Instance() | Class():
                return self._cached((value, name), lambda: self._object_attribute(value, name))
            case Super(scope):
                inherited = self.member(self.ancestors(scope)[1:], name)
                return self._read_properties(inherited) or _unknown_super_member(name)
            case Namespace(module_path):
                return self._in_namespace(module_path, name) or [NameMatch(name, is_member=False)]
            case Collection(item) if name in ("get", "pop", "popleft", "setdefault"):
                return [Getter(item)]
            case Collection(item) if name == "values":
                return [Getter(Collection(item))]
            case Collection() if name == "copy":
                return [Getter(value)]
            case Opaque.BUILTIN | Collection():
                return _BUILTIN
            case Opaque.LIBRARY:  # The attribute is the library's own function, or an object of any class.
                return _UNKNOWN
            case NameMatch(is_member=False):  # The value may be a module that was not found.
                return [NameMatch(name, is_member=True), NameMatch(name, is_member=False)]
        return [NameMatch(name, is_member=True)]

    def _object_attribute(self, receiver: Instance | Class, name: str) -> Values:
        """Resolve an attribute of an instance or a class, including possible overrides in subclasses."""
        values = self.member(self.ancestors(receiver.scope), name)
        if isinstance(receiver, Instance):
            values = self._read_properties(values)
        # A class can implement a protocol without inheriting from it, so protocol members are also matched by name.
        if not values or any("Protocol" in base for base in receiver.scope.bases):
            values = [*values, NameMatch(name, is_member=True)]
        return values if receiver.exact else [*values, Override(receiver.scope, name)]

    def _read_properties(self, values: Values) -> Values:
        """Replace each property among the values by its return values."""
        results: list[Value] = []
        for value in values:
            if isinstance(value, Function) and value.scope.is_property:
                results += self._values_of(value.scope, file_summary.RETURNED)
            else:
                results.append(value)
        return results

    def _enter_result(self, instance: Value, scope: Scope) -> Values:
        """Return the values that `with instance as target` may assign to the target."""
        classes = self.ancestors(scope)
        methods = self.member(classes, "__enter__") or self.member(classes, "__aenter__")
        values = [result for method in methods for result in self._apply_step(method, file_summary.CALL)]
        returns_itself = all(isinstance(value, Instance) and value.scope in classes for value in values)
        return [instance] if returns_itself else values

    def _start(self, scope: Scope, start: str) -> Values:
        """Resolve the first element of a chain."""
        if start.isidentifier():
            return self._look_up(scope, start)
        if start == file_summary.DEFINED:
            return [Class(scope) if scope.kind == "class" else Function(scope)]
        if start == file_summary.BUILTIN:
            return _BUILTIN
        if start.startswith(file_summary.IMPORT):
            return self._imported(scope.owner.module, start.removeprefix(file_summary.IMPORT))
        if start in (file_summary.SELF, file_summary.SUPER) and (enclosing := _enclosing_class(scope)):
            return [Instance(enclosing, exact=False) if start == file_summary.SELF else Super(enclosing)]
        return _UNKNOWN

    def _look_up(self, scope: Scope, name: str) -> Values:
        """Look up a name as Python does: in the scope, the enclosing functions, the module and the built-ins."""
        if scope.kind == "class" and (values := self._values_of(scope, name)):
            return values
        while scope.parent:
            if scope.kind != "class" and name in scope.names:  # Class variables are not visible in nested scopes.
                return self._values_of(scope, name)
            scope = scope.parent
        if values := self._in_module(scope.owner.module, name):
            return values
        if name in vars(builtins):
            return _BUILTIN
        return () if name in scope.names else [NameMatch(name, is_member=False)]

    def _imported(self, importer: Module, imported: str) -> Values:
        if module_paths := self._layout.find(importer, imported):
            return [Namespace(module_path) for module_path in module_paths]
        if imported.startswith("."):  # The module belongs to the project, but its file is missing.
            return [Namespace(())]
        return _BUILTIN if imported.partition(".")[0] in sys.stdlib_module_names else [Opaque.LIBRARY]

    def _in_namespace(self, module_path: ModulePath, name: str) -> Values:
        """Resolve an attribute of a module or package. The attribute may be a submodule."""
        modules = self._layout.modules_at(module_path)
        values = [value for module in modules for value in self._in_module(module, name)]
        if not values and (*module_path, name) in self._layout:
            return [Namespace((*module_path, name))]
        return values

    def _in_module(self, module: Module, name: str) -> Values:
        if name in module.scopes[0].names or not module.star_imports:
            return self._values_of(module.scopes[0], name)
        return self._cached((module, name), lambda: self._in_star_imports(module, name))

    def _in_star_imports(self, start: Module, name: str) -> Values:
        """Search for a name breadth-first through `from ... import *` statements."""
        modules, seen = [start], {start}
        for module in modules:
            if name in module.scopes[0].names:
                return self._values_of(module.scopes[0], name)
            for star in reversed(module.star_imports):  # The last import wins.
                for module_path in self._layout.find(module, star):
                    modules += [found for found in self._layout.modules_at(module_path) if found not in seen]
                    seen.update(self._layout.modules_at(module_path))
        return ()

    def _values_of(self, scope: Scope, key: str) -> Values:
        """Return the values of a name. An annotation with a known type takes precedence over assignments."""
        declared = self._assigned(scope, file_summary.annotation_key(key))
        if declared and declared != _UNKNOWN:
            return declared
        return self._assigned(scope, key) or declared

    def _assigned(self, scope: Scope, key: str) -> Values:
        """Resolve every binding that the scope records under the key."""
        if not (bindings := scope.names.get(key)):
            return ()
        scopes = scope.owner.module.scopes
        return self._cached(
            (scope, key),
            lambda: _deduplicate(value for index, chain in bindings for value in self.resolve(scopes[index], chain)),
        )

    def _cached(self, key: Hashable, compute: Callable[[], Values]) -> Values:
        values = self._cache.get(key)
        if values is None:
            self._cache[key] = ()  # A circular reference finds this empty entry, which ends the recursion.
            try:
                values = compute()
            except RecursionError:  # The file has hundreds of names that are each defined by the next.
                values = _UNKNOWN
            self._cache[key] = values
        return values


def _deduplicate(values: Iterable[Value]) -> Values:
    """Remove duplicates. If too many values remain, return the unknown value."""
    found = tuple(dict.fromkeys(values))
    return found if len(found) <= file_summary.MAX_CANDIDATES else _UNKNOWN


def _enclosing_class(scope: Scope | None) -> Scope | None:
    while scope and scope.kind != "class":
        scope = scope.parent
    return scope


def _unknown_super_member(name: str) -> Values:
    """Resolve `super().name` when no known base class defines the name.

    In a mixin, `super()` refers to a class that only the mixin's subclasses name, so the method is matched by name.
    Special methods are not matched, because nearly every class has them.
    """
    return _UNKNOWN if name.startswith("__") else [NameMatch(name, is_member=True)]
