"""Which files of a folder are left out."""

import os
from pathlib import Path
from typing import NamedTuple

from connector.folders import git
from connector.folders.ignore_file import IgnoreFile

IGNORE_FILES = (".gitignore", ".ragflowignore")
_PACKAGES, _ENVIRONMENT, _RECYCLE_BIN = "installed packages", "a virtual environment", "a recycle bin"
_DEFAULT_FOLDERS = {
    **dict.fromkeys(["node_modules", "bower_components", "jspm_packages", "site-packages", "dist-packages"], _PACKAGES),
    **dict.fromkeys(["$recycle.bin", "recycler", "#recycle", "@recycle"], _RECYCLE_BIN),
    **dict.fromkeys(["__pycache__", "__macosx", "@eadir", "lost+found", "system volume information"], "system files"),
}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_VENDOR_MARKERS = ("modules.txt", "autoload.php")  # Go's and Composer's.


class _Rules(NamedTuple):
    """The ignore files that apply in a folder, outermost first."""

    git: tuple[IgnoreFile, ...] = ()
    ragflow: tuple[IgnoreFile, ...] = ()

    def inside(self, folder: Path) -> "_Rules":
        exclude = [git.exclude_file(folder)] if os.path.exists(folder / ".git") else []
        own_git = (IgnoreFile(source, folder) for source in (*exclude, folder / ".gitignore"))
        own_ragflow = [IgnoreFile(folder / ".ragflowignore", folder)]
        return _Rules((*self.git, *filter(None, own_git)), (*self.ragflow, *filter(None, own_ragflow)))


class Exclusions:
    """Reads each ignore file once, when it is first needed. Any method may raise UnreadableRules."""

    def __init__(self, root: Path, use_repository: bool = True) -> None:
        """With `use_repository`, the ignore files between the repository's top and `root` apply too."""
        self._root = root
        self._top = (use_repository and git.top(root)) or root
        self._rules: dict[Path, _Rules] = {}

    def is_ignored(self, path: Path, is_folder: bool) -> bool:
        """Whether the path itself is hidden or matches a rule. Its parent folders are not checked."""
        if _is_hidden(path.name) and not (is_folder and self._is_included_by_name(path)):
            return True
        return any(_match(files, path, is_folder) for files in self._rules_in(path.parent))

    def default_reason(self, folder: Path) -> str:
        """What the folder contains, if it is left out by default and no `!` rule in .ragflowignore includes it."""
        if self._is_included_by_name(folder):
            return ""
        if _has_any(folder, _ENVIRONMENT_MARKERS):
            return _ENVIRONMENT
        if folder.name == "vendor" and _has_any(folder, _VENDOR_MARKERS):
            return _PACKAGES
        return _DEFAULT_FOLDERS.get(folder.name.lower(), "")

    def excludes(self, path: Path, is_folder: bool = False) -> bool:
        """Whether the path or one of its parent folders is left out, for any reason."""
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
            self._rules[folder] = outer.inside(folder)
        return self._rules[folder]


def _is_hidden(name: str) -> bool:
    """Office's lock files, editors' backups and Windows' folder settings count too."""
    return name.startswith((".", "~$")) or name.endswith("~") or name.lower() in ("desktop.ini", "thumbs.db")


def _match(files: tuple[IgnoreFile, ...], path: Path, is_folder: bool) -> bool | None:
    """The innermost file that has a matching pattern decides."""
    matches = (file.match(path, is_folder) for file in reversed(files))
    return next((match for match in matches if match is not None), None)


def _has_any(folder: Path, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(folder / name) for name in names)
