"""Listing the files of a folder, without those that are left out."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from connector.folders.exclusions import Exclusions
from connector.folders.ignore_file import UnreadableRules

# The names under which iCloud, Nextcloud, ownCloud and Resilio Sync keep a file that is not downloaded.
_ICLOUD_PLACEHOLDER = re.compile(r"\.(.+)\.icloud")
_ONE_BYTE_PLACEHOLDER = re.compile(r"(.+)\.(?:nextcloud|owncloud|rsls)")


@dataclass
class Contents:
    files: list[Path] = field(default_factory=list)  # All entries that are not folders, so also links and pipes.
    not_downloaded: list[Path] = field(default_factory=list)  # Files for which only a placeholder exists.
    empty_folders: list[Path] = field(default_factory=list)  # They contain nothing, or only what is left out.
    default_exclusions: dict[Path, str] = field(default_factory=dict)  # Folders, and what each contains.
    unreadable_folders: dict[Path, OSError | UnreadableRules] = field(default_factory=dict)

    def count(self) -> int:
        return len(self.files) + len(self.not_downloaded) + len(self.unreadable_folders)


def walk(root: Path, exclusions: Exclusions) -> Contents:
    """Raises OSError or UnreadableRules if `root` itself cannot be listed. Links to folders are not followed."""
    contents = Contents()
    _add_entries(root, exclusions, contents)
    return contents


def _add_entries(folder: Path, exclusions: Exclusions, contents: Contents) -> None:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        placeholder = "" if is_folder else _missing_file_name(entry)
        path = folder / placeholder if placeholder else Path(entry)
        if exclusions.is_ignored(path, is_folder):
            continue
        if is_folder:
            _add_folder(path, exclusions, contents)
        elif not placeholder:
            contents.files.append(path)
        elif not os.path.lexists(path):
            contents.not_downloaded.append(path)


def _missing_file_name(entry: os.DirEntry[str]) -> str:
    """If the entry is a placeholder, the name of the file that it stands for."""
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
