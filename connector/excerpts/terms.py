"""The words of a question, and finding them in a text with nothing slower than `in`."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, islice, pairwise

from connector.excerpts.units import GAP, clauses
from connector.text import fold, keywords, normalized

_MOST_TERMS = 40
_STEM_LETTERS = 6
_SUFFIX = re.compile(r"(?<=\w{3})(ation|ing|ies|ied|ed|es|ly|e|y|(?<!s)s)$")
# They frame a question and are rare in answers, which would make them count the most.
_FILLERS = frozenset(
    """actually again already also am another anything aren both cannot didn doesn don each either else even ever
    everything explain happen happens he her here him his instead isn just let ll m many may might much must need one
    ones otherwise our please rather re really say shall she some something still such sure tell these thing things
    those unless us ve very want way were whether while whom whose won yet""".split()  # noqa: SIM905
)
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_TRIPLE = re.compile(r"(?=([\u3040-\u30ff\u3400-\u9fff]{3}))")
_LOWER_OR_SPACE = bytes(
    ord(letter.lower() if letter in string.ascii_letters + string.digits else " ") for letter in map(chr, range(256))
)

_BLOCK = 4000
_BLOCK_END = re.compile(r"(?<=</tr>)|(?=\n(?!\s*</?t[dhr]\b))")  # Between rows or lines.
READ_WHOLE = 30_000  # Characters. Of a longer text, only the blocks that match best are read closely.


class Terms:
    def __init__(self, question: str) -> None:
        words = list(dict.fromkeys(keywords(question)))
        self.words = words = ([word for word in words if word not in _FILLERS] or words)[:_MOST_TERMS]
        self.stems = list(dict.fromkeys(map(stem, words)))
        self.pairs = _pairs(fold(question), {word: self.stems.index(stem(word)) for word in words})
        self._ascii = all(word.isascii() for word in words)

    def searchable(self, text: str) -> str:
        """The form in which stems are found: ASCII words after a space, and then all the text for other scripts."""
        text = normalized(text.replace("\ufdfa", " "))  # That ligature would grow to 18 characters.
        words = text.encode("ascii", "replace").translate(_LOWER_OR_SPACE).decode()
        if self._ascii or text.isascii():
            return f" {words} "
        return f" {words} " + text.casefold().replace(" ", "\t")

    def each_searchable(self, texts: Sequence[str]) -> list[str]:
        """The same for many short texts. ASCII keeps its length, so it is converted in one go."""
        whole = "".join(texts)
        if not whole.isascii():
            return list(map(self.searchable, texts))
        words = self.searchable(whole)
        return [f" {words[start:end]} " for start, end in pairwise(accumulate(map(len, texts), initial=1))]


def stem(word: str, letters: int = _STEM_LETTERS) -> str:
    """What a searchable text holds if it has this folded word in any of its forms."""
    if not word.isascii():
        return word[: min(max(len(word) - 1, 4), letters)]
    if len(word) < 3 or not word.isalpha():
        return f" {word} "
    return " " + _SUFFIX.sub("", word)[:letters]


def _pairs(question: str, places: Mapping[str, int]) -> dict[str, int]:
    """Words that follow each other in the question. In Chinese and Japanese, three characters in a row.

    Each has the place of its last stem: a text without that needs no search for the pair.
    """
    neighbors = pairwise(_ASCII_WORD.findall(question))
    pairs = {f" {first}{stem(second)}": places[second] for first, second in neighbors if second in places}
    pairs |= {triple: places[triple[1:]] for triple in _TRIPLE.findall(question) if triple[1:] in places}
    return dict(islice(pairs.items(), _MOST_TERMS))


def narrowed(text: str, questions: Sequence[Terms], length: int = READ_WHOLE) -> str:
    """About `length` characters of a huge text: its start, and the blocks that hold the rarest terms."""
    if len(text) <= length:
        return text
    blocks = _blocks(text)
    found: list[set[str]] = [set() for _ in blocks]
    for terms in questions:
        for stems, words in zip(found, map(terms.searchable, blocks), strict=True):
            stems.update(term for term in terms.stems if term in words)
    uses = Counter(term for stems in found for term in stems)
    places = sorted(range(len(blocks)), key=lambda place: -sum(1 / uses[term] for term in sorted(found[place])))
    kept = {0, *places[: length // _BLOCK]}
    tables = [place for place, block in enumerate(blocks) if "<table" in block or "---|" in block or "--- |" in block]
    kept |= {max((table for table in tables if table <= place), default=0) for place in kept}  # For the column names.
    return "".join(block if place in kept else GAP for place, block in enumerate(blocks) if {place, place - 1} & kept)


def _blocks(text: str) -> list[str]:
    blocks, start = [], 0
    while len(text) - start > 2 * _BLOCK:
        found = _BLOCK_END.search(text, start + _BLOCK, start + 2 * _BLOCK)
        end = found.start() if found else start + len(next(clauses(text[start : start + 2 * _BLOCK], _BLOCK)))
        blocks.append(text[start:end])
        start = end
    return [*blocks, text[start:]]
