"""Keyword search with SQLite's FTS5."""

import sqlite3
from collections.abc import Iterable

from connector.errors import SettingsError
from connector.text import keywords

_MAX_QUERY_WORDS = 100  # A search blocks the event loop, and thousands of words would take most of a second.


class Index:
    """An in-memory full-text index. Each text is identified by its position in `texts`."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._database = sqlite3.connect(":memory:")
        try:
            self._database.execute("CREATE VIRTUAL TABLE texts USING fts5(words, tokenize='porter unicode61')")
        except sqlite3.OperationalError:
            raise SettingsError("--demo needs a Python whose SQLite has FTS5. Use the container image.") from None
        rows = ((position, " ".join(keywords(text))) for position, text in enumerate(texts))
        self._database.executemany("INSERT INTO texts (rowid, words) VALUES (?, ?)", rows)

    def search(self, question: str) -> list[tuple[int, float]]:
        """Return the position and BM25 score of each text that shares a word with the question, best first."""
        words = list(dict.fromkeys(keywords(question)))
        if not words:
            return []
        match = " OR ".join(map(_query_term, words[:_MAX_QUERY_WORDS]))
        query = "SELECT rowid, -rank FROM texts WHERE texts MATCH ? ORDER BY rank, rowid"
        return self._database.execute(query, (match,)).fetchall()

    def close(self) -> None:
        self._database.close()


def _query_term(word: str) -> str:
    """Quote a word for an FTS5 query, so that it cannot act as an operator."""
    if len(word) == 1 and not word.isascii():  # Chinese is indexed as pairs of characters, so match it as a prefix.
        return f'"{word}"*'
    return f'"{word}"'
