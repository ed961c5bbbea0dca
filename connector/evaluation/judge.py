"""Decide whether hits contain an answer. The eval command and the recall benchmark both use these rules."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from connector.excerpts.excerpt import GAP
from connector.text import fold

# Table tags, and the trademark signs that `fold` would turn into letters.
_MARKUP = re.compile(r"</?(?:table|caption|thead|tbody|tr|th|td)\b[^<>]*>|[™℠]")
_NUMBER_OR_WORD = re.compile(r"(\d+(?:[.,]\d+)*)|([^\W\d_]+)")
_THOUSANDS_SEPARATOR = re.compile(r",(?=\d{3}\b)")


class Evidence(NamedTuple):
    """The part of a hit that is judged."""

    text: str
    document_ids: Sequence[str]  # The hit's own document, and any others that have the same text.


class Expectation(NamedTuple):
    """What the hits for a question must contain. An empty field is not checked."""

    answer: str
    document_ids: frozenset[str]  # Any one of these documents is enough.

    def hits_needed(self, hits: Sequence[Evidence]) -> int | None:
        """Return how many of the first hits it takes to meet the expectation, or None if the hits do not meet it."""
        needs_answer, needs_document = bool(self.answer), bool(self.document_ids)
        for number, hit in enumerate(hits, 1):
            needs_answer = needs_answer and not shows([hit.text], [self.answer])
            needs_document = needs_document and self.document_ids.isdisjoint(hit.document_ids)
            if not needs_answer and not needs_document:
                return number
        return None

    def is_met_by(self, hits: Sequence[Evidence]) -> bool:
        return self.hits_needed(hits) is not None


def shows(texts: Iterable[str], answers: Iterable[str]) -> bool:
    """Return whether each answer occurs in one of the texts, with no omitted text inside the answer."""
    segments = [comparable(segment) for text in texts for segment in text.split(GAP)]
    return all(any(answer in segment for segment in segments) for answer in map(comparable, answers))


def comparable(text: str) -> str:
    """Keep only the text's letters, in lower case, and its numbers.

    Each number is put in brackets, so that "5 bar" is not found in "15 bar" or "1.5 bar".
    """
    plain = fold(html.unescape(_MARKUP.sub(" ", text)))
    tokens = _NUMBER_OR_WORD.findall(plain)
    return "".join(word or f"[{_THOUSANDS_SEPARATOR.sub('', number)}]" for number, word in tokens)
