"""The files of a folder that belong in its dataset."""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from connector.errors import SettingsError
from connector.folders import git
from connector.folders.exclusions import Exclusions
from connector.folders.ignore_file import UnreadableRules
from connector.folders.paths import portable, relative
from connector.folders.walk import walk
from connector.sync.credentials import NO_CREDENTIALS, Credentials
from connector.sync.files import File, Skipped, Unreadable, examine, unusable
from connector.text import quote

_EMPTY = (
    "the folder is empty, like a missing mount or a submodule that is not checked out; if its files are gone for "
    "good, remove the folder or use --force"
)
_NOT_CHECKED_OUT = "this sparse checkout omits files; if they are gone for good, use --force"


class Origin(NamedTuple):
    """What tells a folder from other folders."""

    folder_name: str
    remote: git.Remote
    place: str  # Where the folder is on this machine.


class Doubt(NamedTuple):
    """A reason to believe that the missing files of a folder were not deleted."""

    folder: str
    reason: str
    is_failure: bool = True


@dataclass
class Scan:
    name: str  # The folder's own name, until `identity` has found that of its sync.
    root: Path
    origin: Origin
    exclusions: Exclusions = field(compare=False)
    sparse_checkout: git.SparseCheckout = field(compare=False)
    files: dict[str, File] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # Paths and reasons.
    failed: dict[str, str] = field(default_factory=dict)
    empty_folders: set[str] = field(default_factory=set)
    default_exclusions: dict[str, str] = field(default_factory=dict)  # Folders, and what each contains.

    def is_skipped_or_failed(self, path: str) -> bool:
        """Whether the path may still exist, though it cannot be uploaded."""
        return any(part in self.skipped or part in self.failed for part in (path, *_folders(path)))

    def doubt(self, path: str) -> Doubt | None:
        """For a path that the scan did not find: why its file may not have been deleted."""
        for folder in _folders(path):
            if contains := self.default_exclusions.get(folder):
                reason = f"it is left out as {contains}; to delete its documents, name it in .ragflowignore"
                return Doubt(folder, reason, is_failure=False)
        if self.exclusions.excludes(self.root / path):
            return None
        if empty := next((folder for folder in _folders(path) if folder in self.empty_folders), None):
            return Doubt(empty, _EMPTY)
        return Doubt(".", _NOT_CHECKED_OUT) if self.sparse_checkout.omits(self.root / path) else None


def scan(folder: Path, credentials: Credentials = NO_CREDENTIALS) -> Scan:
    root = locate(folder)
    try:
        exclusions = Exclusions(root)
        contents = walk(root, exclusions)
        origin = Origin(_name(folder), git.remote(root), _place(root))
        found = Scan(origin.folder_name, root, origin, exclusions, git.SparseCheckout(root))
    except (OSError, UnreadableRules) as error:
        raise SettingsError(f"{quote(str(folder), 300)} cannot be synced: {_reason(error)}.") from None
    found.empty_folders = {relative(path, root) for path in contents.empty_folders}
    found.default_exclusions = {relative(path, root): what for path, what in contents.default_exclusions.items()}
    found.failed = {relative(path, root): _reason(error) for path, error in contents.unreadable_folders.items()}
    visible = set(contents.files)
    for source in (*contents.files, *contents.not_downloaded):
        path = relative(source, root)
        try:
            found.files[path] = examine(path, _checked(path, source, visible, found), credentials)
        except Skipped as error:
            found.skipped[path] = str(error)
        except (OSError, Unreadable) as error:
            found.failed[path] = _reason(error)
    return found


def locate(folder: Path) -> Path:
    root = Path(os.path.realpath(os.path.expanduser(folder)))
    if not os.path.isdir(root):
        raise SettingsError(
            f"{quote(str(folder), 300)} is not a folder, so nothing was synced. Check the path and, in a container, "
            "the mount."
        )
    return root


def _name(folder: Path) -> str:
    """Not the resolved name: a link such as `current` stays the same folder when its target changes."""
    return portable(Path(os.path.abspath(os.path.expanduser(folder))).name)


def _place(root: Path) -> str:
    """Containers mount different folders at one path, so an inode is added: not that of a folder which is rebuilt."""
    lasting = root if root.is_mount() else root.parent
    return f"{portable(str(root))} {lasting.stat().st_ino}"


def _checked(path: str, source: Path, visible: set[Path], found: Scan) -> Path:
    """Return the regular file to read for `source`. Raises Skipped or Unreadable."""
    if source not in visible:
        raise unusable(path, "only a placeholder is here, and the file is in the cloud; download it")
    if "\N{REPLACEMENT CHARACTER}" in path:
        raise Unreadable("its name is not UTF-8; rename it")
    if source.is_symlink():
        source = Path(os.path.realpath(source))
        if source not in visible:
            raise Skipped("it is a link to a folder, or to a file that is outside, hidden or ignored")
    if not source.is_file():
        raise Skipped("it is not a regular file")
    if path in found.files:
        raise Unreadable("two files have this name in different Unicode forms; rename one")
    return source


def _folders(path: str) -> list[str]:
    """The folders that contain the path, outermost first."""
    return [str(parent) for parent in reversed(PurePosixPath(path).parents)]


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"it cannot be read ({error.strerror}); check its permissions"
    return str(error)
