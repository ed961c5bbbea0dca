"""The summary of a source file: its scopes, definitions, assignments and calls. The syntax tree is not kept.

A summary has no reference cycles, so its memory is freed as soon as a newer version of the file replaces it.
"""

import sys
import weakref
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

# An expression, written as its first name followed by one step for each operation.
# For example, `self.open().rows[0]` is ("self", "open", CALL, "rows", ITEM).
Chain = tuple[str, ...]

# A value that is assigned to a name: the index of the scope in which to resolve the chain, and the chain.
Binding = tuple[int, Chain]

# An argument that may be a function: the callee, the argument's position or keyword, and the argument itself.
Argument = tuple[Chain, int | str, Chain]

# Special steps in a chain. Any other step is the name of an attribute, or a position in a tuple.
CALL = "()"
ITEM = "[]"
LOOP = "<for>"  # An item that iteration over the value yields.
ENTER = "<with>"  # The target of a `with` statement on the value.
INSTANCE = "<instance>"  # An instance of the class or of a subclass, as an annotation declares it.
CLASS = "__class__"
LIST = "<list>"  # A collection whose items have the value.
DICT = "<dict>"  # A dictionary that maps its keys to the value.
TUPLE = "<tuple> "  # A prefix, followed by the position at which a tuple contains the value.
PARAMETER = "<parameter> "  # A prefix, followed by a position: the declared type of that parameter of the function.
CONSTRUCTOR = "constructor"  # The name of a constructor in JavaScript and Java.
DEFAULT_EXPORT = "default"
WILDCARD = "*"  # Follows the known prefix of a computed attribute name: getattr(self, f"visit_{kind}").

# Special first elements of a chain. Any other first element is a name.
SELF = "<self>"
SUPER = "<super>"
BUILTIN = "<builtin>"  # A value of a built-in type, such as a string or a number.
UNKNOWN = "<unknown>"
DEFINED = "<defined> "  # A prefix, followed by the index of the scope of a function or class.
IMPORT = "<import> "  # A prefix, followed by the module's name as the statement spells it.

# Special keys in `Scope.names`. WILDCARD is also the key for the modules of star imports.
RETURNED = "<returned>"  # The return values of a function.
BASES = "<bases>"
EXTENDED = "<extended>"  # The class to which an extension adds its members.

TOP_LEVEL = "<module>"
FUNCTION_KINDS = ("function", "lambda")
CLASS_KINDS = ("class", "object", "extension")
MAX_CANDIDATES = 32  # An expression with more possible values than this is treated as unknown.


@lru_cache(maxsize=20_000)
def interned(value: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return an equal tuple that is already in use, if there is one. Most chains recur, so this saves much memory."""
    return value


def key_of(name: str, namespace: str) -> str:
    """Return a key that keeps one use of a name apart from the others.

    The namespace is "local", the position of a block's variable, "type" for an annotation, "export", "this" for a
    member of a JavaScript function, or one that a query sets: "method" or "field".
    """
    return sys.intern(f"{name}:{namespace}")


def name_in(key: str) -> str:
    return sys.intern(key.partition(":")[0])


class Definition:
    """A function, method or class that a query can name, or the top level of a file.

    The reference to the module is weak, to avoid a cycle. Code that keeps a definition must also keep its module or
    its graph.
    """

    __slots__ = ("_module", "is_member", "key", "lines", "name")

    def __init__(self, module: "Module", prefix: str, key: str, is_member: bool = False) -> None:
        self._module = weakref.ref(module)
        self.key = key  # The key in the enclosing scope's `names`.
        self.name = prefix + name_in(key)  # Qualified by the enclosing classes, as in Group.command.
        self.is_member = is_member
        # Overloads have several lines, as do a property with a setter and a function with variants for each platform.
        self.lines: tuple[int, ...] = ()

    @property
    def module(self) -> "Module":
        module = self._module()
        assert module, "The definition has outlived its module."
        return module

    @property
    def short_name(self) -> str:
        return name_in(self.key)


@dataclass(eq=False, slots=True)
class Scope:
    """The top level of a file, or the body of a class or function. `queries/README.md` lists the kinds."""

    kind: str
    index: int  # The position in `Module.scopes`.
    parent: "Scope | None"
    owner: Definition  # The definition that is reported as the caller of this scope's calls.
    definition: Definition | None = None  # Set only for a function or class that is not nested in a function.
    names: dict[str, tuple[Binding, ...]] = field(default_factory=dict)
    calls: tuple[tuple[int, tuple[Chain, ...]], ...] = ()  # The line and the possible callees of each call.
    arguments: tuple[Argument, ...] = ()  # The names and attributes that the calls pass, except local variables.
    parameters: tuple[str, ...] = ()  # In the order of the signature, without `self`.
    is_property: bool = False
    is_abstract: bool = False
    is_arrow: bool = False  # The function uses the `this` of the enclosing scope.
    is_structural: bool = False  # A class can implement this interface without naming it.

    def enclosing_class(self) -> "Scope | None":
        """Return the scope that `self` or `this` refers to. An object literal has a `this` only in its methods."""
        scope, in_method = self, False
        while scope.parent:
            if scope.kind in CLASS_KINDS and (in_method or scope.kind != "object"):
                return scope
            in_method = scope.kind == "function" and not scope.is_arrow
            if in_method and scope.parent.kind not in CLASS_KINDS:
                return scope  # A plain function has its own `this`, and JavaScript can use it as a class.
            scope = scope.parent
        return None


@dataclass(eq=False, slots=True, weakref_slot=True)
class Module:
    """The summary of one file."""

    project: str  # The id of the dataset. A relative import never leaves its project.
    path: str
    source: bytes  # In UTF-8.
    tokens: int = 0
    package: str = ""  # The package that a Go or Java file declares.
    imports: tuple[str, ...] = ()
    error_line: int = 0  # The line of the first syntax error, if there is one.
    scopes: list[Scope] = field(default_factory=list)  # The first scope is the top level.
    definitions: dict[str, Definition] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()  # Names that may refer to a definition with another name.
    mentions: dict[str, int] = field(default_factory=dict)  # One line for each name that is used without a call.
