"""The files of a folder that belong in its dataset."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from connector.errors import SettingsError
from connector.sync import git
from connector.sync.files import File, Skipped, Unreadable, examine, reason
from connector.text import quote


@dataclass
class Scan:
    name: str  # The folder's own name, until `identity` has found that of its sync.
    repository: str  # Its address in git, if it has one.
    place: str  # Where it lies on this machine.
    files: dict[str, File] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # Paths and reasons.
    failed: dict[str, str] = field(default_factory=dict)

    def left_out(self, path: str) -> bool:
        """Whether the path may still exist, though it cannot go up."""
        places = [path, *map(str, PurePosixPath(path).parents)]
        return any(place in self.skipped or place in self.failed for place in places)


def scan(folder: Path) -> Scan:
    root = locate(folder)
    try:
        found = Scan(_name(folder), git.address(root), _place(root))
        sources = list(_walk(root, root, git.outer_rules(root), found))
    except (OSError, Unreadable) as error:
        raise SettingsError(f"{quote(str(folder), 300)} cannot be synced: {reason(error)}.") from None
    visible = set(sources)
    for source in sources:
        path = git.relative(source, root)
        try:
            found.files[path] = _file(path, source, visible, found)
        except Skipped as error:
            found.skipped[path] = str(error)
        except (OSError, Unreadable) as error:
            found.failed[path] = reason(error)
    return found


def _name(folder: Path) -> str:
    """Not the resolved name: a link such as `current` stays the same folder when its target changes."""
    return git.portable(Path(os.path.abspath(os.path.expanduser(folder))).name)


def _place(root: Path) -> str:
    """Containers mount different folders at one path, so an inode is added: not that of a folder which is rebuilt."""
    lasting = root if root.is_mount() else root.parent
    return f"{git.portable(str(root))} {lasting.stat().st_ino}"


def locate(folder: Path) -> Path:
    root = Path(os.path.realpath(os.path.expanduser(folder)))
    if not os.path.isdir(root):
        raise SettingsError(
            f"{quote(str(folder), 300)} is not a folder, so nothing was synced. Check the path and, in a container, "
            "the mount."
        )
    return root


def is_hidden(name: str) -> bool:
    """Office's lock files and editors' backups count too."""
    return name.startswith((".", "~$")) or name.endswith("~")


def _file(path: str, source: Path, visible: set[Path], found: Scan) -> File:
    if source.is_symlink():
        source = Path(os.path.realpath(source))
        if source not in visible:
            raise Skipped("it is a link to a folder, or to a file that is outside, hidden or ignored")
    if not source.is_file():
        raise Skipped("it is not a regular file")
    if path in found.files:
        raise Unreadable("two files have this name in different Unicode forms; rename one")
    return examine(path, source)


def _walk(folder: Path, root: Path, rules: git.Rules, found: Scan) -> Iterator[Path]:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    rules = [*rules, *git.own_rules(folder)]
    for entry in entries:
        source, is_folder = Path(entry), entry.is_dir(follow_symlinks=False)
        if is_hidden(entry.name) or git.is_ignored(source, is_folder, rules):
            continue
        if "\N{REPLACEMENT CHARACTER}" in git.portable(entry.name):
            found.failed[git.relative(source, root)] = "its name is not UTF-8; rename it"
        elif not is_folder:
            yield source
        else:
            try:
                yield from _walk(source, root, rules, found)
            except (OSError, Unreadable) as error:
                found.failed[git.relative(source, root)] = reason(error)
