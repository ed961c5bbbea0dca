"""The summary of a source file: its scopes, definitions, assignments and calls. The syntax tree is not kept.

A summary has no reference cycles, so its memory is freed as soon as a newer version of the file replaces it.
"""

import weakref
from dataclasses import dataclass, field
from typing import Literal

# An expression, written as its first name followed by one step for each operation.
# For example, `self.open().rows[0]` is ("self", "open", CALL, "rows", ITEM).
Chain = tuple[str, ...]

# A value that is assigned to a name: the index of the scope in which to resolve the chain, and the chain.
Binding = tuple[int, Chain]

# An argument that may be a function: the callee, the argument's position or keyword, and the argument itself.
Argument = tuple[Chain, int | str, Chain]

# Special steps in a chain. Any other step is the name of an attribute.
CALL = "()"
ITEM = "[]"
LOOP = "<for>"  # An item that iteration over the value yields.
ENTER = "<with>"  # The target of a `with` statement on the value.
INSTANCE = "<instance>"  # An instance of the class or of a subclass, as an annotation declares it.
LIST = "<list>"  # A collection whose items have the value.
DICT = "<dict>"  # A dictionary that maps its keys to the value.
WILDCARD = "*"  # Follows the known prefix of a computed attribute name: getattr(self, f"visit_{kind}").

# Special first elements of a chain. Any other first element is a name.
DEFINED = "<defined>"  # The function or class that defines the scope in which the chain is resolved.
SELF = "<self>"
SUPER = "<super>"
BUILTIN = "<builtin>"  # A value of a built-in type, such as a string or a number.
UNKNOWN = "<unknown>"
IMPORT = "import "  # A prefix, followed by the module's name from the statement: "import ..shop.cart".

TOP_LEVEL = "<module>"
MAX_CANDIDATES = 32  # An expression with more possible values than this is treated as unknown.


class Definition:
    """A function, method or class that a query can name, or the top level of a file.

    The reference to the module is weak, to avoid a cycle. Code that keeps a definition must also keep its module or
    its graph.
    """

    __slots__ = ("_module", "lines", "name")

    def __init__(self, module: "Module", name: str) -> None:
        self._module = weakref.ref(module)
        self.name = name  # Qualified by the enclosing classes, as in Group.command.
        # A property with a setter has several lines, as does a function that is defined once for each platform.
        self.lines: tuple[int, ...] = ()

    @property
    def module(self) -> "Module":
        module = self._module()
        assert module, "The definition has outlived its module."
        return module

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_member(self) -> bool:
        return "." in self.name


@dataclass(eq=False, slots=True)
class Scope:
    """The body of a module, class or function. Lambdas and comprehensions are of the kind "expression"."""

    kind: Literal["module", "class", "function", "expression"]
    index: int  # The position in `Module.scopes`.
    parent: "Scope | None"
    owner: Definition  # The definition that is reported as the caller of this scope's calls.
    definition: Definition | None = None  # Set only for a function or class that is not nested in a function.
    names: dict[str, tuple[Binding, ...]] = field(default_factory=dict)
    calls: tuple[tuple[int, tuple[Chain, ...]], ...] = ()  # The line and the possible callees of each call.
    arguments: tuple[Argument, ...] = ()  # The names and attributes that the calls pass, except local variables.
    parameters: tuple[str, ...] = ()  # In the order of the signature, without `self`.
    bases: tuple[Chain, ...] = ()
    is_property: bool = False
    is_abstract: bool = False


@dataclass(eq=False, slots=True, weakref_slot=True)
class Module:
    """The summary of one file."""

    project: str  # The id of the dataset. A relative import never leaves its project.
    path: str
    lines: tuple[str, ...]
    scopes: list[Scope] = field(default_factory=list)  # The first scope is the top level.
    definitions: dict[str, Definition] = field(default_factory=dict)
    star_imports: tuple[str, ...] = ()
    aliases: set[str] = field(default_factory=set)  # Names that may refer to a definition with another name.
    mentions: dict[str, int] = field(default_factory=dict)  # One line for each name that is used without a call.


# Besides variable names, `Scope.names` has the three kinds of key below. None of them is a valid name in Python.
RETURNED = "return"  # The key for the return values of a function.


def attribute_key(name: str) -> str:
    """Return the key under which a class records assignments to `self.name`."""
    return f".{name}"


def annotation_key(key: str) -> str:
    """Return the key under which a scope records the annotation of `key`."""
    return f"{key}:"


def name_in(key: str) -> str:
    """Return the plain name in an attribute key or an annotation key."""
    return key.strip(".:")
