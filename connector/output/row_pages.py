"""Write the rows of `ragflow_grep` and `ragflow_code` as pages that fit the size budget."""

from collections.abc import Iterable, Sequence

from connector import limits
from connector.models import Document, Json
from connector.output.budget import Budget, notes_within
from connector.text import quote, size, some, to_json

_NOTES_SHARE = 1 / 4
_MAX_SKIPPED_NAMES = 20  # The number of skipped documents that a note names for each reason.
_MAX_PATH_BYTES = 200


def write_page(rows: Iterable[Json], page: int, budget: Budget, notes: Sequence[str], **fields: object) -> str:
    """Split the rows into pages of as many rows as fit, and write the requested page, with `fields` after it.

    The page breaks do not depend on the page number, so pages with the same `max_bytes` fit together.
    """

    def write(results: list[Json], has_more: bool, *first_notes: str) -> str:
        kept = notes_within([*first_notes, *notes], budget.share(_NOTES_SHARE))
        pagination = {"page": page, "has_more": has_more}
        return to_json({"results": results, **fields, "pagination": pagination, "notes": kept})

    # Reserve space for the longest page number, so that the breaks are the same whichever page is requested.
    room = budget.left_after(write([], has_more=False)) + len(str(page)) - len(str(limits.PAGE))
    current_page = 1
    used = 0
    results: list[Json] = []
    for row in rows:
        cost = size(to_json(row)) + len(",")
        if results and used + cost > room:
            if current_page == page:
                return write(results, has_more=True)
            current_page += 1
            used = 0
            results = []
        results.append(row)
        used += cost
    if current_page < page:
        return write([], False, f"Page {page} is past the end: the last page is {current_page}.")
    return write(results, has_more=False)


def quoted_path(document: Document) -> str:
    return quote(document.path, _MAX_PATH_BYTES)


def skipped_notes(skipped: Iterable[tuple[Document, str]]) -> list[str]:
    """Name the documents that could not be read, with one note for each reason."""
    by_problem: dict[str, list[str]] = {}
    for document, problem in skipped:
        by_problem.setdefault(problem, []).append(quoted_path(document))
    return [f"Skipped {some(paths, _MAX_SKIPPED_NAMES)}: {why.rstrip('.')}." for why, paths in by_problem.items()]
