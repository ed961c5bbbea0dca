"""Convert expressions and annotations to chains. The result has one chain for each possible value."""

import ast
import re

from connector.code.file_summary import (
    BUILTIN,
    CALL,
    DICT,
    INSTANCE,
    ITEM,
    LIST,
    MAX_CANDIDATES,
    SELF,
    SUPER,
    UNKNOWN,
    WILDCARD,
    Chain,
)

_BUILTIN_TYPES = {"str", "bytes", "int", "float", "bool", "dict", "Dict", "list", "List", "set", "Set"}
_WRAPPERS = {"Optional", "ClassVar", "Final", "Annotated", "Awaitable"}
_COLLECTIONS = {
    *("list", "List", "set", "Set", "frozenset", "FrozenSet", "deque", "Deque", "tuple", "Tuple"),
    *("Sequence", "MutableSequence", "Collection", "Iterable", "Iterator", "Generator"),
    *("AsyncIterable", "AsyncIterator", "AsyncGenerator"),
}
_MAPPINGS = {"dict", "Dict", "defaultdict", "DefaultDict", "OrderedDict", "Mapping", "MutableMapping"}
_MAX_QUOTED_TYPE_LENGTH = 200  # A quoted annotation counts as one token, so it needs a length limit of its own.


def last_name(node: ast.expr) -> str:
    """Return the last part of a dotted name, such as `Optional` for `typing.Optional`. Other nodes give ""."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def with_step(chains: list[Chain], step: str) -> list[Chain]:
    return [(*chain, step) for chain in chains]


def of_value(node: ast.expr) -> list[Chain]:
    """Return a chain for each value that the expression may have. `None` has no chain."""
    match node:
        case ast.Name():
            return [(node.id,)]
        case ast.Attribute():
            return with_step(of_value(node.value), node.attr)
        case ast.Call():
            return _of_call(node)
        case ast.Constant():
            return [] if node.value is None else [(BUILTIN,)]
        case ast.JoinedStr():
            return [(BUILTIN,)]
        case ast.List() | ast.Tuple() | ast.Set():
            return with_step(_of_any(node.elts) or [(UNKNOWN,)], LIST)
        case ast.Dict():
            return with_step(_of_any(node.values) or [(UNKNOWN,)], DICT)
        case ast.ListComp() | ast.SetComp() | ast.DictComp():
            return [(UNKNOWN, LIST)]
        case ast.Subscript():
            whole = of_value(node.value)
            return whole if isinstance(node.slice, ast.Slice) else with_step(whole, ITEM)
        case ast.Await() | ast.NamedExpr():
            return of_value(node.value)
        case ast.IfExp():
            return _of_any([node.body, node.orelse])
        case ast.BoolOp():
            return _of_any(node.values)
    return [(UNKNOWN,)]


def _of_any(nodes: list[ast.expr]) -> list[Chain]:
    """Return the distinct chains of several alternative expressions."""
    chains = dict.fromkeys(chain for node in nodes for chain in of_value(node))
    return list(chains) if len(chains) <= MAX_CANDIDATES else [(UNKNOWN,)]


def _of_call(node: ast.Call) -> list[Chain]:
    """Return the chains for the result of a call. The results of a few built-in functions are known."""
    match last_name(node.func), node.args:
        case "super", _:
            return [(SUPER,)]
        case "cast", [annotation, _] if not isinstance(annotation, ast.Call):
            return of_annotation(annotation)
        case "getattr", [owner, name, *_] if attribute := _attribute_name(name):
            return with_step(of_value(owner), attribute)
        case "type", [instance] if isinstance(node.func, ast.Name):
            return with_step(of_value(instance), "__class__")
        case "staticmethod" | "classmethod" | "sorted" | "reversed", [argument] if isinstance(node.func, ast.Name):
            return of_value(argument)
    return with_step(of_value(node.func), CALL)


def _attribute_name(node: ast.expr) -> str:
    """Return the name that is passed to `getattr`. For a computed name, return its constant prefix and `WILDCARD`."""
    start = node
    if isinstance(node, ast.JoinedStr) and node.values:
        start = node.values[0]
    elif isinstance(node, ast.BinOp):
        start = node.left
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        start = node.func.value
    if not isinstance(start, ast.Constant) or not (name := re.match(r"_*[^\W_]\w*", str(start.value))):
        return ""
    return name[0] if start is node else name[0] + WILDCARD


def of_annotation(node: ast.expr) -> list[Chain]:
    """Return a chain for each value that a variable with this annotation may have."""
    if isinstance(node, ast.Constant):
        return _of_quoted(node.value) if isinstance(node.value, str) else []
    if isinstance(node, ast.BinOp):
        return of_annotation(node.left) + of_annotation(node.right)
    if isinstance(node, ast.Subscript):
        return _of_generic(node)
    name = last_name(node)
    if name == "Self":
        return [(SELF,)]
    if name in _BUILTIN_TYPES:
        return [(BUILTIN,)]
    return with_step(of_value(node), INSTANCE)


def _of_generic(node: ast.Subscript) -> list[Chain]:
    name = last_name(node.value)
    arguments = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if name in _MAPPINGS:
        arguments = arguments[1:]
    elif name not in ("Union", "tuple", "Tuple"):
        arguments = arguments[:1]
    inner = [chain for argument in arguments for chain in of_annotation(argument)]
    if name == "Union" or name in _WRAPPERS:
        return inner
    if name in _COLLECTIONS:
        return with_step(inner, LIST)
    if name in _MAPPINGS:
        return with_step(inner, DICT)
    if name in ("type", "Type"):
        return with_step(inner, "__class__")
    return of_annotation(node.value)


def _of_quoted(text: str) -> list[Chain]:
    if len(text) > _MAX_QUOTED_TYPE_LENGTH:
        return [(UNKNOWN,)]
    try:
        return of_annotation(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError):  # A string annotation may be free text.
        return [(UNKNOWN,)]
