"""Match references to documents by name, id, path, folder, file name or pattern."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from connector.errors import ArgumentError, Missing
from connector.models import Document, without_dot_slash
from connector.scope import names
from connector.scope.patterns import Pattern, is_pattern, split_path
from connector.tasks import in_thread, yielding
from connector.text import first_of, fold, quote

_MAX_PATHS_SHOWN = 5
_PATH_BYTES = 200
_FOLDER_SIMILARITY = 75  # In percent. A folder must be this similar to be suggested in place of a document.


class Match(NamedTuple):
    documents: list[Document]
    is_group: bool = False  # The reference is a folder or a pattern, even if it has only one document.


def combined(matches: Iterable[Match]) -> Match:
    """Join matches into one, in which each document occurs once."""
    matches = list(matches)
    documents = {document.id: document for match in matches for document in match.documents}
    return Match(list(documents.values()), any(match.is_group for match in matches))


async def matching(references: Sequence[str], documents: Sequence[Document]) -> dict[str, Match]:
    """Return the match of each reference that has one. Raise ArgumentError if a file name is ambiguous.

    The first of these that matches a document wins: id, name, path, folder, file name, pattern.
    """
    by_name = await names.matching_any(references, documents)
    found = {reference: Match(named) for reference, named in by_name.items() if named}
    keys = {reference: _reference_keys(reference) for reference in references if reference not in found}
    by_key = await _documents_by_key({key for own in keys.values() for key in own}, documents)
    async for reference in yielding(keys):
        match = _first_match(reference, keys[reference], by_key) or await _pattern_match(reference, documents)
        if match:
            found[reference] = match
    return found


def _normalized(reference: str) -> str:
    """Return a path with forward slashes, and without `./` or a slash at either end."""
    return "/".join(split_path(reference))


def _is_folder(reference: str) -> bool:
    return reference.endswith(("/", "\\")) or reference == "."


def _reference_keys(reference: str) -> list[str]:
    """Return the keys to look up, best first. A key is a `/path`, a `/folder/` or a file name."""
    path = fold(_normalized(reference))
    folder = f"/{path}/" if path else "/"
    if _is_folder(reference):
        return [folder]
    if not path:
        return []
    keys = [f"/{path}", folder, f"/{path}.txt"]
    return keys if "/" in reference or "\\" in reference else [*keys, path, f"{path}.txt"]


def _document_keys(document: Document) -> set[str]:
    path, name = fold(document.path), fold(without_dot_slash(document.name))
    return {f"/{path}", f"/{name}", posixpath.basename(path), posixpath.basename(name), *_folders(f"/{path}")}


def _folders(path: str) -> list[str]:
    """Return every folder above a path, each with its final slash."""
    folders, end = [], 0
    while end := path.find("/", end) + 1:
        folders.append(path[:end])
    return folders


async def _documents_by_key(keys: set[str], documents: Sequence[Document]) -> dict[str, list[Document]]:
    by_key: dict[str, list[Document]] = {key: [] for key in keys}
    async for document in yielding(documents if keys else ()):
        for key in _document_keys(document) & keys:
            by_key[key].append(document)
    return by_key


def _first_match(reference: str, keys: list[str], by_key: dict[str, list[Document]]) -> Match | None:
    path = _normalized(reference)
    for key in keys:
        found = by_key[key]
        if found and key.endswith("/"):
            return Match(found, is_group=True)
        if key.endswith(f"{fold(path)}.txt"):  # Without a sync's marks, `Makefile.txt` may have been `Makefile`.
            found = [document for document in found if not document.synced_path]
        if found:
            found = [document for document in found if document.path == path] or found
            if len({document.path for document in found}) > 1:
                raise ArgumentError(f"{quote(reference)} is the name of several files. Use a path: {listed(found)}.")
            return Match(found)
    return None


async def _pattern_match(reference: str, documents: Sequence[Document]) -> Match | None:
    if not is_pattern(reference):
        return None
    pattern = Pattern(reference)
    found = [document async for document in yielding(documents) if any(map(pattern.matches, _possible_paths(document)))]
    return Match(found, is_group=True) if found else None


def _possible_paths(document: Document) -> set[str]:
    """Without a sync's marks, the `.txt` of a name such as `john.smith.txt` may be part of the real path."""
    return {document.path, document.synced_path or without_dot_slash(document.name)}


def listed(documents: Sequence[Document]) -> str:
    """Return the first paths in quotes, and the number of further paths."""
    return _quoted(sorted({document.path for document in documents}))


def _quoted(paths: Sequence[str]) -> str:
    return first_of([quote(path, _PATH_BYTES) for path in paths[:_MAX_PATHS_SHOWN]], len(paths))


def looks_like_group(reference: str) -> bool:
    """Return whether the reference is written as a folder or a pattern. `?` and brackets are common in names too."""
    return _is_folder(reference) or "*" in reference


async def unknown(reference: str, documents: Sequence[Document]) -> Missing:
    """Return the error for a reference that matches nothing, with the nearest names or folders."""
    if document_id := names.as_id(reference):
        return Missing(
            f"No document has the id {document_id} in the datasets asked for. It may have been deleted: "
            "search again for a current id, or give the file name."
        )
    if looks_like_group(reference):
        return await in_thread(_unknown_group, reference, documents)
    error = await names.unknown("document", reference, documents)
    folders = await in_thread(_all_folders, documents)
    nearest = await in_thread(names.nearest, f"{_normalized(reference)}/", folders, _FOLDER_SIMILARITY)
    return Missing(f"{error} Nearest folders: {_quoted(nearest)}.") if nearest else error


def _all_folders(documents: Sequence[Document]) -> list[str]:
    """Return the folders that contain documents, from the top level down."""
    folders = {folder for document in documents for folder in _folders(document.path)}
    return sorted(folders, key=lambda folder: (folder.count("/"), folder))


def _unknown_group(reference: str, documents: Sequence[Document]) -> Missing:
    path, folders = _normalized(reference), _all_folders(documents)
    if "*" in reference:
        problem = f"No document matches the pattern {quote(reference)}."
        wanted = next((folder for folder in reversed(_folders(path)) if not is_pattern(folder)), "")
        if "{" in reference:
            problem += " Braces are not expanded: give each pattern separately."
        elif "/" in path and "**" not in path.split("/"):
            problem += " * stays within one folder, and **/ includes subfolders."
    else:
        problem, wanted = f"No document is in the folder {quote(reference)}.", f"{path}/"
    if wanted and (nearest := names.nearest(wanted, folders)):
        return Missing(f"{problem} Nearest folders: {_quoted(nearest)}.")
    if folders:
        return Missing(f"{problem} The folders are: {_quoted(folders)}.")
    if documents:
        return Missing(f"{problem} There are no folders. The documents are: {listed(documents)}.")
    return Missing(f"{problem} There are no documents to choose from.")
