"""Extract a question's search terms, and convert texts to a form in which a substring search finds the terms."""

import re
import string
from itertools import islice, pairwise

from connector.text import fold, keywords, normalized

_MAX_TERMS = 40
_STEM_LETTERS = 6
_SUFFIX = re.compile(r"(?<=\w{3})(ation|ing|ies|ied|ed|es|ly|e|y|(?<!s)s)$")
# These words are common in questions and rare in documents, so IDF would overrate them.
_QUESTION_WORDS = frozenset(
    """actually again already also am another anything aren both cannot didn doesn don each either else even ever
    everything explain happen happens he her here him his instead isn just let ll m many may might much must need one
    ones otherwise our please rather re really say shall she some something still such sure tell these thing things
    those unless us ve very want way were whether while whom whose won yet""".split()  # noqa: SIM905
)
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_CJK_TRIGRAM = re.compile(r"(?=([\u3040-\u30ff\u3400-\u9fff]{3}))")
_LOWER_OR_SPACE = bytes(
    ord(letter.lower() if letter in string.ascii_letters + string.digits else " ") for letter in map(chr, range(256))
)


class Terms:
    """The keywords of a question, with their stems and bigrams."""

    def __init__(self, question: str) -> None:
        words = list(dict.fromkeys(keywords(question)))
        self.words = ([word for word in words if word not in _QUESTION_WORDS] or words)[:_MAX_TERMS]
        self.stems = list(dict.fromkeys(map(stem, self.words)))
        self.bigrams = _bigrams(fold(question), self.words)
        self.is_ascii = all(word.isascii() for word in self.words)

    def are_all_in(self, searchable_text: str) -> bool:
        return bool(self.stems) and all(term in searchable_text for term in self.stems)


def searchable(text: str, ascii_only: bool = False) -> str:
    """Return the text's searchable form: its ASCII words in lower case, each between spaces.

    Unless `ascii_only` is set, a text with other characters is appended in full, so that terms in other scripts match.
    """
    text = normalized(text.replace("\ufdfa", " "))  # NFKC would expand this ligature to 18 characters.
    words = text.encode("ascii", "replace").translate(_LOWER_OR_SPACE).decode()
    if ascii_only or text.isascii():
        return f" {words} "
    return f" {words} " + text.casefold().replace(" ", "\t")


def stem(word: str, letters: int = _STEM_LETTERS) -> str:
    """Return a stem that matches the inflected forms of this folded word in a searchable text.

    A leading space makes the stem match only at the start of a word. With a trailing space, it matches the whole word.
    """
    if not word.isascii():
        return word[: min(max(len(word) - 1, 4), letters)]
    if len(word) < 3 or not word.isalpha():
        return f" {word} "
    return " " + _SUFFIX.sub("", word)[:letters]


def _bigrams(question: str, words: list[str]) -> dict[str, str]:
    """Map each pair of adjacent words to the stem of its second word.

    In Chinese and Japanese a term is two characters, so two adjacent terms are three characters.
    """
    adjacent = pairwise(_ASCII_WORD.findall(question))
    bigrams = {f" {first}{stem(second)}": stem(second) for first, second in adjacent if second in words}
    bigrams |= {trigram: trigram[1:] for trigram in _CJK_TRIGRAM.findall(question) if trigram[1:] in words}
    return dict(islice(bigrams.items(), _MAX_TERMS))
