"""Decide whether hits contain an answer. The eval command and the recall benchmark both use these rules."""

import html
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from connector.excerpts.excerpt import GAP
from connector.text import UNSPACED_SCRIPTS, fold

_WORD_BREAK = re.compile(
    r"""
      </? (?:table|caption|thead|tbody|tr|th|td|br) \b [^<>]* >
    | [™℠]                  # `fold` would turn these signs into letters.
    | (?<=[a-z]) (?=[A-Z])  # RAGFlow can join a heading to the next paragraph without a space.
    """,
    re.VERBOSE,
)
_WORD = re.compile(
    rf"""
      \d+ (?: \. \d+ )*
    | [{UNSPACED_SCRIPTS}]  # In a script without spaces, each character counts as a word.
    | (?: [^\W\d_{UNSPACED_SCRIPTS}]+ | [\u0900-\u0963\u0980-\u0dff] )+  # \w lacks the vowel signs of Indic scripts.
    """,
    re.VERBOSE,
)
_THOUSANDS_SEPARATOR = re.compile(r"(?<=[0-9]) [.,] (?=[0-9]{3} (?![0-9]))", re.VERBOSE)
_DECIMAL_POINTS = str.maketrans(",:", "..")


class Evidence(NamedTuple):
    """The part of a hit that is judged."""

    text: str
    document_ids: Sequence[str]  # The hit's own document, and any others that have the same text.


class Expectation(NamedTuple):
    """What the hits for a question must contain. An empty field is not checked."""

    answer: str
    document_ids: frozenset[str]  # Any one of these documents is enough.

    def is_met_by(self, hits: Sequence[Evidence]) -> bool:
        """Return whether the hits have the answer and the document. The two may be in different hits."""
        has_answer = not self.answer or shows([hit.text for hit in hits], [self.answer])
        has_document = not self.document_ids or any(self.document_ids.intersection(hit.document_ids) for hit in hits)
        return has_answer and has_document


def shows(texts: Iterable[str], answers: Iterable[str]) -> bool:
    """Return whether each answer occurs in one of the texts, with no omitted text inside the answer."""
    segments = [_words(segment) for text in texts for segment in text.split(GAP)]
    return all(any(_contains(words, answer) for words in segments) for answer in map(comparable, answers))


def comparable(text: str) -> str:
    """Keep only the text's letters, in lower case, and its numbers."""
    return "".join(_words(text))


def _words(text: str) -> list[str]:
    plain = fold(_WORD_BREAK.sub(" ", html.unescape(text)))
    return _WORD.findall(_THOUSANDS_SEPARATOR.sub("", plain).translate(_DECIMAL_POINTS))


def _contains(words: Sequence[str], answer: str) -> bool:
    """Return whether the answer equals a run of whole words, so that "safe" is not in "unsafe", nor "5" in "1.5"."""
    text = "".join(words)
    if answer not in text:
        return False
    boundaries = set(accumulate(map(len, words), initial=0))
    return any(text.startswith(answer, start) and start + len(answer) in boundaries for start in boundaries)
