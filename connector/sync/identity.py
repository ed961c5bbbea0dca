"""Which of a dataset's syncs a folder carries on. Its name alone cannot tell: every repository has a `docs`."""

import itertools
from collections.abc import Sequence
from enum import IntEnum

from connector.errors import Refused
from connector.ragflow.writes import Stored
from connector.sync import marks
from connector.sync.marks import Copy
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
    """Without the bare uploads of a killed run, which nobody can lose."""
    copies = (marks.recognise(stored, name) for stored in listing)
    return [copy for copy in copies if copy and (copy.marks or copy.stored.started)]


def _likeness(scan: Scan, name: str, copies: Sequence[Copy]) -> Likeness:
    origins = [copy.marks for copy in copies if copy.marks]
    repositories = {origin.repository for origin in origins if origin.repository}
    same_repository = marks.key(scan.repository) in repositories
    other_repository = bool(scan.repository and repositories) and not same_repository
    same_name = name.partition("/")[0] == scan.name
    same_place = marks.key(scan.place) in {origin.place for origin in origins}
    if (same_name and same_repository) or (same_place and not other_repository):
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


def _has_same_files(scan: Scan, copies: Sequence[Copy]) -> bool:
    """Whether at least half of all the files, on either side, are on both."""
    shared = {copy.digest for copy in copies} & _digests(scan)
    return bool(shared) and len(shared) >= len({copy.path_key for copy in copies} | _paths(scan)) / 2


def _digests(scan: Scan) -> set[str]:
    return {file.digest for file in scan.files.values()}


def _paths(scan: Scan) -> set[str]:
    return set(map(marks.key, scan.files))


def _unclear(name: str) -> Refused:
    return Refused(
        f"The dataset holds similar files from a sync named {quote(name, 300)}, which may be of this folder or of "
        "another, so nothing was changed. Run ragflow-mcp sync with --name: that name to replace its documents, or "
        "a new one to add this folder beside them."
    )
