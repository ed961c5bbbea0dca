"""Matching what people write to the ids and names that exist."""

import heapq
import operator
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from itertools import takewhile
from typing import Protocol, TypeVar

from connector.errors import ArgumentError, Missing
from connector.tasks import yielding
from connector.text import first_of, fold, quote, some

_OFFERED = 5
_COMPARED = 15  # Closely, which is slow.
_NAME_BYTES = 200
_TYPOS = 2
_NEAR_ID = 2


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
    """For short lists. On a long one, `matching_any` and `unknown` let other calls run."""
    if found := matching(reference, items):
        return found
    raise _unknown(kind, reference, items, list(map(_likeness(reference), items)))


async def matching_any(references: Sequence[str], items: Sequence[T]) -> dict[str, list[T]]:
    """What `matching` gives for each reference, in one pass."""
    keys = {reference: {reference, as_id(reference), fold(reference)} for reference in references}
    candidates: dict[str | None, list[T]] = {key: [] for own in keys.values() for key in own}
    async for item in yielding(items):
        for key in candidates.keys() & {item.id, fold(item.name)}:
            candidates[key].append(item)
    found = {}
    async for reference, own in yielding(keys.items()):
        found[reference] = matching(
            reference, list({item.id: item for key in own for item in candidates[key]}.values())
        )
    return found


async def unknown(kind: str, reference: str, items: Sequence[Named]) -> Missing:
    """The error for a reference that matches nothing, with what it may have meant."""
    likeness = _likeness(reference)
    return _unknown(kind, reference, items, [likeness(item) async for item in yielding(items)])


def _likeness(reference: str) -> Callable[[Named], float]:
    """A quick measure: an id that is nearly the reference, then a name that holds it, then shared pairs of letters."""
    folded, digits = fold(reference), _hex_digits(reference)
    pairs = {folded[start : start + 2] for start in range(len(folded) - 1)}

    def measure(item: Named) -> float:
        if digits and (shared := _shared_at_the_ends(digits, item.id)) >= len(digits) - _TYPOS:
            return _NEAR_ID + min(shared, len(digits))
        name = fold(item.name)
        shared_pairs = sum(pair in name for pair in pairs) / (len(name) + len(folded) + 1)
        return 1 + shared_pairs if folded in name else shared_pairs

    return measure


def _hex_digits(reference: str) -> str:
    bare = reference.lower().replace("-", "")
    return bare if re.fullmatch("[0-9a-f]{8,40}", bare) else ""


def _shared_at_the_ends(one: str, other: str) -> int:
    return _shared_start(one, other) + _shared_start(one[::-1], other[::-1])


def _shared_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _unknown(kind: str, reference: str, items: Sequence[Named], likeness: list[float]) -> Missing:
    best = heapq.nlargest(_COMPARED, range(len(items)), key=likeness.__getitem__)
    if best and likeness[best[0]] >= _NEAR_ID:
        alike = [items[index] for index in best if likeness[index] == likeness[best[0]]]
        near = [f"{quote(item.name, _NAME_BYTES)} (id {item.id})" for item in alike]
    else:
        folded, names = fold(reference), {fold(items[index].name): items[index].name for index in best}
        close = [name for name in names if folded in name] + get_close_matches(folded, names, _OFFERED, cutoff=0.5)
        near = [quote(names[name], _NAME_BYTES) for name in dict.fromkeys(close)]
    if near:
        offer = f"Nearest: {some(near[:_OFFERED])}."
    else:
        offer = f"There are: {quoted(items, 8)}." if items else "There are none to choose from."
    return Missing(f"No {kind} has the name or id {quote(reference)}. {offer}")


def exactly_one(kind: str, found: Sequence[T], where: Callable[[T], str] | None = None) -> T:
    """`where` tells namesakes apart."""
    if len(found) > 1:
        ids = [f"{item.id} ({where(item)})" if where else item.id for item in found[:_OFFERED]]
        if len({fold(item.name) for item in found}) > 1:
            raise ArgumentError(f"Name one {kind}, not {quoted(found)}.")
        raise ArgumentError(
            f"{len(found)} {kind}s are named {quote(found[0].name)}. Use an id: {first_of(ids, len(found))}."
        )
    return found[0]


def quoted(items: Sequence[Named], most: int = 5) -> str:
    return first_of([quote(item.name) for item in items[:most]], len(items))
