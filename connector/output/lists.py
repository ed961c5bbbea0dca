"""A page of a list, written within the budget."""

from collections.abc import Sequence
from typing import NamedTuple

from connector.arguments import ListArguments
from connector.call import Call
from connector.models import Json
from connector.output.budget import Budget, left_out_note, non_empty, pagination
from connector.text import clip, size, to_json

NO_DATASETS = "This key sees no datasets. Create one in RAGFlow, or have one shared."

_VALUES_IN_A_ROW = 4  # The most long values that a row has.
_ROUND_SIZE = 5
_SHORTEST_VALUE = 40
_METADATA_KEY_BYTES = 24
_METADATA_VALUE_BYTES = 20
_METADATA_ITEM_BYTES = _METADATA_KEY_BYTES + _METADATA_VALUE_BYTES + len('"":"",')


class Listing(NamedTuple):
    name: str  # The field that holds the rows.
    rows: Sequence[Json]  # Those of the page asked for.
    total: int
    if_empty: str  # The note for a list with no rows at all.
    notes: Sequence[str] = ()


def page_of(name: str, all_rows: Sequence[Json], paging: ListArguments, if_empty: str) -> Listing:
    return Listing(name, all_rows[paging.offset : paging.offset + paging.page_size], len(all_rows), if_empty)


def write(call: Call, listing: Listing, paging: ListArguments, **facts: object) -> str:
    """A page that does not fit gives way to a smaller one with the same first row, which `pagination` describes."""
    budget = Budget(call.settings.max_bytes)
    notes = [*_notes_if_empty(listing, paging), *budget.short_notes([*call.notes, *listing.notes])]
    rows = [_within(row, budget.row_bytes) for row in listing.rows]

    def write_first(count: int) -> str:
        page, page_size, cuts = paging.page, paging.page_size, []
        if count < len(rows):
            page, page_size = paging.offset // count + 1, count
            cuts = [left_out_note(len(rows) - count, paging.offset + count)]
        pages = pagination(page, page_size, listing.total, page * page_size < listing.total, "total")
        return to_json({listing.name: rows[:count], "pagination": pages, **facts, **non_empty(notes=notes + cuts)})

    sizes = [count for count in range(1, len(rows)) if _is_page_size(count, paging.offset)] + [len(rows)]
    if budget.fits(whole := write_first(len(rows))):
        return whole
    return budget.fullest(len(sizes), lambda choice: write_first(sizes[choice - 1]))


def _is_page_size(count: int, offset: int) -> bool:
    """Round sizes leave later pages a choice of smaller ones."""
    return offset % count == 0 and (count < _ROUND_SIZE or count % _ROUND_SIZE == 0)


def write_lines(listing: Listing, paging: ListArguments) -> str:
    """One object a line with no size limit, as RAGFlow's own MCP server writes its lists."""
    return "\n".join(map(to_json, listing.rows or [{"notes": _notes_if_empty(listing, paging)}]))


def _notes_if_empty(listing: Listing, paging: ListArguments) -> list[str]:
    if listing.rows:
        return []
    return [f"Page {paging.page} is past the end." if listing.total else listing.if_empty]


def _within(row: Json, limit: int) -> Json:
    """The row, with its long values shortened if it is larger than `limit`."""
    if size(to_json(row)) <= limit:
        return row
    room = max(limit // _VALUES_IN_A_ROW, _SHORTEST_VALUE)
    return {name: _shortened(value, room) for name, value in row.items()} | {"truncated": True}


def _shortened(value: object, room: int) -> object:
    if size(to_json(value)) <= room:
        return value
    if isinstance(value, dict):  # Metadata: its keys matter more than its values.
        items = list(value.items())[: max(room // _METADATA_ITEM_BYTES, 1)]
        return {clip(key, _METADATA_KEY_BYTES): _shortened(item, _METADATA_VALUE_BYTES) for key, item in items}
    return clip(value if isinstance(value, str) else to_json(value), room)
