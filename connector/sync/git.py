"""What git knows of a folder: what it ignores, and which repository it is in. The image has no git to ask."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from connector.sync.files import Unreadable, read_text, reason

# pathspec lets a folder's pattern speak for all that is in it, so `!keep/` would let out an ignored keep/a.log.
# With this after each pattern and path, only a path's last name can match, as in git.
_END = "\0"
_ORIGIN = re.compile(
    r"""
    ^\s* \[remote\ "origin"\] [^\[]*? ^\s* url \s*=
    .*? (?P<name> [^/:\s]+ / [^/\s]+? ) (\.git)? /? \s*$    # team/handbook, whatever the protocol and the password
    """,
    re.VERBOSE | re.MULTILINE,
)


class IgnoreFile(NamedTuple):
    base: Path  # The folder that its patterns are relative to.
    files: GitIgnoreSpec
    folders: GitIgnoreSpec


Rules = list[IgnoreFile]  # The outermost first.


def is_ignored(source: Path, is_folder: bool, rules: Rules) -> bool:
    """Whoever walks the tree must itself stay out of an ignored folder."""
    for rule in reversed(rules):
        patterns = rule.folders if is_folder else rule.files
        verdict = patterns.check_file(relative(source, rule.base) + _END).include
        if verdict is not None:
            return verdict
    return False


def own_rules(folder: Path) -> Rules:
    return _rules(folder, folder / ".gitignore")


def outer_rules(folder: Path) -> Rules:
    """The rules that the repository around the folder sets for it."""
    if not (top := _top(folder)):
        return []
    rules = _rules(top, _git_folder(top) / "info" / "exclude")
    for parent in reversed(folder.parents):
        if parent.is_relative_to(top):
            rules += own_rules(parent)
    return rules


def address(folder: Path) -> str:
    """Such as `team/handbook/docs`: the same in every checkout. Empty if it is not known."""
    with suppress(OSError, ValueError):
        if (top := _top(folder)) and (origin := _ORIGIN.search(read_text(_git_folder(top) / "config"))):
            return f"{origin['name'].lower()}/{relative(folder, top)}"
    return ""


def relative(source: Path, base: Path) -> str:
    return portable(source.relative_to(base).as_posix())


def portable(name: str) -> str:
    """The same under an ASCII locale, and on macOS, which can hand out decomposed names."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace"))


def _top(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)


def _git_folder(top: Path) -> Path:
    """A submodule and a worktree only point to theirs."""
    folder = top / ".git"
    with suppress(FileNotFoundError, ValueError):
        if folder.is_file():
            folder = top / read_text(folder).removeprefix("gitdir:").strip()
            folder /= read_text(folder / "commondir").strip()
    return folder


def _rules(base: Path, source: Path) -> Rules:
    try:
        if not source.is_file():
            return []
        lines = portable(read_text(source)).split("\n")
    except (OSError, ValueError) as error:
        raise Unreadable(f"git's {source.name} file is needed to tell what stays home, and {reason(error)}") from None
    files, folders = GitIgnoreSpec.from_lines([]), GitIgnoreSpec.from_lines([])
    for line in lines:
        pattern = re.sub(r"(?<!\\) +$", "", line)
        is_for_files = not pattern.endswith("/")
        pattern = re.sub(r"/\*\*$", "/**/*", pattern.removesuffix("/"))
        with suppress(ValueError):  # Git passes over a malformed line too.
            spec = GitIgnoreSpec.from_lines([pattern + _END])
            folders += spec
            if is_for_files:
                files += spec
    return [IgnoreFile(base, files, folders)]
