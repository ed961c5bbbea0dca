"""What is kept of a source file once its syntax tree is dropped.

The bulk of it is plain tuples of strings and numbers. The garbage collector stops tracking those, and would otherwise
halt the whole server for longer with every file.
"""

import weakref
from dataclasses import dataclass, field
from typing import Literal

# An expression, as a name and the steps taken from it: `self.open().rows[0]` is ("self", "open", CALL, "rows", ITEM).
Chain = tuple[str, ...]

# What a name was given: the number of the scope in which to follow a chain, and the chain.
Binding = tuple[int, Chain]

# A name that a call is given: what is called, the position or keyword, and the name.
Argument = tuple[Chain, int | str, Chain]

# Steps other than taking an attribute.
CALL = "()"
ITEM = "[]"
LOOP = "<for>"
ENTER = "<with>"
INSTANCE = "<instance>"  # What an annotation says: an object of this class or of a subclass.
LIST = "<list>"  # A collection of these.
DICT = "<dict>"  # A dictionary with these as its values.
WILDCARD = "*"  # Ends an attribute of which only the start is known: getattr(self, f"visit_{kind}").

# Starts other than a name.
DEFINED = "<defined>"  # The function or class whose scope this is.
SELF = "<self>"
SUPER = "<super>"
BUILTIN = "<builtin>"  # A string, number or the like.
ANYTHING = "<anything>"
IMPORT = "import "  # Followed by the module as it is written: "import ..shop.cart".

TOP_LEVEL = "<module>"
MOST_VALUES = 32  # An expression that may be any of more than these counts as unknown.


class Definition:
    """A function, method or class that a query can name, or the top level of a file.

    The reference to the module is weak. Without a reference cycle, a module is freed as soon as a newer version of its
    file replaces it. Code that keeps a definition must therefore also keep its module or its graph.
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
    kind: Literal["module", "class", "function", "expression"]
    number: int  # Its place among the module's scopes.
    parent: "Scope | None"
    owner: Definition  # Whom the calls made here belong to.
    definition: Definition | None = None  # None for all that is inside a function.
    names: dict[str, tuple[Binding, ...]] = field(default_factory=dict)
    calls: tuple[tuple[int, tuple[Chain, ...]], ...] = ()  # Each one's line, and what it may call.
    arguments: tuple[Argument, ...] = ()  # Of those calls, but for local variables.
    parameters: tuple[str, ...] = ()  # In order, without `self`.
    bases: tuple[Chain, ...] = ()
    is_property: bool = False
    is_abstract: bool = False


@dataclass(eq=False, slots=True, weakref_slot=True)
class Module:
    project: str  # Relative imports stay within it.
    path: str
    lines: tuple[str, ...]
    scopes: list[Scope] = field(default_factory=list)  # The first is the top level.
    definitions: dict[str, Definition] = field(default_factory=dict)
    star_imports: tuple[str, ...] = ()
    aliases: set[str] = field(default_factory=set)  # Names that may stand for something of another name.
    mentions: dict[str, int] = field(default_factory=dict)  # For each name that is used as a value, one such line.


# A scope's `names` also hold these keys, which no name in the source can equal.
RETURNED = "return"


def attribute_key(name: str) -> str:
    """In a class, for `self.name = ...`."""
    return f".{name}"


def annotation_key(key: str) -> str:
    return f"{key}:"


def name_in(key: str) -> str:
    return key.strip(".:")
