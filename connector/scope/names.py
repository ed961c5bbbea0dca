"""Matching the names and ids that people write against those that exist."""

import heapq
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from connector.errors import ArgumentError, Missing
from connector.tasks import in_thread, yielding
from connector.text import first_of, fold, quote

_MAX_SUGGESTIONS = 5
_NAME_BYTES = 200


class Named(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)


def as_id(reference: str) -> str | None:
    """Return the reference in RAGFlow's id form (lower case, no dashes), or None if it is not an id."""
    bare = reference.lower().replace("-", "")
    return bare if re.fullmatch("[0-9a-f]{32}", bare) else None


def matching(reference: str, items: Sequence[T]) -> list[T]:
    """Match by id, else by exact name, else by name in any letter case or Unicode form. Names need not be unique."""
    ids, folded = (reference, as_id(reference)), fold(reference)
    return (
        [item for item in items if item.id in ids]
        or [item for item in items if item.name == reference]
        or [item for item in items if fold(item.name) == folded]
    )


def find(kind: str, reference: str, items: Sequence[T]) -> list[T]:
    """Return `matching` items, or raise `Missing`. For a long list use `matching_any`, which does not block."""
    if found := matching(reference, items):
        return found
    raise _unknown(kind, reference, items)


async def matching_any(references: Sequence[str], items: Sequence[T]) -> dict[str, list[T]]:
    """Return the `matching` items for each reference, with a single pass over the items."""
    forms = {reference: {reference, as_id(reference), fold(reference)} for reference in references}
    items_by_form: dict[str | None, list[T]] = {form: [] for own in forms.values() for form in own}
    async for item in yielding(items):
        for form in items_by_form.keys() & {item.id, fold(item.name)}:
            items_by_form[form].append(item)
    found = {}
    async for reference in yielding(forms):
        candidates = {item.id: item for form in forms[reference] for item in items_by_form[form]}
        found[reference] = matching(reference, list(candidates.values()))
    return found


async def unknown(kind: str, reference: str, items: Sequence[Named]) -> Missing:
    """Return the error for a reference that matches nothing, with suggestions from `items`."""
    return await in_thread(_unknown, kind, reference, items)


def _unknown(kind: str, reference: str, items: Sequence[Named]) -> Missing:
    if suggestions := _similar_ids(reference, items) or _similar_names(reference, items):
        advice = f"Nearest: {', '.join(suggestions[:_MAX_SUGGESTIONS])}."
    else:
        advice = f"There are: {quoted(items, 8)}." if items else "There are none to choose from."
    return Missing(f"No {kind} has the name or id {quote(reference)}. {advice}")


def _similar_ids(reference: str, items: Sequence[Named]) -> list[str]:
    """Suggest the items whose id contains the reference, or else is nearest to it within two typos."""
    from rapidfuzz import distance, process  # Imported late, to keep start-up fast.

    digits = reference.lower().replace("-", "")
    if not re.fullmatch("[0-9a-f]{8,40}", digits):
        return []
    found = [item for item in items if digits in item.id]
    if not found:
        near = process.extract(digits, [item.id for item in items], scorer=distance.OSA.distance, score_cutoff=2)
        found = [items[index] for _, typos, index in near if typos == near[0][1]]
    return [f"{quote(item.name, _NAME_BYTES)} (id {item.id})" for item in found[:_MAX_SUGGESTIONS]]


def _similar_names(reference: str, items: Sequence[Named]) -> list[str]:
    return [quote(name, _NAME_BYTES) for name in nearest(reference, (item.name for item in items))]


def nearest(reference: str, choices: Iterable[str], min_similarity: int = 50) -> list[str]:
    """Return the shortest choices that contain the reference, and then the most similar. Similarity is in percent."""
    from rapidfuzz import fuzz, process

    wanted = fold(reference)
    names = {fold(choice): choice for choice in choices}
    containing = heapq.nsmallest(_MAX_SUGGESTIONS, (name for name in names if wanted in name), key=len)
    similar = process.extract(wanted, list(names), scorer=fuzz.ratio, score_cutoff=min_similarity)
    return [names[name] for name in dict.fromkeys(containing + [name for name, _, _ in similar])][:_MAX_SUGGESTIONS]


def exactly_one(kind: str, found: Sequence[T], where: Callable[[T], str] | None = None) -> T:
    """Return the only item, or raise an error. `where` describes an item, to distinguish items with the same name."""
    if len(found) == 1:
        return found[0]
    if len({fold(item.name) for item in found}) > 1:
        raise ArgumentError(f"Name one {kind}, not {quoted(found)}.")
    ids = [f"{item.id} ({where(item)})" if where else item.id for item in found[:_MAX_SUGGESTIONS]]
    raise ArgumentError(
        f"{len(found)} {kind}s are named {quote(found[0].name)}. Use an id: {first_of(ids, len(found))}."
    )


def quoted(items: Sequence[Named], most: int = 5) -> str:
    """Return the first names in quotes, and the number of further items."""
    return first_of([quote(item.name) for item in items[:most]], len(items))
