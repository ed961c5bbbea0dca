"""Lists the files of a folder recursively, skipping excluded files."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from connector.folders.exclusions import Exclusions
from connector.folders.ignore_file import UnreadableRules

# iCloud, Nextcloud, ownCloud and Resilio Sync put a placeholder with such a name where a file is not downloaded.
_ICLOUD_PLACEHOLDER = re.compile(r"\.(.+)\.icloud")
_ONE_BYTE_PLACEHOLDER = re.compile(r"(.+)\.(?:nextcloud|owncloud|rsls)")


@dataclass
class Contents:
    """Everything that `walk` found in a folder and its subfolders."""

    files: list[Path] = field(default_factory=list)  # Every entry that is not a folder, including links and pipes.
    not_downloaded: list[Path] = field(default_factory=list)  # Files for which only a placeholder exists.
    empty_folders: list[Path] = field(default_factory=list)  # Folders with no files, or only excluded files.
    default_exclusions: dict[Path, str] = field(default_factory=dict)  # Excluded folders and their descriptions.
    unreadable_folders: dict[Path, OSError | UnreadableRules] = field(default_factory=dict)

    def count(self) -> int:
        """Count the entries that keep a folder from being empty."""
        return len(self.files) + len(self.not_downloaded) + len(self.unreadable_folders)


def walk(root: Path, exclusions: Exclusions) -> Contents:
    """List `root` recursively, without following links to folders.

    Raises OSError or UnreadableRules if `root` itself cannot be listed.
    """
    contents = Contents()
    _add_entries(root, exclusions, contents)
    return contents


def _add_entries(folder: Path, exclusions: Exclusions, contents: Contents) -> None:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        missing_name = "" if is_folder else _missing_file_name(entry)
        path = folder / missing_name if missing_name else Path(entry)
        if exclusions.is_ignored(path, is_folder):
            continue
        if is_folder:
            _add_folder(path, exclusions, contents)
        elif not missing_name:
            contents.files.append(path)
        elif not os.path.lexists(path):
            contents.not_downloaded.append(path)


def _missing_file_name(entry: os.DirEntry[str]) -> str:
    """Return the name of the real file if the entry is a cloud placeholder, and otherwise an empty string."""
    if found := _ICLOUD_PLACEHOLDER.fullmatch(entry.name):
        return found[1]
    found = _ONE_BYTE_PLACEHOLDER.fullmatch(entry.name)
    return found[1] if found and entry.stat(follow_symlinks=False).st_size <= 1 else ""


def _add_folder(folder: Path, exclusions: Exclusions, contents: Contents) -> None:
    if reason := exclusions.default_reason(folder):
        contents.default_exclusions[folder] = reason
        return
    before = contents.count()
    try:
        _add_entries(folder, exclusions, contents)
    except (OSError, UnreadableRules) as error:
        contents.unreadable_folders[folder] = error
    if contents.count() == before:
        contents.empty_folders.append(folder)
