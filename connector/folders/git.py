"""What the files in `.git` say about a folder. The image has no git program to ask."""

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
# The parts of a path that Azure DevOps and Bitbucket Server have in only one of their HTTPS and SSH addresses.
_PROTOCOL_PARTS = re.compile(r"^(v3|scm|defaultcollection)/(?=.*/)|(?<=/)_git/")
_LAST_TWO_PARTS = re.compile(r"[^/:\s]+/[^/\s]+$")
_SPARSE = re.compile(r"^\s*sparsecheckout\s*=\s*true", re.IGNORECASE | re.MULTILINE)


class Remote(NamedTuple):
    """Where a folder is in its repository's `origin`. The fields are the same in every checkout, or empty."""

    host: str = ""
    path: str = ""  # The repository's path and then the folder's, such as `group/team/handbook/docs`.
    short_path: str = ""  # With only the last two parts of the repository's address: `team/handbook/docs`.


def top(folder: Path) -> Path | None:
    """The top folder of the repository that contains `folder`."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


def remote(folder: Path) -> Remote:
    repository = top(folder)
    origin = repository and _ORIGIN_URL.search(_read(_shared_git_folder(repository) / "config").lower())
    url = origin and _URL.fullmatch(origin[1])
    if not (repository and origin and url):
        return Remote()
    subfolder = relative(folder, repository)
    short = _LAST_TWO_PARTS.search(origin[1])
    path = _PROTOCOL_PARTS.sub("", url["path"])
    return Remote(url["host"], f"{path}/{subfolder}", f"{short[0]}/{subfolder}" if short else "")


def exclude_file(repository: Path) -> Path:
    return _shared_git_folder(repository) / "info" / "exclude"


class SparseCheckout:
    """Tells which files a sparse checkout omits."""

    def __init__(self, folder: Path) -> None:
        self._patterns = None
        self._top = top(folder) or folder
        own = _git_folder(self._top)
        if _SPARSE.search(_read(_shared_git_folder(self._top) / "config") + _read(own / "config.worktree")):
            self._patterns = IgnoreFile(own / "info" / "sparse-checkout", self._top)

    def omits(self, file: Path) -> bool:
        if not self._patterns:
            return False
        folders = [parent for parent in file.parents if self._top in parent.parents]
        matches = (self._patterns.match(path, is_folder=path != file) for path in (file, *folders))
        return not next((match for match in matches if match is not None), False)


def _git_folder(repository: Path) -> Path:
    """In a submodule or a worktree, `.git` is a file that names the real folder."""
    link = repository / ".git"
    return repository / _read(link).removeprefix("gitdir:").strip() if link.is_file() else link


def _shared_git_folder(repository: Path) -> Path:
    """A worktree shares its settings with the main checkout."""
    folder = _git_folder(repository)
    return folder / _read(folder / "commondir").strip()


def _read(source: Path) -> str:
    with suppress(OSError):
        return source.read_text("utf-8-sig", errors="surrogateescape")
    return ""
