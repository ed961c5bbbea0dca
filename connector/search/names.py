"""Matching what people write to the ids and names that exist."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Protocol, TypeVar

from connector.errors import ArgumentError, Missing
from connector.text import fold, quote, some


class Named(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)


def as_id(reference: str) -> str | None:
    """RAGFlow's form of an id that may come in capitals or with dashes."""
    bare = reference.lower().replace("-", "")
    return bare if re.fullmatch("[0-9a-f]{32}", bare) else None


def matching(reference: str, items: Sequence[T]) -> list[T]:
    """By id, else by exact name, else by name in any letter case or Unicode form. Names need not be unique."""
    ids, folded = (reference, as_id(reference)), fold(reference)
    return (
        [item for item in items if item.id in ids]
        or [item for item in items if item.name == reference]
        or [item for item in items if fold(item.name) == folded]
    )


def find(kind: str, reference: str, items: Sequence[T]) -> list[T]:
    if found := matching(reference, items):
        return found
    names = {fold(item.name): item.name for item in items}
    folded = fold(reference)
    near = [name for name in names if folded in name][:5] + get_close_matches(folded, names, n=5, cutoff=0.5)
    if near:
        offer = f"Nearest: {some([quote(names[name], 200) for name in dict.fromkeys(near)][:5])}."
    else:
        offer = f"There are: {listing(items, 8)}." if items else "There are none to choose from."
    raise Missing(f"No {kind} has the name or id {quote(reference)}. {offer}")


def only(kind: str, found: Sequence[T]) -> T:
    if len(found) > 1:
        raise ArgumentError(
            f"{len(found)} {kind}s are named {quote(found[0].name)}. Use an id: {some([item.id for item in found])}."
        )
    return found[0]


def listing(items: Sequence[Named], most: int = 5) -> str:
    return some([quote(item.name) for item in items], most)
