"""Paths in the form that is the same on every system."""

import unicodedata
from pathlib import Path


def relative(source: Path, base: Path) -> str:
    return portable(source.relative_to(base).as_posix())


def portable(name: str) -> str:
    """The same under an ASCII locale, and on macOS, which can hand out decomposed names."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace"))
