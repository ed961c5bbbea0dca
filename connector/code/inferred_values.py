"""The values that the resolver can infer for an expression."""

from dataclasses import dataclass
from enum import Enum, auto

from connector.code.file_summary import Scope
from connector.code.layout import ModulePath


class Opaque(Enum):
    """A value that has no known definition in the files."""

    UNKNOWN = auto()  # A method call on this value may reach any method of that name.
    BUILTIN = auto()  # From the language or its standard library, so its methods are not defined in the files.
    LIBRARY = auto()  # Imported from a package that is not among the files.


@dataclass(frozen=True, slots=True)
class Namespace:
    """A module or a package."""

    module_path: ModulePath


@dataclass(frozen=True, slots=True)
class Class:
    scope: Scope
    exact: bool = True  # False if the value may also be a subclass.


@dataclass(frozen=True, slots=True)
class Instance:
    scope: Scope
    exact: bool  # False if the object may also be an instance of a subclass.


@dataclass(frozen=True, slots=True)
class Super:
    """The result of `super()` in a method of the class `scope`."""

    scope: Scope


@dataclass(frozen=True, slots=True)
class Function:
    scope: Scope


@dataclass(frozen=True, slots=True)
class Collection:
    item: "Value"
    is_dict: bool = False  # For a dictionary, `item` describes the values and not the keys.
    position: str = ""  # A tuple is described by one collection for each of its positions.


@dataclass(frozen=True, slots=True)
class Getter:
    """A built-in method of a collection, such as `get`, whose result is known."""

    result: "Value"


@dataclass(frozen=True, slots=True)
class Override:
    """The member `name` in any subclass of `scope`. An empty name stands for the subclasses themselves."""

    scope: Scope
    name: str


@dataclass(frozen=True, slots=True)
class NameMatch:
    """Any definition with this name. `is_member` selects either class members or top-level definitions."""

    name: str
    is_member: bool


Value = Opaque | Namespace | Class | Instance | Super | Function | Collection | Getter | Override | NameMatch
