"""Scans a folder for the files that belong in its dataset."""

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
from connector.sync.local_file import FileFailed, FileSkipped, LocalFile, examine, skip_or_fail
from connector.text import quote

_EMPTY_FOLDER = (
    "the folder is empty, like a missing mount or a submodule that is not checked out; if you deleted its files, "
    "remove the folder or use --force"
)
_NOT_CHECKED_OUT = "this sparse checkout omits files; if you deleted them, use --force"


class Origin(NamedTuple):
    """The facts that distinguish a synced folder from other folders."""

    folder_name: str
    remote: git.Remote
    location: str  # The folder's real path on this machine, and an inode number.


class KeepReason(NamedTuple):
    """A reason to keep the documents of a folder's missing files: the files may not really have been deleted."""

    folder: str
    message: str
    is_failure: bool = True  # If False, the folder is reported as skipped.


@dataclass
class Scan:
    """The result of scanning a folder. Paths are relative to `root`."""

    name: str  # The folder's name at first. `run.sync` replaces it with the name of the sync.
    root: Path
    origin: Origin
    exclusions: Exclusions = field(compare=False)
    sparse_checkout: git.SparseCheckout = field(compare=False)
    files: dict[str, LocalFile] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # `skipped` and `failed` map paths to reasons.
    failed: dict[str, str] = field(default_factory=dict)
    empty_folders: set[str] = field(default_factory=set)
    default_exclusions: dict[str, str] = field(default_factory=dict)  # Excluded folders and their descriptions.

    def is_skipped_or_failed(self, path: str) -> bool:
        """Return whether the path or a parent folder was skipped or failed, in which case the file may still exist."""
        return any(part in self.skipped or part in self.failed for part in (path, *_parent_folders(path)))

    def keep_reason(self, path: str) -> KeepReason | None:
        """Return the reason to keep the document of a file that the scan did not find, or None to delete it."""
        for folder in _parent_folders(path):
            if description := self.default_exclusions.get(folder):
                message = f"it is excluded as {description}; to delete its documents, add it to .ragflowignore"
                return KeepReason(folder, message, is_failure=False)
        if self.exclusions.excludes(self.root / path):
            return None
        for folder in _parent_folders(path):
            if folder in self.empty_folders:
                return KeepReason(folder, _EMPTY_FOLDER)
        return KeepReason(".", _NOT_CHECKED_OUT) if self.sparse_checkout.omits(self.root / path) else None


def scan(folder: Path, credentials: Credentials = NO_CREDENTIALS) -> Scan:
    """Examine every file that is not excluded. Raises SettingsError if the folder itself cannot be read."""
    root = locate(folder)
    try:
        exclusions = Exclusions(root)
        contents = walk(root, exclusions)
        origin = Origin(_folder_name(folder), git.remote(root), _location(root))
        found = Scan(origin.folder_name, root, origin, exclusions, git.SparseCheckout(root))
    except (OSError, UnreadableRules) as error:
        raise SettingsError(f"{quote(str(folder), 300)} cannot be synced: {_error_message(error)}.") from None
    found.empty_folders = {relative(path, root) for path in contents.empty_folders}
    found.default_exclusions = {relative(path, root): what for path, what in contents.default_exclusions.items()}
    found.failed = {relative(path, root): _error_message(error) for path, error in contents.unreadable_folders.items()}
    visible = set(contents.files)
    for source in (*contents.files, *contents.not_downloaded):
        path = relative(source, root)
        try:
            found.files[path] = examine(path, _file_to_read(path, source, visible, found), credentials)
        except FileSkipped as error:
            found.skipped[path] = str(error)
        except (OSError, FileFailed) as error:
            found.failed[path] = _error_message(error)
    return found


def locate(folder: Path) -> Path:
    """Return the folder's real path. Raises SettingsError if there is no such folder."""
    root = Path(os.path.realpath(os.path.expanduser(folder)))
    if not os.path.isdir(root):
        raise SettingsError(
            f"{quote(str(folder), 300)} is not a folder, so nothing was synced. Check the path and, in a container, "
            "the mount."
        )
    return root


def _folder_name(folder: Path) -> str:
    """Return the name without resolving links, so that a link such as `current` keeps it when its target changes."""
    return portable(Path(os.path.abspath(os.path.expanduser(folder))).name)


def _location(root: Path) -> str:
    """Identify the folder on this machine by its path and an inode number.

    The path alone is not enough, because containers mount different folders at the same path. Unless the folder is a
    mount point, the inode is its parent's, because a folder that is deleted and rebuilt gets a new inode.
    """
    stable_folder = root if root.is_mount() else root.parent
    return f"{portable(str(root))} {stable_folder.stat().st_ino}"


def _file_to_read(path: str, source: Path, visible: set[Path], found: Scan) -> Path:
    """Return the regular file to read for `source`. Raises FileSkipped or FileFailed."""
    if source not in visible:
        raise skip_or_fail(path, "only a placeholder is here, and the file is in the cloud; download it")
    if "\N{REPLACEMENT CHARACTER}" in path:
        raise FileFailed("its name is not UTF-8; rename it")
    if source.is_symlink():
        source = Path(os.path.realpath(source))
        if source not in visible:
            raise FileSkipped("it is a link to a folder, or to a file that is outside, hidden or ignored")
    if not source.is_file():
        raise FileSkipped("it is not a regular file")
    if path in found.files:
        raise FileFailed("two files have this name in different Unicode forms; rename one")
    return source


def _parent_folders(path: str) -> list[str]:
    """Return the folders that contain the path, outermost first."""
    return [str(parent) for parent in reversed(PurePosixPath(path).parents)]


def _error_message(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"it cannot be read ({error.strerror}); check its permissions"
    return str(error)
