"""The `compact` format for the question `*`: a list of datasets or documents, or the chunks of one document.

Each function takes the result that `json` would show. As in a search, only retrieved text is indented.
"""

from collections import defaultdict

from connector import limits
from connector.models import Json
from connector.output.formats import LINE_BREAK
from connector.output.sources import location_in_words
from connector.text import count, one_line, quote, to_json


def dataset_list(result: Json) -> str:
    return _with_notes([_dataset_line(row) for row in result["datasets"]], result, "dataset")


def _dataset_line(row: Json) -> str:
    parts = [f"Dataset {_quoted(row['name'])}", f"dataset_id {row['id']}"]
    if row["document_count"] is not None:
        parts.append(count(row["document_count"], "document"))
    if row["chunk_count"] is not None:
        parts.append(count(row["chunk_count"], "chunk"))
    parts += [f"{row[state]} {state}" for state in ("parsing", "failed") if state in row]
    parts += [f"{name} {to_json(row[name])}" for name in ("failures", "status", "description") if row.get(name)]
    return one_line(", ".join(parts))


def document_list(result: Json) -> str:
    """Write the documents by path, under the name of their dataset."""
    by_dataset = defaultdict[str, list[str]](list)
    for row in result["documents"]:
        by_dataset[row["dataset_name"]].append(_document_line(row))
    lines = [line for name, own in by_dataset.items() for line in (f"Dataset {_quoted(name)}", *own)]
    return _with_notes(lines, result, "document")


def _document_line(row: Json) -> str:
    parts = [f"Document {_quoted(row.get('path') or row['name'])}", f"document_id {row['id']}"]
    if row["state"] not in ("", "done"):
        parts.append(row["state"])
    if row["chunk_count"] is not None:
        parts.append(count(row["chunk_count"], "chunk"))
    if "disabled" in row:
        parts.append("disabled")
    parts += [f"{name} {to_json(row[name])}" for name in ("reason", "metadata") if name in row]
    return one_line(", ".join(parts))


def document_page(result: Json) -> str:
    """Write a document's headings, and its chunks with their numbers."""
    document = f"Document {_quoted(result['document_keyword'])}, document_id {result['document_id']}"
    lines = [
        one_line(f"Dataset {_quoted(result['dataset_name'])}, dataset_id {result['dataset_id']}"),
        one_line(f"{document}, <{result['url']}>" if "url" in result else document),
    ]
    for heading in result.get("headings", ()):
        lines.append(f"{'#' * heading['level']} {_quoted(heading['text'])}, chunk {heading['chunk']}")
    for number, chunk in enumerate(result["chunks"], _offset(result) + 1):
        label = [f"[{number}] chunk_id {chunk['id']}", *location_in_words(chunk)]
        if "unordered" in chunk:
            label.append("unordered")
        lines.append(one_line(", ".join(label)) + LINE_BREAK.sub("\n\t", "\n" + chunk["content"]))
    return _with_notes(lines, result)


def _with_notes(lines: list[str], result: Json, noun: str = "") -> str:
    """Add the notes, the next page, and for a list the total number of `noun`."""
    pages = result["pagination"]
    lines = [*lines, *(f"Note: {one_line(note)}" for note in result.get("notes", ()))]
    # A document's page keeps its size when chunks are left out. Its note then names the next call.
    if pages["has_more"] and (noun or len(result["chunks"]) == pages["page_size"]):
        total = f"There are {count(pages['total'], noun)}. " if noun else ""
        lines.append(f"{total}For more, repeat with page={pages['page'] + 1} and page_size={pages['page_size']}.")
    return "\n".join(lines)


def _offset(result: Json) -> int:
    pages: dict[str, int] = result["pagination"]
    return (pages["page"] - 1) * pages["page_size"]


def _quoted(text: str) -> str:
    return quote(text, limits.LARGEST_BUDGET)  # The result's long values are already shortened.
