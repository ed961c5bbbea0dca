"""The fields and notes that the results of all tools share."""

import math

from connector import limits
from connector.models import Json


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
