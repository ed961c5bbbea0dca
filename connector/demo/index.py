"""Keyword search with SQLite's FTS5."""

import sqlite3
from collections.abc import Iterable

from connector.errors import SettingsError
from connector.text import keywords

_MOST_WORDS = 100


class Index:
    def __init__(self, texts: Iterable[str]) -> None:
        self._database = sqlite3.connect(":memory:")
        try:
            self._database.execute("CREATE VIRTUAL TABLE texts USING fts5(words, tokenize='porter unicode61')")
        except sqlite3.OperationalError:
            raise SettingsError("--demo needs a Python whose SQLite has FTS5. Use the container image.") from None
        rows = ((number, " ".join(keywords(text))) for number, text in enumerate(texts))
        self._database.executemany("INSERT INTO texts (rowid, words) VALUES (?, ?)", rows)

    def search(self, question: str) -> list[tuple[int, float]]:
        """The number of each text that shares a word with the question and its BM25 score, best first."""
        words = list(dict.fromkeys(keywords(question)))
        if not words:
            return []
        match = " OR ".join(map(_term, words[:_MOST_WORDS]))
        query = "SELECT rowid, -rank FROM texts WHERE texts MATCH ? ORDER BY rank, rowid"
        return self._database.execute(query, (match,)).fetchall()

    def close(self) -> None:
        self._database.close()


def _term(word: str) -> str:
    """Quoted, so that no word acts as an operator."""
    if len(word) == 1 and not word.isascii():  # A lone Chinese character is the start of an indexed pair.
        return f'"{word}"*'
    return f'"{word}"'
