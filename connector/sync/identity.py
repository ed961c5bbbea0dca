"""Which of a dataset's syncs a folder carries on. Its name alone cannot tell: every repository has a `docs`."""

import itertools
from collections.abc import Sequence
from enum import IntEnum

from connector.errors import Refused
from connector.models import Json
from connector.ragflow.writes import Stored
from connector.sync import marks
from connector.sync.marks import Copy, Marks
from connector.sync.scan import Scan
from connector.text import quote


class Likeness(IntEnum):
    NONE = 0
    UNCLEAR = 1
    SAME_FILES = 2
    SAME_ORIGIN = 3


def sync_name(scan: Scan, listing: Sequence[Stored]) -> str:
    """The folder's name or, where other folders of that name came first, `docs/2`, `docs/3` and so on."""
    names = sorted({scan.name, *marks.sync_names(listing)})
    syncs = {name: copies for name in names if (copies := _copies(listing, name))}
    likeness = {name: _likeness(scan, name, copies) for name, copies in syncs.items()}
    best = max(likeness.values(), default=Likeness.NONE)
    closest = [name for name in likeness if likeness[name] is best]
    if best >= Likeness.SAME_FILES and len(closest) == 1:
        return closest[0]
    if best is not Likeness.NONE:
        raise _unclear(closest[0])
    numbered = (f"{scan.name}/{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([scan.name], numbered) if name not in syncs)


def _copies(listing: Sequence[Stored], name: str) -> list[Copy]:
    copies = (marks.recognise(stored, name) for stored in listing)
    return [copy for copy in copies if copy and not copy.is_bare_upload]


def paths_to_mark_with_origin(scan: Scan, listing: Sequence[Stored], is_named: bool) -> set[str]:
    """The files whose documents must record this folder's origin, so that later runs recognize its sync."""
    copies = _copies(listing, scan.name)
    if is_named and _likeness(scan, scan.name, copies) < Likeness.SAME_FILES:
        return set(scan.files)
    remote = scan.origin.remote
    if remote.path != remote.short_path and not any(copy.marks and copy.marks.remote_path for copy in copies):
        return set(sorted(scan.files)[:1])  # Older marks lack the full path. One document with it is enough.
    return set()


def _likeness(scan: Scan, name: str, copies: Sequence[Copy]) -> Likeness:
    ours = marks.origin_fields(scan.origin)
    recorded = [copy.marks for copy in copies if copy.marks]
    same_repository = _is_same_repository(ours, recorded)
    other_repository = same_repository is False
    same_name = name.partition("/")[0] == scan.origin.folder_name
    same_place = any(theirs.place == ours["place"] for theirs in recorded)
    # A CI runner checks different repositories out in one place.
    both_in_git = ours["remote_path"] and any(theirs.repository or theirs.remote_path for theirs in recorded)
    if (same_name and same_repository) or (same_place and (same_repository or not both_in_git)):
        return Likeness.SAME_ORIGIN
    if other_repository or not same_name:
        # With the same files, it may be a fork or a second edition, or this folder at a new address or mount.
        return Likeness.UNCLEAR if _has_same_files(scan, copies) else Likeness.NONE
    digests = {copy.digest for copy in copies}
    if digests <= _digests(scan) or _has_same_files(scan, copies):  # The first is a run that was killed early.
        return Likeness.SAME_FILES
    paths = {copy.path_key for copy in copies}
    if digests & _digests(scan) or len(paths & _paths(scan)) > len(paths) / 2:
        return Likeness.UNCLEAR
    return Likeness.NONE


def _is_same_repository(ours: Json, recorded: Sequence[Marks]) -> bool | None:
    """Whether the marks name this folder's repository. None if the git remotes cannot settle that."""
    if not ours["remote_path"]:
        return None
    if any(theirs.remote_path for theirs in recorded):
        hosts = {theirs.remote_host for theirs in recorded if theirs.remote_path == ours["remote_path"]}
        if not hosts:
            return False
        return True if ours["remote_host"] in hosts else None  # Another host may be an alias or a mirror.
    short_paths = {theirs.repository for theirs in recorded if theirs.repository}
    if not short_paths or not ours["repository"]:
        return None
    if ours["repository"] not in short_paths:
        return False
    # These marks have only the last two parts of the address, which repositories with longer addresses can share.
    return True if ours["repository"] == ours["remote_path"] else None


def _has_same_files(scan: Scan, copies: Sequence[Copy]) -> bool:
    """Whether at least half of all the files, on either side, are on both."""
    shared = {copy.digest for copy in copies} & _digests(scan)
    return bool(shared) and len(shared) >= len({copy.path_key for copy in copies} | _paths(scan)) / 2


def _digests(scan: Scan) -> set[str]:
    return {digest for file in scan.files.values() for digest in file.same_digests}


def _paths(scan: Scan) -> set[str]:
    return set(map(marks.key, scan.files))


def _unclear(name: str) -> Refused:
    return Refused(
        f"The dataset holds similar files from a sync named {quote(name, 300)}, which may be of this folder or of "
        "another, so nothing was changed. Run ragflow-mcp sync with --name: that name to replace its documents, or "
        "a new one to add this folder beside them."
    )
