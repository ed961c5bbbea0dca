"""Match paths against patterns such as `*.pdf` and `src/**/*.ts`.

Each part of a path is matched with `fnmatch`, whose expressions do not backtrack. Libraries that translate a whole
pattern to one regular expression, such as pathspec, take exponential time on a pattern like `*?*?*?*?*?*?*?*?x`.
"""

import fnmatch
import re

from connector.text import fold

_ANY_FOLDERS = "**"
_WILDCARD = re.compile(r"[*?]|.\[|\].")  # Brackets around the whole text are a list of names instead.


def is_pattern(reference: str) -> bool:
    return bool(_WILDCARD.search(reference))


def split_path(path: str) -> list[str]:
    """Split a path at slashes and backslashes, and drop the empty parts and each `.`."""
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


class Pattern:
    """A pattern that ignores letter case. Without a slash, it matches file names in every folder."""

    def __init__(self, text: str) -> None:
        text = fold(text).replace("\\", "/")
        parts = split_path(text)
        if "/" not in text:
            parts.insert(0, _ANY_FOLDERS)
        if text.endswith("/"):
            parts.append(_ANY_FOLDERS)
        if parts[-1:] == [_ANY_FOLDERS]:
            parts.append("*")
        self._parts = [(part, re.compile(fnmatch.translate(part))) for part in parts]

    def matches(self, path: str) -> bool:
        names = fold(path).split("/")
        positions = [0]  # The numbers of leading names that the parts so far can match, in increasing order.
        for part, expression in self._parts:
            if part == _ANY_FOLDERS:
                positions = list(range(positions[0], len(names) + 1))
                continue
            # A part also matches itself, for folders such as `[id]` in web projects.
            positions = [
                position + 1
                for position in positions
                if position < len(names) and (names[position] == part or expression.match(names[position]))
            ]
            if not positions:
                return False
        return positions[-1] == len(names)
