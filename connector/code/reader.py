"""Summarize a Python file. One pass over the syntax tree records the assignments and calls of each scope."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Literal

from connector.code import chains, file_summary, source
from connector.code.file_summary import Argument, Binding, Chain, Definition, Module, Scope

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_UNKNOWN: list[Chain] = [(file_summary.UNKNOWN,)]
_PROPERTY_DECORATORS = {"property", "cached_property", "setter", "deleter"}
_NEVER_ALIASES = {file_summary.DEFINED, file_summary.UNKNOWN, file_summary.BUILTIN}
_IMPLICIT_CLASS_METHODS = ("__new__", "__init_subclass__")


def read(path: str, data: bytes, project: str = "") -> Module:
    """Return the summary of a file, or raise `UnreadableSource`."""
    try:
        text = source.decode(data)
        module = Module(project, path, tuple(text.split("\n")))
        module.scopes.append(Scope("module", 0, None, Definition(module, file_summary.TOP_LEVEL)))
        _Reader(module.scopes[0], None).walk(source.parse(text).body)
    except (RecursionError, MemoryError):  # The parser raises MemoryError when its own stack overflows.
        raise source.UnreadableSource("nested too deeply") from None
    return module


class _Reader:
    """Reads one scope. It keeps a queue of nodes, because `ast.NodeVisitor` would take longer than parsing does."""

    def __init__(self, scope: Scope, outer: "_Reader | None") -> None:
        self.scope = scope
        self.module = scope.owner.module
        self._outer = outer
        self.queue: list[Any] = []
        self.names = defaultdict[str, list[Binding]](list)
        self.calls: list[tuple[int, tuple[Chain, ...]]] = []
        self.arguments: list[Argument] = []
        self.declared_in: dict[str, _Reader] = {}  # For each global or nonlocal name, the reader of its scope.
        self.self_name = ""  # The name of the first parameter, if this scope is a method.

    @property
    def outer(self) -> "_Reader":
        """The reader of the enclosing scope. At the top level, this reader itself."""
        return self._outer or self

    @property
    def top(self) -> "_Reader":
        """The reader of the module's top level."""
        return self._outer.top if self._outer else self

    def walk(self, nodes: Iterable[ast.AST]) -> None:
        """Visit the nodes and their descendants, and store the findings in the scope."""
        queue = self.queue
        queue += nodes
        for node in queue:
            kind: type = type(node)
            if handler := _HANDLERS.get(kind):
                handler(self, node)
                continue
            for name in _child_fields(kind):
                child = getattr(node, name)
                if type(child) is list:
                    queue += child
                else:
                    queue.append(child)
        queue.clear()
        self.scope.names = {key: tuple(bindings) for key, bindings in self.names.items()}
        self.scope.calls = tuple(self.calls)
        self.scope.arguments = tuple(self.arguments)

    def enter(
        self, kind: Literal["class", "function", "expression"], definition: Definition | None = None
    ) -> "_Reader":
        """Add a nested scope to the module, and return its reader."""
        owner = definition if definition and kind == "function" else self.scope.owner
        self.module.scopes.append(Scope(kind, len(self.module.scopes), self.scope, owner, definition))
        return _Reader(self.module.scopes[-1], self)

    def bind(self, key: str, values: list[Chain], within: Scope | None = None) -> None:
        """Record possible values of `key`. They are resolved in the scope `within`, which defaults to this scope."""
        scope_index = (within or self.scope).index
        bindings = self.declared_in.get(key, self).names[key]
        for value in values:
            bindings.append((scope_index, value))
            if value[-1] != key and value[-1] not in _NEVER_ALIASES:
                self.module.aliases.add(file_summary.name_in(key))

    def assign(self, target: ast.expr, values: list[Chain], key: Callable[[str], str] = str) -> None:
        """Record an assignment to a target. `key` converts the target's name to its key in `Scope.names`."""
        if isinstance(target, ast.Name):
            self.bind(key(target.id), values)
        elif isinstance(target, ast.Attribute) and getattr(target.value, "id", None) == self.self_name:
            self.outer.bind(key(file_summary.attribute_key(target.attr)), values, self.scope)
        elif isinstance(target, ast.Tuple | ast.List):
            for element in target.elts:  # Chains do not record positions, so each element may receive any item.
                self.assign(element, _UNKNOWN + chains.with_step(values, file_summary.LOOP))
        elif isinstance(target, ast.Starred):
            self.assign(target.value, chains.with_step(values, file_summary.LIST))
        else:
            self.queue.append(target)

    def define(self, node: _Function | ast.ClassDef) -> "_Reader":
        """Record a function or class and the calls of its decorators. Return the reader for its body."""
        definition = None
        enclosing = self.scope.definition
        if self.scope.kind == "module" or (self.scope.kind == "class" and enclosing):
            name = f"{enclosing.name}.{node.name}" if enclosing else node.name
            definition = self.module.definitions.setdefault(name, Definition(self.module, name))
            definition.lines += (node.lineno,)
        inner = self.enter("class" if isinstance(node, ast.ClassDef) else "function", definition)
        self.bind(node.name, [(file_summary.DEFINED,)], inner.scope)
        for decorator in node.decorator_list:
            if isinstance(decorator, ast.Call):
                self.queue.append(decorator)
            else:
                self.record_call(decorator, decorator.lineno)
        return inner

    def record_call(self, callee: ast.expr, line: int) -> None:
        if isinstance(callee, ast.Name):
            self.calls.append((line, ((callee.id,),)))
        else:
            self.calls.append((line, tuple(chains.of_value(callee))))
            self.queue.append(callee.value if isinstance(callee, ast.Attribute) else callee)

    def record_argument(self, call: ast.Call, position_or_keyword: int | str, argument: ast.expr) -> None:
        """Record an argument that may name a function or class, so that `callbacks` can follow it."""
        self.queue.append(argument)
        name = argument.value if isinstance(argument, ast.Attribute) else argument
        if isinstance(name, ast.Name) and (name.id == self.self_name or not self.is_local(name.id)):
            (passed,) = chains.of_value(argument)
            self.arguments += [(callee, position_or_keyword, passed) for callee in chains.of_value(call.func)]

    def visit_metadata(self, annotation: ast.expr | None) -> None:
        """Visit the metadata of an annotation such as `Annotated[Session, Depends(connect)]`, which is real code."""
        match annotation:
            case ast.Subscript(name, ast.Tuple([_, *metadata])) if chains.last_name(name) == "Annotated":
                self.queue += metadata

    def is_local(self, name: str) -> bool:
        return self.scope.kind == "function" and name in self.names

    def bind_parameters(self, arguments: ast.arguments, inner: "_Reader") -> None:
        for parameter in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            if parameter.arg != inner.self_name:
                values = chains.of_annotation(parameter.annotation) if parameter.annotation else _UNKNOWN
                inner.bind(parameter.arg, values, self.scope)
                inner.scope.parameters += (parameter.arg,)
                self.visit_metadata(parameter.annotation)
        for variadic in filter(None, (arguments.vararg, arguments.kwarg)):
            inner.bind(variadic.arg, [(file_summary.UNKNOWN, file_summary.LIST)])
        self.queue += arguments.defaults + arguments.kw_defaults

    def begin_method(self, node: _Function, decorators: set[str]) -> None:
        """Mark this scope as abstract or as a property where that applies, and bind its `self` or `cls`."""
        self.scope.is_abstract = "abstractmethod" in decorators or _raises_not_implemented(node)
        if decorators & _PROPERTY_DECORATORS:
            self.scope.is_property = True
            self.module.aliases.add(node.name)
        positional = node.args.posonlyargs + node.args.args
        if positional and "staticmethod" not in decorators:
            self.self_name = positional[0].arg
            takes_class = "classmethod" in decorators or node.name in _IMPLICIT_CLASS_METHODS
            self.bind(self.self_name, [(file_summary.SELF, "__class__") if takes_class else (file_summary.SELF,)])

    def on_function(self, node: _Function) -> None:
        decorators = set(map(chains.last_name, node.decorator_list))
        if "overload" in decorators:
            return
        inner = self.define(node)
        if self.scope.kind == "class":
            inner.begin_method(node, decorators)
        self.bind_parameters(node.args, inner)
        if node.returns:
            inner.bind(
                file_summary.annotation_key(file_summary.RETURNED), chains.of_annotation(node.returns), self.scope
            )
        inner.walk(node.body)

    def on_class(self, node: ast.ClassDef) -> None:
        inner = self.define(node)
        inner.scope.bases = tuple(chain for base in node.bases for chain in chains.of_value(base))
        self.queue += [*node.bases, *node.keywords]
        inner.walk(node.body)

    def on_lambda(self, node: ast.Lambda) -> None:
        inner = self.enter("expression")
        self.bind_parameters(node.args, inner)
        inner.walk([node.body])

    def on_comprehension(self, node: ast.expr) -> None:
        self.enter("expression").walk(ast.iter_child_nodes(node))

    def on_call(self, node: ast.Call) -> None:
        self.record_call(node.func, node.lineno)
        for position, argument in enumerate(node.args):
            self.record_argument(node, position, argument)
        for keyword in node.keywords:
            self.record_argument(node, keyword.arg or "", keyword.value)

    def on_name(self, node: ast.Name) -> None:
        if not self.is_local(node.id):
            self.module.mentions.setdefault(node.id, node.lineno)

    def on_attribute(self, node: ast.Attribute) -> None:
        self.module.mentions.setdefault(node.attr, node.lineno)
        self.queue.append(node.value)

    def on_assign(self, node: ast.Assign | ast.NamedExpr) -> None:
        values = chains.of_value(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self.assign(target, values)
        self.queue.append(node.value)

    def on_annotated_assign(self, node: ast.AnnAssign) -> None:
        self.assign(node.target, chains.of_annotation(node.annotation), file_summary.annotation_key)
        self.visit_metadata(node.annotation)
        self.assign(node.target, chains.of_value(node.value) if node.value else [])
        self.queue.append(node.value)

    def on_loop(self, node: ast.For | ast.AsyncFor | ast.comprehension) -> None:
        self.assign(node.target, chains.with_step(chains.of_value(node.iter), file_summary.LOOP))
        self.queue.append(node.iter)
        self.queue += node.ifs if isinstance(node, ast.comprehension) else node.body + node.orelse

    def on_with(self, node: ast.withitem) -> None:
        if node.optional_vars:
            self.assign(node.optional_vars, chains.with_step(chains.of_value(node.context_expr), file_summary.ENTER))
        self.queue.append(node.context_expr)

    def on_except(self, node: ast.ExceptHandler) -> None:
        if node.name and node.type:
            self.bind(node.name, chains.with_step(chains.of_value(node.type), file_summary.INSTANCE))
        self.queue += [node.type, *node.body]

    def on_return(self, node: ast.Return) -> None:
        if node.value:
            self.bind(file_summary.RETURNED, chains.of_value(node.value))
            self.queue.append(node.value)

    def on_global(self, node: ast.Global | ast.Nonlocal) -> None:
        if self._outer:  # The statement has no effect at the top level.
            self.declared_in |= dict.fromkeys(node.names, self.top if isinstance(node, ast.Global) else self.outer)

    def on_import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            self.bind(alias.asname or module, [(file_summary.IMPORT + module,)])

    def on_import_from(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            if alias.name == "*":
                self.module.star_imports += (module,)
            else:
                self.bind(alias.asname or alias.name, [(file_summary.IMPORT + module, alias.name)])


@cache
def _child_fields(kind: type) -> list[str]:
    """Return the fields of a node type, without common fields that never contain an expression."""
    return [name for name in getattr(kind, "_fields", ()) if name not in ("ctx", "op", "ops", "arg", "type_comment")]


def _raises_not_implemented(function: _Function) -> bool:
    """Check whether the body starts by raising NotImplementedError, after any docstring or other expressions."""
    statement = next((each for each in function.body if not isinstance(each, ast.Expr)), None)
    if not isinstance(statement, ast.Raise) or not statement.exc:
        return False
    error = statement.exc.func if isinstance(statement.exc, ast.Call) else statement.exc
    return chains.last_name(error) == "NotImplementedError"


_HANDLERS: dict[type, Callable[[_Reader, Any], None]] = {
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), _Reader.on_function),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), _Reader.on_comprehension),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.comprehension), _Reader.on_loop),
    **dict.fromkeys((ast.Assign, ast.NamedExpr), _Reader.on_assign),
    **dict.fromkeys((ast.Global, ast.Nonlocal), _Reader.on_global),
    ast.ClassDef: _Reader.on_class,
    ast.Lambda: _Reader.on_lambda,
    ast.Call: _Reader.on_call,
    ast.Name: _Reader.on_name,
    ast.Attribute: _Reader.on_attribute,
    ast.AnnAssign: _Reader.on_annotated_assign,
    ast.withitem: _Reader.on_with,
    ast.ExceptHandler: _Reader.on_except,
    ast.Return: _Reader.on_return,
    ast.Import: _Reader.on_import,
    ast.ImportFrom: _Reader.on_import_from,
    ast.Constant: lambda reader, node: None,
}
