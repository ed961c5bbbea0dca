"""Small helpers for keeping a result within `max_bytes`."""

from bisect import bisect_left
from collections.abc import Callable, Iterable

from connector import limits
from connector.text import clip, json_size

_SHORTEST_NOTE = 40


def most(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest count from 1 to `limit` that fits; 1 if none does."""
    return max(1, bisect_left(range(1, limit + 1), True, key=lambda count: not fits(count)))


def notes_within(notes: Iterable[str], room: int) -> list[str]:
    """The notes, most important first, for as long as there is room."""
    kept = []
    for note in notes:
        if room >= _SHORTEST_NOTE:
            kept.append(clip(note, room))
            room -= json_size(kept[-1]) + len('"",')
    return kept


def short_notes(notes: Iterable[str], max_bytes: int) -> list[str]:
    """The notes within the share of a budget that they may take from the content."""
    return notes_within(notes, (max_bytes - 600) // 4)


def page_after(shown: int, largest: int) -> str:
    """The arguments of the largest page that starts right after the first `shown` rows."""
    size = next(size for size in range(min(shown, largest), 0, -1) if shown % size == 0)
    return f"page={shown // size + 1} and page_size={size}"


def enough_for(content_bytes: int) -> int:
    """A round `max_bytes` that holds this much content with the fields and notes around it."""
    return min((content_bytes // 1000 + 3) * 1000, limits.LARGEST_BUDGET)
