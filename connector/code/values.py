"""What an expression may stand for."""

from dataclasses import dataclass
from enum import Enum, auto

from connector.code.layout import Place
from connector.code.model import Scope


class Opaque(Enum):
    UNKNOWN = auto()  # Any method may be called on it.
    BUILTIN = auto()  # Of Python or its standard library, so none of its methods is ours.
    LIBRARY = auto()  # Imported from a package that is not among the files.


@dataclass(frozen=True, slots=True)
class Namespace:
    """A module or a package."""

    place: Place


@dataclass(frozen=True, slots=True)
class Class:
    scope: Scope
    exact: bool = True  # False if it may be a subclass.


@dataclass(frozen=True, slots=True)
class Instance:
    scope: Scope
    exact: bool


@dataclass(frozen=True, slots=True)
class Super:
    scope: Scope


@dataclass(frozen=True, slots=True)
class Function:
    scope: Scope


@dataclass(frozen=True, slots=True)
class Collection:
    item: "Value"
    is_dict: bool = False  # Then the items are its values.


@dataclass(frozen=True, slots=True)
class Getter:
    """A collection's own method, such as `get`."""

    result: "Value"


@dataclass(frozen=True, slots=True)
class Override:
    """Whatever the subclasses of `scope` have under this name. With no name, those subclasses themselves."""

    scope: Scope
    name: str


@dataclass(frozen=True, slots=True)
class Guess:
    """Known by its name alone."""

    name: str
    is_member: bool


Value = Opaque | Namespace | Class | Instance | Super | Function | Collection | Getter | Override | Guess
