"""Decides which of a dataset's existing syncs a folder belongs to.

A dataset can hold the documents of several folders, each under its own sync name. The folder's name is not enough to
choose one, because many repositories have a folder named `docs`.
"""

import itertools
from collections.abc import Sequence
from enum import IntEnum

from connector.errors import Refused
from connector.models import Json
from connector.ragflow.writes import RemoteDocument
from connector.sync import marks
from connector.sync.marks import Marks, SyncedDocument
from connector.sync.scan import Scan
from connector.text import quote


class Match(IntEnum):
    """How well a folder matches an existing sync, from worst to best."""

    NONE = 0
    AMBIGUOUS = 1
    SAME_FILES = 2
    SAME_ORIGIN = 3


def sync_name(scan: Scan, listing: Sequence[RemoteDocument]) -> str:
    """Return the name of the sync that matches the folder. Raises Refused if the match is ambiguous.

    If no sync matches, return a new name: the folder's name or, if that is taken, `docs/2`, `docs/3` and so on.
    """
    matches = {}
    for name in sorted({scan.name, *marks.sync_names(listing)}):
        if documents := _documents_of(name, listing):
            matches[name] = _match(scan, name, documents)
    best = max(matches.values(), default=Match.NONE)
    best_names = [name for name, match in matches.items() if match is best]
    if best >= Match.SAME_FILES and len(best_names) == 1:
        return best_names[0]
    if best is not Match.NONE:
        raise Refused(
            f"The dataset contains similar files from a sync named {quote(best_names[0], 300)}. They may come from "
            "this folder or from another, so nothing was changed. Run ragflow-mcp sync with --name. Give that name "
            "to replace those documents, or a new name to add this folder beside them."
        )
    numbered = (f"{scan.name}/{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([scan.name], numbered) if name not in matches)


def paths_to_mark_with_origin(scan: Scan, listing: Sequence[RemoteDocument], is_named: bool) -> set[str]:
    """Return the files whose marks must record this folder's origin, so that later runs recognize the sync.

    `is_named` says whether the user chose the sync with --name.
    """
    documents = _documents_of(scan.name, listing)
    if is_named and _match(scan, scan.name, documents) < Match.SAME_FILES:
        return set(scan.files)
    remote = scan.origin.remote
    has_full_path = any(document.marks and document.marks.remote_path for document in documents)
    if remote.path != remote.short_path and not has_full_path:
        return set(sorted(scan.files)[:1])  # Older marks lack `remote_path`. Adding it to one document is enough.
    return set()


def _documents_of(name: str, listing: Sequence[RemoteDocument]) -> list[SyncedDocument]:
    """Return the documents of the sync `name`, except for unmarked uploads left by an interrupted run."""
    return [document for document in marks.synced_documents(listing, name) if not document.is_unmarked_upload]


def _match(scan: Scan, name: str, documents: Sequence[SyncedDocument]) -> Match:
    """Rate how well the folder matches the sync `name`. docs/architecture.md has these rules as a table."""
    origin = marks.origin_fields(scan.origin)
    recorded = [document.marks for document in documents if document.marks]
    same_repository = _is_same_repository(origin, recorded)
    other_repository = same_repository is False
    same_name = name.partition("/")[0] == scan.origin.folder_name
    same_location = any(mark.place == origin["place"] for mark in recorded)
    # If both sides are in git, the location alone proves nothing: a CI runner reuses it for different repositories.
    both_in_git = origin["remote_path"] and any(mark.repository or mark.remote_path for mark in recorded)
    if (same_name and same_repository) or (same_location and (same_repository or not both_in_git)):
        return Match.SAME_ORIGIN
    if other_repository or not same_name:
        # The same files could be a fork or a second edition, or this folder with a new URL or mount point.
        return Match.AMBIGUOUS if _has_same_files(scan, documents) else Match.NONE
    digests = {document.digest for document in documents}
    is_subset = digests <= _digests(scan)  # For example, after a first run that was killed early.
    if is_subset or _has_same_files(scan, documents):
        return Match.SAME_FILES
    paths = {document.path_hash for document in documents}
    if digests & _digests(scan) or len(paths & _path_hashes(scan)) > len(paths) / 2:
        return Match.AMBIGUOUS
    return Match.NONE


def _is_same_repository(origin: Json, recorded: Sequence[Marks]) -> bool | None:
    """Return whether the marks name the folder's repository, or None if the git remotes do not settle the question."""
    if not origin["remote_path"]:
        return None
    if any(mark.remote_path for mark in recorded):
        hosts = {mark.remote_host for mark in recorded if mark.remote_path == origin["remote_path"]}
        if not hosts:
            return False
        return True if origin["remote_host"] in hosts else None  # Another host may be an alias or a mirror.
    short_paths = {mark.repository for mark in recorded if mark.repository}
    if not short_paths or not origin["repository"]:
        return None
    if origin["repository"] not in short_paths:
        return False
    # Older marks have only the last two segments of the URL. Different repositories with longer URLs can share those.
    return True if origin["repository"] == origin["remote_path"] else None


def _has_same_files(scan: Scan, documents: Sequence[SyncedDocument]) -> bool:
    """Return whether at least half of all files, in the folder or in the sync, have their content in both."""
    shared_digests = {document.digest for document in documents} & _digests(scan)
    all_paths = {document.path_hash for document in documents} | _path_hashes(scan)
    return bool(shared_digests) and len(shared_digests) >= len(all_paths) / 2


def _digests(scan: Scan) -> set[str]:
    return {digest for file in scan.files.values() for digest in file.equivalent_digests}


def _path_hashes(scan: Scan) -> set[str]:
    return set(map(marks.short_hash, scan.files))
