"""A chunk's `positions`: boxes of page, left, right, top and bottom. Outside PDFs and slides they only count chunks."""

from typing import Any

from connector.models import Chunk

Box = list[float]

_PAGED_FILES = (".pdf", ".ppt", ".pptx")
_LARGEST = 1e9


def boxes(positions: Any) -> list[Box]:
    try:
        return [box for box in positions or () if len(box) == 5 and sum(map(abs, box)) < _LARGEST]
    except (TypeError, OverflowError):
        return []


def sort_key(found: list[Box]) -> float | None:
    """As Elasticsearch sorts: by the mean page, then by the mean top offset."""
    return sum(box[0] + box[3] / _LARGEST for box in found) / len(found) if found else None


def real_pages(file_name: str, found: list[Box]) -> list[int]:
    if not has_pages(file_name):
        return []
    # The first counter is also the position of a first slide.
    return [int(box[0]) for box in found if box[0] == 1 or (box[0] > 1 and not _is_counter(box))]


def has_pages(file_name: str) -> bool:
    return file_name.lower().endswith(_PAGED_FILES)


def has_counter(chunk: Chunk) -> bool:
    return any(map(_is_counter, boxes(chunk.raw.get("positions"))))


def _is_counter(box: Box) -> bool:
    """It has the form [i+1, i, i, i, i]."""
    return box[1:] == [box[0] - 1] * 4
