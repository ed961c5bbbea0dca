"""Writing one page of a list of datasets, documents or assistants within the budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from connector.arguments import ListArguments
from connector.call import Call
from connector.models import Json
from connector.output.budget import Budget, left_out_note, non_empty, pagination
from connector.text import clip, size, to_json

_LONG_VALUES_PER_ROW = 5  # No kind of row has more fields that can be long.
_PAGE_SIZE_STEP = 5
_METADATA_TEXT_BYTES = 24  # The limit for each key and each value in shortened metadata.


class ListPage(NamedTuple):
    name: str  # The result field that contains the rows.
    rows: Sequence[Json]  # The rows of the requested page.
    total: int  # The number of rows on all pages.
    paging: ListArguments
    empty_note: str  # Shown if the whole list is empty.
    notes: Sequence[str] = ()
    render: Callable[[Json], str] = to_json

    def write(self, call: Call, **fields: object) -> str:
        """Write the page, with `fields` added to the result.

        If the page does not fit, a smaller page with the same first row is written, and `pagination` describes that.
        """
        budget = Budget(call.settings.max_bytes)
        offset = self.paging.offset
        notes = [*self._notes_if_empty(), *budget.short_notes([*call.notes, *self.notes])]
        rows = [_shorten_row(row, budget.row_bytes) for row in self.rows]

        def write_first(count: int) -> str:
            page, page_size, all_notes = self.paging.page, self.paging.page_size, notes
            if count < len(rows):
                page, page_size = offset // count + 1, count
                all_notes = [*notes, left_out_note(len(rows) - count, offset + count)]
            pages = pagination(page, page_size, self.total, page * page_size < self.total, "total")
            return self.render({self.name: rows[:count], "pagination": pages, **fields, **non_empty(notes=all_notes)})

        sizes = [count for count in range(1, len(rows)) if _is_usable_page_size(count, offset)] + [len(rows)]
        return budget.write_largest(len(sizes), lambda number: write_first(sizes[number - 1]))

    def write_lines(self) -> str:
        """Write one JSON object per line with no size limit, as RAGFlow's own MCP server does."""
        return "\n".join(map(to_json, self.rows or [{"notes": self._notes_if_empty()}]))

    def _notes_if_empty(self) -> list[str]:
        if self.rows:
            return []
        return [f"Page {self.paging.page} is past the end." if self.total else self.empty_note]


def _is_usable_page_size(count: int, offset: int) -> bool:
    """Return whether a page of `count` rows can start at `offset`, and is small or has a round size.

    Round sizes lead to offsets with several divisors, so that later pages can shrink again if they need to.
    """
    return offset % count == 0 and (count < _PAGE_SIZE_STEP or count % _PAGE_SIZE_STEP == 0)


def _shorten_row(row: Json, limit: int) -> Json:
    """Shorten the row's long values and mark it as truncated, if it is larger than `limit` bytes."""
    if size(to_json(row)) <= limit:
        return row
    value_limit = limit // _LONG_VALUES_PER_ROW
    return {name: _shorten_value(value, value_limit) for name, value in row.items()} | {"truncated": True}


def _shorten_value(value: object, limit: int) -> object:
    if size(to_json(value)) <= limit:
        return value
    if isinstance(value, dict):  # Callers need metadata keys for filters, so keep many keys with short values.
        item_bytes = 2 * _METADATA_TEXT_BYTES + len('"":"",')
        items = list(value.items())[: max(limit // item_bytes, 1)]
        return {clip(key, _METADATA_TEXT_BYTES): _shorten_value(item, _METADATA_TEXT_BYTES) for key, item in items}
    return clip(value if isinstance(value, str) else to_json(value), limit)
