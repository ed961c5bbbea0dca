"""The size limit of a result, and the helpers that every writer of results shares."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from connector import limits
from connector.models import Json
from connector.text import clip, json_size, size

_NAME_SHARE = 1 / 20
_ROW_SHARE = 1 / 3
_NOTES_SHARE = 1 / 4  # Of the bytes that remain after the fixed fields.
_FIXED_FIELD_BYTES = 600  # An estimate for the ids, names and pagination of a result.
_MIN_NOTE_BYTES = 40  # A note that is cut shorter than this is useless, so it is dropped.
_ROUND_BYTES = 1000
_BYTES_AROUND_CONTENT = 2000  # A generous estimate for all the fields and notes around a text.


@dataclass(frozen=True)
class Budget:
    """The maximum size of a result in UTF-8 bytes, and the limits for its parts that follow from it."""

    max_bytes: int

    @property
    def name_bytes(self) -> int:
        """The limit for a name or a similar short value."""
        return self.share(_NAME_SHARE)

    @property
    def row_bytes(self) -> int:
        """The limit for one row of a list."""
        return self.share(_ROW_SHARE)

    def share(self, fraction: float) -> int:
        return int(self.max_bytes * fraction)

    def left_after(self, text: str) -> int:
        """Return the bytes that remain after `text`. The number is negative if `text` is too large."""
        return self.max_bytes - size(text)

    def fits(self, text: str) -> bool:
        return self.left_after(text) >= 0

    def short_notes(self, notes: Iterable[str]) -> list[str]:
        """Shorten or drop notes so that they leave most of the budget to the content."""
        return notes_within(notes, int((self.max_bytes - _FIXED_FIELD_BYTES) * _NOTES_SHARE))

    def write_largest(self, count: int, write: Callable[[int], str]) -> str:
        """Return `write(n)` for the largest n up to `count` whose text fits, or `write(1)` if none fits."""
        # The complete result is tried first. It needs no note about omitted items, so it can be the shorter one.
        if self.fits(complete := write(count)):
            return complete
        return write(largest_count(count - 1, lambda n: self.fits(write(n))))


def largest_count(limit: int, fits: Callable[[int], bool]) -> int:
    """Find the largest count from 1 to `limit` that fits, by binary search. Return 1 if none fits."""
    return max(1, bisect_left(range(1, limit + 1), True, key=lambda count: not fits(count)))


def enough_for(content_bytes: int) -> int:
    """Suggest a round `max_bytes` that is enough for this much content and the fields around it."""
    rounded_up = (content_bytes // _ROUND_BYTES + 1) * _ROUND_BYTES
    return min(rounded_up + _BYTES_AROUND_CONTENT, limits.LARGEST_BUDGET)


def notes_within(notes: Iterable[str], room: int) -> list[str]:
    """Keep notes in order until `room` bytes are used, cutting the last if needed. Put important notes first."""
    kept = []
    for note in notes:
        if room >= _MIN_NOTE_BYTES:
            kept.append(clip(note, room))
            room -= json_size(kept[-1]) + len('"",')
    return kept


def non_empty(**fields: object) -> Json:
    """Return the fields whose values are truthy."""
    return {name: value for name, value in fields.items() if value}


def pagination(page: int, page_size: int, total: int, has_more: bool, total_name: str) -> Json:
    """Build a result's `pagination` field. `total_name` is the key under which `total` appears."""
    pages = math.ceil(total / page_size)
    return {"page": page, "page_size": page_size, total_name: total, "total_pages": pages, "has_more": has_more}


def page_after(shown: int, largest: int = limits.PAGE_SIZE) -> str:
    """Describe the arguments for the largest page that starts right after the first `shown` rows."""
    page_size = next(divisor for divisor in range(min(shown, largest), 0, -1) if shown % divisor == 0)
    return f"page={shown // page_size + 1} and page_size={page_size}"


def left_out_note(left_out: int, shown: int) -> str:
    """Tell the caller how to get the rows that did not fit. `shown` includes the rows of earlier pages."""
    return f"{left_out} more did not fit: repeat with {page_after(shown)}."
