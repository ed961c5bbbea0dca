"""Reads a repository's settings directly from the files in `.git`, because the container image has no git program."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from connector.folders.ignore_file import IgnoreFile
from connector.folders.paths import relative

_ORIGIN_URL = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*(.*?)(?:\.git)?/?\s*$', re.MULTILINE)
_URL = re.compile(
    r"""
    (?: [\w+]+ :// )? (?: [^/]* @ )?    # the protocol, and the user and password
    (?: ssh\. )? (?P<host> [^/:]* ) (?: :\d+ (?=/) )?
    [:/]+ (?P<path> .* )
    """,
    re.VERBOSE,
)
# Azure DevOps and Bitbucket Server have these path segments in either the HTTPS or the SSH URL, but not in both.
_PROTOCOL_PARTS = re.compile(r"^(v3|scm|defaultcollection)/(?=.*/)|(?<=/)_git/")
_LAST_TWO_PARTS = re.compile(r"[^/:\s]+/[^/\s]+$")
_SPARSE = re.compile(r"^\s*sparsecheckout\s*=\s*true", re.IGNORECASE | re.MULTILINE)


class Remote(NamedTuple):
    """A folder's address in the git remote `origin`. It is the same in every checkout, and empty without a remote."""

    host: str = ""
    path: str = ""  # The repository path followed by the folder path, such as `group/team/handbook/docs`.
    short_path: str = ""  # Like `path`, with only the last two segments of the URL: `team/handbook/docs`.


def repository_root(folder: Path) -> Path | None:
    """Return the root of the git repository that contains `folder`, or None if there is none."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


def remote(folder: Path) -> Remote:
    """Return the folder's address in the remote `origin`. The URL is lower-cased and has no credentials."""
    repository = repository_root(folder)
    if not repository:
        return Remote()
    config = _read(_shared_git_folder(repository) / "config")
    origin = _ORIGIN_URL.search(config.lower())
    if not origin or not (url := _URL.fullmatch(origin[1])):
        return Remote()
    subfolder = relative(folder, repository)
    short = _LAST_TWO_PARTS.search(origin[1])
    path = _PROTOCOL_PARTS.sub("", url["path"])
    return Remote(url["host"], f"{path}/{subfolder}", f"{short[0]}/{subfolder}" if short else "")


def exclude_file(repository: Path) -> Path:
    return _shared_git_folder(repository) / "info" / "exclude"


class SparseCheckout:
    """The sparse checkout patterns of the repository that contains a folder."""

    def __init__(self, folder: Path) -> None:
        self._patterns = None
        self._root = repository_root(folder) or folder
        git_folder = _git_folder(self._root)
        config = _read(_shared_git_folder(self._root) / "config") + _read(git_folder / "config.worktree")
        if _SPARSE.search(config):
            self._patterns = IgnoreFile(git_folder / "info" / "sparse-checkout", self._root)

    def omits(self, file: Path) -> bool:
        """Return whether the checkout is sparse and does not include the file."""
        if not self._patterns:
            return False
        folders = [parent for parent in file.parents if self._root in parent.parents]
        for path in (file, *folders):  # The innermost path with a matching pattern decides.
            is_included = self._patterns.match(path, is_folder=path != file)
            if is_included is not None:
                return not is_included
        return True


def _git_folder(repository: Path) -> Path:
    """Return the git directory. In a submodule or a worktree, `.git` is a file that contains its path."""
    link = repository / ".git"
    return repository / _read(link).removeprefix("gitdir:").strip() if link.is_file() else link


def _shared_git_folder(repository: Path) -> Path:
    """Return the git directory that holds the settings. For a worktree, that is the main checkout's directory."""
    folder = _git_folder(repository)
    return folder / _read(folder / "commondir").strip()


def _read(source: Path) -> str:
    """Return the file's text, or an empty string if the file cannot be read."""
    with suppress(OSError):
        return source.read_text("utf-8-sig", errors="surrogateescape")
    return ""
