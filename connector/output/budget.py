"""The size limit of a result, and the shares of it that its parts may take."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from connector import limits
from connector.models import Json
from connector.text import clip, json_size, size

_NAME_SHARE = 1 / 20
_ROW_SHARE = 1 / 3
_NOTES_SHARE = 1 / 4  # Of what the fixed fields leave.
_FIXED_FIELD_BYTES = 600
_SHORTEST_NOTE = 40
_ROUND_BYTES = 1000
_BYTES_AROUND_CONTENT = 2000


@dataclass(frozen=True)
class Budget:
    max_bytes: int

    @property
    def name_bytes(self) -> int:
        """For a name, or the echo of the question."""
        return self.share(_NAME_SHARE)

    @property
    def row_bytes(self) -> int:
        """For one row of a list."""
        return self.share(_ROW_SHARE)

    def share(self, fraction: float) -> int:
        return int(self.max_bytes * fraction)

    def left_after(self, text: str) -> int:
        return self.max_bytes - size(text)

    def fits(self, text: str) -> bool:
        return self.left_after(text) >= 0

    def short_notes(self, notes: Iterable[str]) -> list[str]:
        """The notes within the share that they may take from the content."""
        return notes_within(notes, int((self.max_bytes - _FIXED_FIELD_BYTES) * _NOTES_SHARE))

    def fullest(self, count: int, write: Callable[[int], str]) -> str:
        """`write(n)` for the largest n up to `count` that fits; for 1 if none does."""
        return write(largest_count(count, lambda n: self.fits(write(n))))


def largest_count(limit: int, fits: Callable[[int], bool]) -> int:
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


def enough_for(content_bytes: int) -> int:
    """A round `max_bytes` that holds this much content with the fields and notes around it."""
    rounded_up = (content_bytes // _ROUND_BYTES + 1) * _ROUND_BYTES
    return min(rounded_up + _BYTES_AROUND_CONTENT, limits.LARGEST_BUDGET)


def non_empty(**fields: object) -> Json:
    """The fields that have something to say."""
    return {name: value for name, value in fields.items() if value}


def pagination(page: int, page_size: int, total: int, has_more: bool, total_name: str) -> Json:
    pages = math.ceil(total / page_size)
    return {"page": page, "page_size": page_size, total_name: total, "total_pages": pages, "has_more": has_more}


def page_after(shown: int, largest: int = limits.PAGE_SIZE) -> str:
    """The arguments of the largest page that starts right after the first `shown` rows."""
    size = next(size for size in range(min(shown, largest), 0, -1) if shown % size == 0)
    return f"page={shown // size + 1} and page_size={size}"


def left_out_note(left_out: int, shown: int) -> str:
    """`shown` counts the rows of earlier pages too."""
    return f"{left_out} more did not fit: repeat with {page_after(shown)}."
