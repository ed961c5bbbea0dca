"""Infer the values of a chain by following names, imports, classes and return values.

The analysis is flow-insensitive: it ignores the order of statements, so a name may have any value assigned to it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from connector.code import file_summary
from connector.code.file_summary import CLASS_KINDS, CONSTRUCTOR, FUNCTION_KINDS, Chain, Module, Scope, key_of, name_in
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
from connector.code.languages import language_of
from connector.code.layout import ModulePath

Values = Sequence[Value]

_UNKNOWN = (Opaque.UNKNOWN,)
_BUILTIN = (Opaque.BUILTIN,)
_MAX_ANCESTORS = 100  # Without a limit, a very deep class hierarchy would take quadratic time and memory.
_OPERATIONS = (file_summary.CALL, file_summary.INSTANCE, file_summary.ITEM, file_summary.LOOP, file_summary.ENTER)


class Resolver:
    """Resolves chains in modules that can import each other. It caches the results, and is not thread-safe."""

    def __init__(self, modules: Sequence[Module], project_names: Mapping[str, str]) -> None:
        self._language = language_of(modules[0].path)
        self._layout = self._language.layout(modules, project_names)
        self._cache: dict[Hashable, Values] = {}
        self._ancestors: dict[Scope, list[Scope]] = {}
        # For each module path and name, the top levels of the files that export the name.
        self._exporters = defaultdict[tuple[ModulePath, str], list[Scope]](list)
        for module in modules:
            for key in module.scopes[0].names:
                if key == self._export_key(name_in(key)):
                    self._exporters[self._layout.path_of[module], name_in(key)].append(module.scopes[0])
        self._extensions = defaultdict[Scope, list[Scope]](list)
        self._extended: dict[Scope, Scope] = {}
        self._added_to_library_types: set[str] = set()  # Rust can add a method to a type such as `str`.
        self._link_extensions(scope for module in modules for scope in module.scopes if scope.kind == "extension")

    def _link_extensions(self, extensions: Iterable[Scope]) -> None:
        """Find the class to which each extension, such as a Rust `impl` or a Go method, adds its members."""
        for scope in extensions:
            for value in self._assigned(scope, file_summary.EXTENDED):
                if isinstance(value, Class | Instance | Function):
                    self._extensions[value.scope].append(scope)
                    self._extended[scope] = value.scope
            if scope not in self._extended:
                self._added_to_library_types.update(*(each.names for each in self.ancestors(scope)))
        self._cache.clear()  # The cached results do not include the extensions.
        self._ancestors.clear()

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
        """Return the class, its extensions and then its bases, in about the order of Python's method resolution."""
        if scope not in self._ancestors:
            own = [scope, *self._extensions.get(scope, ())]
            self._ancestors[scope] = own  # This ends the recursion if the inheritance is circular.
            bases = (value for each in own for value in self._assigned(each, file_summary.BASES))
            found = [
                each for base in bases if isinstance(base, Class | Function) for each in self.ancestors(base.scope)
            ]
            # Keep the last occurrence of each class, so that a shared base comes after all of its subclasses.
            order = [each for each in reversed(dict.fromkeys(reversed(found))) if each is not scope]
            self._ancestors[scope] = own + order[:_MAX_ANCESTORS]
        return self._ancestors[scope]

    def member(self, classes: Iterable[Scope], key: str) -> Values:
        """Return the values of a member in the first class that defines it."""
        for scope in classes:
            own_key = key_of(key, "this") if scope.kind == "function" else key
            if own_key in scope.names and (values := self._values_of(scope, own_key)):
                return values
        return ()

    def _apply_step(self, value: Value, step: str) -> Values:
        """Return the possible results of applying one step of a chain to a value."""
        if isinstance(value, Override):
            return ()
        if step in _OPERATIONS:
            return self._apply_operation(value, step)
        if step in (file_summary.LIST, file_summary.DICT):
            return [Collection(value, is_dict=step == file_summary.DICT)]
        if step.startswith(file_summary.TUPLE):
            return [Collection(value, position=step.removeprefix(file_summary.TUPLE))]
        if step.startswith(file_summary.PARAMETER):
            return self._parameter_type(value, int(step.removeprefix(file_summary.PARAMETER)))
        return self._attribute(value, step)

    def _parameter_type(self, callee: Value, position: int) -> Values:
        functions = self.member(self.ancestors(callee.scope), CONSTRUCTOR) if isinstance(callee, Class) else [callee]
        scopes = [each.scope for each in functions if isinstance(each, Function)]
        keys = [(scope, key) for scope in scopes for key in scope.parameters[position : position + 1]]
        return [value for scope, key in keys for value in self._assigned(scope, key)] or _UNKNOWN

    def _apply_operation(self, value: Value, operation: str) -> Values:
        match operation, value:
            case file_summary.CALL, Class(scope, exact):
                return [Instance(scope, exact)]
            case file_summary.CALL, Function(scope):
                constructed = [Instance(scope, exact=True)] if scope in self._extensions else []
                return [*constructed, *self._values_of(scope, file_summary.RETURNED)] or _UNKNOWN
            case file_summary.CALL, Getter(result):
                return [result]
            case file_summary.INSTANCE, Class(scope):
                return [Instance(scope, exact=not self._language.has_overrides)]
            case file_summary.INSTANCE, Instance() | Collection() | Function(Scope(kind="lambda")):
                return [value]  # The name is a type alias or a type parameter.
            case file_summary.LOOP, Collection(item, is_dict=False):
                return [item]
            case file_summary.LOOP, Instance(scope):
                return self.member(self.ancestors(scope), file_summary.LOOP) or _UNKNOWN
            case file_summary.ITEM | file_summary.ENTER, Collection(item):
                return [item]  # ENTER applies because a @contextmanager function is annotated as an iterator.
            case file_summary.ITEM, Class(Scope(kind="object") as scope):
                return _deduplicate(each for key in scope.names for each in self._values_of(scope, key))
            case file_summary.ITEM, Class() | Function():  # A generic class or function with arguments: Base[T].
                return [value]
            case file_summary.ENTER, Instance(scope):
                return self._enter_result(value, scope)
        return _UNKNOWN

    def _attribute(self, value: Value, name: str) -> Values:
        match value:
            case Instance(scope, exact) if name == file_summary.CLASS:
                return [Class(scope, exact)]
            case Instance() | Class():
                return self._cached((value, name), lambda: self._object_attribute(value, name))
            case Function(scope) if scope in self._extensions:
                return self._attribute(Class(scope), name)
            case Super(scope):
                inherited = self.member(self.ancestors(scope)[1 + len(self._extensions.get(scope, ())) :], name)
                return self._read_properties(inherited) or _unknown_super_member(name)
            case Namespace(module_path):
                missing = value if name == file_summary.DEFAULT_EXPORT else NameMatch(name, is_member=False)
                return self._in_namespace(module_path, name) or [missing]
            case Collection(item, position=position) if name.isdigit():
                return [item] if position in ("", name) else ()
            case Collection(item) if name_in(name) in self._language.item_methods:
                return [Getter(item)]
            case Collection(item) if name_in(name) in self._language.collection_methods:
                return [Getter(Collection(item) if name.startswith("values") else value)]
            case Opaque.BUILTIN | Collection() if name not in self._added_to_library_types:
                return _BUILTIN
            case Opaque.LIBRARY:  # The attribute is the library's own function, or an object of any class.
                return [value] if name == file_summary.DEFAULT_EXPORT else _UNKNOWN
            case NameMatch(is_member=False):  # The value may be a module that was not found.
                return [NameMatch(name, is_member=True), NameMatch(name, is_member=False)]
        return [NameMatch(name, is_member=True)]

    def _object_attribute(self, receiver: Instance | Class, name: str) -> Values:
        """Resolve an attribute of an instance or a class, including possible overrides in subclasses."""
        values = self._read_properties(self.member(self.ancestors(receiver.scope), name))
        if not values and receiver.scope.kind == "namespace":
            values = self._in_star_imports([receiver.scope], name)
        if not values or (receiver.scope.is_structural and isinstance(values[0], Function)):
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
        if not start.startswith("<"):
            return self._look_up(scope, start)
        if start.startswith(file_summary.DEFINED):
            defined = scope.owner.module.scopes[int(start.removeprefix(file_summary.DEFINED))]
            return [Function(defined) if defined.kind in FUNCTION_KINDS else Class(defined)]
        if start.startswith(file_summary.IMPORT):
            return self._cached((scope.owner.module, start), lambda: self._imported(scope.owner.module, start))
        enclosing = scope.enclosing_class() if start in (file_summary.SELF, file_summary.SUPER) else None
        if enclosing and (enclosing.kind != "function" or enclosing in self._extensions):
            enclosing = self._extended.get(enclosing, enclosing)
            return [Instance(enclosing, exact=False) if start == file_summary.SELF else Super(enclosing)]
        return _BUILTIN if start == file_summary.BUILTIN else _UNKNOWN

    def _look_up(self, start: Scope, name: str) -> Values:
        """Look up a name in the scope, the enclosing scopes, the module's package and then the star imports."""
        visible_in, scope = self._language.members_visible_in, start
        with_star_imports = []
        while True:
            if scope.kind not in CLASS_KINDS:
                if name in scope.names and ((values := self._values_of(scope, name)) or scope.parent):
                    return values
                if file_summary.WILDCARD in scope.names:
                    with_star_imports.append(scope)
            elif visible_in == "methods" and self.member(self.ancestors(scope), name):
                return self._attribute(Instance(scope, exact=False), name)
            elif visible_in == "class body" and scope is start and (values := self.member([scope], name)):
                return values
            if not scope.parent:
                break
            scope = scope.parent
        if self._layout.shares_names and (values := self._in_namespace(self._layout.path_of[scope.owner.module], name)):
            return values
        return self._in_star_imports(with_star_imports, name) or self._undeclared(scope, name)

    def _undeclared(self, top_level: Scope, name: str) -> Values:
        """Resolve a name for which no scope has a value."""
        if module_paths := self._layout.find_without_import(top_level.owner.module, name):
            return [Namespace(module_path) for module_path in module_paths]
        if name in top_level.names:  # The name is assigned only None, or is defined by itself.
            return ()
        return _BUILTIN if name in self._language.builtins else [NameMatch(name, is_member=False)]

    def _imported(self, importer: Module, start: str) -> Values:
        imported = start.removeprefix(file_summary.IMPORT)
        if module_paths := self._layout.find(importer, imported):
            return [Namespace(module_path) for module_path in module_paths]
        if self._layout.may_be_in_project(imported):  # Each attribute of an empty namespace is a NameMatch.
            return [Namespace(())]
        return _BUILTIN if self._layout.is_standard_library(imported) else [Opaque.LIBRARY]

    def _in_namespace(self, module_path: ModulePath, name: str) -> Values:
        """Resolve an attribute of a module or package. The attribute may be a submodule."""
        values = self._defined_in(module_path, name)
        if not values and (scopes := self._exporters.get((module_path, file_summary.WILDCARD))):
            return self._in_star_imports(scopes, name, self._export_key(file_summary.WILDCARD))
        return values

    def _defined_in(self, module_path: ModulePath, name: str) -> Values:
        scopes = self._exporters.get((module_path, name), ())
        values = [value for scope in scopes for value in self._values_of(scope, self._export_key(name))]
        submodule = module_path[:-1] if name == "super" else (*module_path, name)
        if not self._language.has_exports and submodule in self._layout:
            values.append(Namespace(submodule))
        return values

    def _in_star_imports(self, scopes: list[Scope], name: str, star_key: str = file_summary.WILDCARD) -> Values:
        """Search for a name breadth-first through the star imports of the scopes. The last import wins."""

        def search() -> Values:
            queue = [value for scope in scopes for value in reversed(self._assigned(scope, star_key))]
            seen: set[Value] = set()
            for source in queue:
                if source in seen:
                    continue
                seen.add(source)
                if isinstance(source, Class) and (values := self.member(self.ancestors(source.scope), name)):
                    return values
                if isinstance(source, Namespace):
                    if values := self._defined_in(source.module_path, name):
                        return values
                    for scope in self._exporters.get((source.module_path, file_summary.WILDCARD), ()):
                        queue += reversed(self._assigned(scope, self._export_key(file_summary.WILDCARD)))
            return ()

        return self._cached((*scopes, name, star_key), search) if scopes else ()

    def _export_key(self, name: str) -> str:
        return key_of(name, "export") if self._language.has_exports else name

    def _values_of(self, scope: Scope, key: str) -> Values:
        """Return the values of a name. An annotation with a known type takes precedence over assignments."""
        declared = self._assigned(scope, key_of(key, "type"))
        if declared and declared != _UNKNOWN:
            return declared
        return self._assigned(scope, key) or declared

    def _assigned(self, scope: Scope, key: str) -> Values:
        """Resolve every binding that the scope records under the key."""
        if not (bindings := scope.names.get(key)):
            return ()
        scopes = scope.owner.module.scopes

        def compute() -> Values:
            values = (value for index, chain in bindings for value in self.resolve(scopes[index], chain))
            return tuple(values) if name_in(key) == file_summary.WILDCARD else _deduplicate(values)

        return self._cached((scope, key), compute)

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


def _unknown_super_member(name: str) -> Values:
    """Resolve `super().name` when no known base class defines the name.

    In a mixin, `super()` refers to a class that only the mixin's subclasses name, so the method is matched by name.
    Special methods are not matched, because nearly every class has them.
    """
    return _UNKNOWN if name.startswith("__") else [NameMatch(name, is_member=True)]
