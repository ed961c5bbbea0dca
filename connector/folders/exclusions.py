"""Decides which files of a folder are excluded: hidden files, ignored files and well-known generated folders."""

import os
from pathlib import Path
from typing import NamedTuple

from connector.folders import git
from connector.folders.ignore_file import IgnoreFile

IGNORE_FILES = (".gitignore", ".ragflowignore")
_PACKAGES = "installed packages"
_ENVIRONMENT = "a virtual environment"
_RECYCLE_BIN = "a recycle bin"
# The lower-case names of the folders that are excluded by default, each with a description for the user.
_DEFAULT_FOLDERS = {
    **dict.fromkeys(["node_modules", "bower_components", "jspm_packages", "site-packages", "dist-packages"], _PACKAGES),
    **dict.fromkeys(["$recycle.bin", "recycler", "#recycle", "@recycle"], _RECYCLE_BIN),
    **dict.fromkeys(["__pycache__", "__macosx", "@eadir", "lost+found", "system volume information"], "system files"),
}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_VENDOR_MARKERS = ("modules.txt", "autoload.php")  # Go and Composer put these files in their `vendor` folder.


class _Rules(NamedTuple):
    """The ignore files that apply in a folder, outermost first."""

    git: tuple[IgnoreFile, ...] = ()
    ragflow: tuple[IgnoreFile, ...] = ()

    def extended(self, folder: Path) -> "_Rules":
        """Return these rules followed by the ignore files in `folder`."""
        git_sources = [folder / ".gitignore"]
        if os.path.exists(folder / ".git"):
            git_sources.insert(0, git.exclude_file(folder))
        return _Rules(
            git=self.git + _load(git_sources, folder),
            ragflow=self.ragflow + _load([folder / ".ragflowignore"], folder),
        )


class Exclusions:
    """The exclusion rules for the folder `root`.

    Each ignore file is read once, when it is first needed, so any method may raise UnreadableRules.
    """

    def __init__(self, root: Path, use_repository: bool = True) -> None:
        """With `use_repository`, also apply the ignore files between the git repository's root and `root`."""
        self._root = root
        self._top = (use_repository and git.repository_root(root)) or root
        self._rules: dict[Path, _Rules] = {}

    def is_ignored(self, path: Path, is_folder: bool) -> bool:
        """Return whether the path itself is hidden or matches an ignore rule. Its parent folders are not checked."""
        if _is_hidden(path.name) and not (is_folder and self._is_included_by_name(path)):
            return True
        return any(_match(files, path, is_folder) for files in self._rules_in(path.parent))

    def default_reason(self, folder: Path) -> str:
        """Describe the folder if it is excluded by default, such as "installed packages". Otherwise return "".

        A `!` rule in .ragflowignore that names the folder overrides the default.
        """
        if self._is_included_by_name(folder):
            return ""
        if _has_any(folder, _ENVIRONMENT_MARKERS):
            return _ENVIRONMENT
        if folder.name == "vendor" and _has_any(folder, _VENDOR_MARKERS):
            return _PACKAGES
        return _DEFAULT_FOLDERS.get(folder.name.lower(), "")

    def excludes(self, path: Path, is_folder: bool = False) -> bool:
        """Return whether the path or one of its parent folders is excluded, for any reason."""
        folders = [parent for parent in reversed(path.parents) if self._root in parent.parents]
        if any(map(self._excludes_folder, folders)):
            return True
        return self._excludes_folder(path) if is_folder else self.is_ignored(path, is_folder=False)

    def _excludes_folder(self, folder: Path) -> bool:
        return self.is_ignored(folder, is_folder=True) or bool(self.default_reason(folder))

    def _is_included_by_name(self, folder: Path) -> bool:
        files = self._rules_in(folder.parent).ragflow
        return folder.name != ".git" and any(file.includes_by_name(folder) for file in files)

    def _rules_in(self, folder: Path) -> _Rules:
        if folder not in self._rules:
            outer = self._rules_in(folder.parent) if self._top in folder.parents else _Rules()
            self._rules[folder] = outer.extended(folder)
        return self._rules[folder]


def _load(sources: list[Path], folder: Path) -> tuple[IgnoreFile, ...]:
    """Read ignore files, and return those that have patterns."""
    files = (IgnoreFile(source, folder) for source in sources)
    return tuple(file for file in files if file)


def _is_hidden(name: str) -> bool:
    """Return whether the name is a dotfile, an Office lock file, an editor backup or a Windows folder file."""
    return name.startswith((".", "~$")) or name.endswith("~") or name.lower() in ("desktop.ini", "thumbs.db")


def _match(files: tuple[IgnoreFile, ...], path: Path, is_folder: bool) -> bool | None:
    """Return the result of the innermost ignore file that has a matching pattern, or None if there is no match."""
    matches = (file.match(path, is_folder) for file in reversed(files))
    return next((match for match in matches if match is not None), None)


def _has_any(folder: Path, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(folder / name) for name in names)
