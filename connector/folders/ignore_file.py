"""Parses and matches one file of .gitignore patterns."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from connector.folders.paths import portable, relative
from connector.text import decode

# pathspec applies a folder's pattern to everything in the folder, so `!keep/` would include an ignored keep/a.log.
# Appending this character to each pattern and path makes a pattern match only at the end of a path, as in git.
_END = "\0"
_UNUSED_CHARACTER = "\x01"  # Pads a bracket expression. File names do not contain this character in practice.
_BRACKETS = re.compile(r"\\. | \[ (?P<negation>[!^]?+) (?P<body> \]?+ (?: \[:\w+:\] | \\. | [^\]] )*+ ) \]", re.VERBOSE)
_BRACKET_ITEM = re.compile(r"\[:(?P<name>\w+):\] | \\?(?P<first>.) (?: - \\?(?P<last>.) )?", re.VERBOSE)
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": " \t",
    "cntrl": "\x01-\x1f\x7f",
    "digit": "0-9",
    "graph": "0-~!-.",
    "lower": "a-z",
    "print": " -.0-~",
    "punct": "!-.:-@[-`{-~",
    "space": " \t\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


class UnreadableRules(Exception):
    """An ignore file exists, but cannot be read."""


class IgnoreFile:
    """The patterns in the file `source`, relative to the folder `base`. A missing file has no patterns."""

    def __init__(self, source: Path, base: Path) -> None:
        self._base = base
        self._for_files = GitIgnoreSpec.from_lines([])
        self._for_folders = GitIgnoreSpec.from_lines([])
        for line in _lines(source):
            pattern = re.sub(r"(?<!\\) +$", "", line)  # Git drops trailing spaces unless they are escaped.
            pattern = _BRACKETS.sub(_rewrite_brackets, pattern)
            is_for_files = not pattern.endswith("/")
            # In git, `folder/**` matches everything inside the folder, but not the folder itself.
            pattern = re.sub(r"/\*\*$", "/**/*", pattern.removesuffix("/"))
            with suppress(ValueError, re.error):  # Git skips a malformed line too.
                spec = GitIgnoreSpec.from_lines([pattern + _END])
                self._for_folders += spec
                if is_for_files:
                    self._for_files += spec

    def __bool__(self) -> bool:
        return len(self._for_folders) > 0

    def match(self, path: Path, is_folder: bool) -> bool | None:
        """Return None if no pattern matches, False if the last matching pattern starts with `!`, and otherwise True."""
        patterns = self._for_folders if is_folder else self._for_files
        return patterns.check_file(relative(path, self._base) + _END).include

    def includes_by_name(self, folder: Path) -> bool:
        """Return whether the last matching pattern starts with `!` and is more specific than `!*/`."""
        found = self._for_folders.check_file(relative(folder, self._base) + _END)
        if found.include is not False or found.index is None:
            return False
        last_part = str(self._for_folders.patterns[found.index].pattern).rpartition("/")[2]
        return bool(last_part.strip(f"!*{_END}"))


def _lines(source: Path) -> list[str]:
    try:
        data = source.read_bytes() if source.is_file() else b""
        text = decode(data, str(source)) if data else ""
    except OSError as error:
        raise _unreadable(source, f"{error.strerror}; check its permissions") from None
    except ValueError as error:
        raise _unreadable(source, str(error)) from None
    # PowerShell's `>>` appends UTF-16. The whole file could then pass for UTF-16, and its first rules would be lost.
    if "\0" in text or (b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))):
        raise _unreadable(source, "it mixes encodings; save it as UTF-8")
    return portable(text).splitlines()


def _unreadable(source: Path, reason: str) -> UnreadableRules:
    return UnreadableRules(f"the files to exclude are unknown, because {source.name} cannot be read: {reason}")


def _rewrite_brackets(brackets: re.Match[str]) -> str:
    """Rewrite a bracket expression for pathspec, which lacks git's POSIX classes, escapes and reversed ranges."""
    if brackets["body"] is None:  # An escaped character outside brackets.
        return brackets[0]
    items = []
    for item in _BRACKET_ITEM.finditer(brackets["body"]):
        if item["name"]:
            items.append(_POSIX_CLASSES.get(item["name"], ""))
        elif item["last"] and item["last"] > item["first"]:
            items.append(f"{item['first']}-{item['last']}")
        else:  # For git, the reversed range a-Z matches only `a`.
            items.append(item["first"])
    # To be literal characters, `]` must come first, `-` must come last, and `!`, `^` and `[` must not come first.
    items = sorted([_UNUSED_CHARACTER, *items], key=lambda item: (item != "]", item == "-"))
    return f"[{brackets['negation']}{''.join(items)}]"
