"""What RAGFlow's embedding says of words that the question does not use.

A word is related to the question if the hits that hold it lie close in meaning. That finds the sentence which answers
in other words, with no model here.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, repeat

from connector.excerpts.terms import READ_WHOLE

_SAMPLE = 16  # The best hits. Splitting all into words finds no more, and would be the dearest step of a search.
PRIOR = 2  # Added to a count that divides, so that one or two uses prove little.


class Vocabulary:
    def __init__(self, texts: Sequence[str], searchable: Sequence[str], closeness: Sequence[float]) -> None:
        words = [set(hit[:READ_WHOLE].split()) for hit in searchable[:_SAMPLE]]
        pulls = [max(close, 0) for close in closeness[:_SAMPLE]]
        self._holders = Counter(chain.from_iterable(words))
        self._sampled = dict(zip(texts, zip(words, pulls, strict=True), strict=False))
        self._pull: dict[str, float] = defaultdict(float)
        for own, pull in zip(words, pulls, strict=True):
            for word in own if pull else ():
                self._pull[word] += pull

    def relatedness(self, text: str, searchable_units: Sequence[str]) -> list[float]:
        """For each unit of the text, the mean over its words. The text does not vouch for its own."""
        units = [unit.split() for unit in searchable_units]
        all_words, own = self._sampled.get(text) or (set(chain.from_iterable(units)), 0)
        pull, holders = self._pull, self._holders
        of_word = {word: (pull[word] - own) / (holders[word] + PRIOR) for word in all_words if word in pull}
        return [sum(map(of_word.get, words, repeat(0))) / (len(words) + PRIOR) for words in units]
