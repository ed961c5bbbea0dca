"""Normalizes paths, so that a file has the same path on every system."""

import unicodedata
from pathlib import Path


def relative(source: Path, base: Path) -> str:
    """Return the normalized path of `source` relative to `base`, with forward slashes."""
    return portable(source.relative_to(base).as_posix())


def portable(name: str) -> str:
    """Decode a file name as UTF-8 whatever the locale, and convert it to NFC, since macOS can decompose names."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace"))
