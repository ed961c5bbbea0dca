"""What is known of a hit, and of each unit in it, that tells whether it answers a question."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, compress, pairwise
from operator import mul
from typing import Generic, NamedTuple, TypeVar

from connector.excerpts import exact
from connector.excerpts.terms import Terms, stem
from connector.excerpts.units import Unit
from connector.excerpts.vocabulary import PRIOR, Vocabulary
from connector.text import fold, size

_SENTENCE = 120  # Characters. A term's rarity is reckoned as though the hits were made of such sentences.
_SHORT = 45  # Bytes
_LEAST_SPREAD = 0.005  # Scores that differ by less are alike.
_BM25_SATURATION, _BM25_LENGTH = 1.2, 0.75  # The usual k1 and b.
# How much of a term's weight reaches the next unit, and the one before. An explanation mostly follows its subject.
_REACH_ON, _REACH_BACK = 0.75, 0.5
_CODE = re.compile(r"([a-z]+)-?(\d+)")

T = TypeVar("T")


class Candidate(NamedTuple):
    """A hit as RAGFlow scored it."""

    text: str
    name: str = ""  # Of its document.
    model: str = ""  # Vector scores compare only within one.
    similarity: float = 0
    term_similarity: float = 0
    vector_similarity: float = 0


class HitFeatures(NamedTuple):
    rank: float  # The logarithm of its rank by similarity.
    similarity: float  # In standard deviations.
    closeness: float  # Its vector score, in standard deviations within its model.
    model: float  # The best term score within its model, against the best of all.
    bm25: float
    topic_bm25: float  # With the weights of `Question.topic`.
    pairs: float
    literals: float  # The share of the question's literals that it holds.


class UnitFeatures(NamedTuple, Generic[T]):
    """Each field is a weight, or a list with a value for each unit of a text."""

    near: T  # The weight of the terms in it and, fading, of those around it.
    row_near: T  # The same again, if it is a table row,
    code_near: T  # or code.
    paragraph: T  # The weight of the terms in its paragraph.
    heading: T  # Of the terms in its heading or its column names.
    focus: T  # Of its own terms, each shared among the units of the hit that hold it.
    related: T  # How far its words, the question's or not, are those of the hits that lie close in meaning.
    opens_paragraph: T
    is_short: T
    is_code: T


class Question:
    """A question, with what its hits tell about its words. The hits come best first."""

    def __init__(self, text: str, hits: Sequence[Candidate]) -> None:
        self.terms = Terms(text)
        texts = [self.terms.searchable(hit.text) for hit in hits]
        counts = [[words.count(term) for term in self.terms.stems] for words in texts]
        closeness = _closeness(hits)

        columns = list(zip(*counts, strict=True))
        sentences = sum(map(len, texts)) / _SENTENCE
        rarities = [math.log1p(sentences / (sum(uses) + 1)) if any(uses) else 0 for uses in columns]
        self.weights = _shares(rarities)
        # The embedding's view of the words: a term is of the topic if the hits that hold it lie close to the question.
        leanings = [_leaning(uses, closeness) for uses in columns]
        self.topic = _shares([rarity * leaning for rarity, leaning in zip(rarities, leanings, strict=True)])

        # Where a hit holds every term that any does, the question's own words are enough to go on.
        unused = rarities.count(0)
        has_all_terms = len(rarities) - unused > 1 and any(uses.count(0) == unused for uses in counts)
        self._vocabulary = None if has_all_terms else Vocabulary([hit.text for hit in hits], texts, closeness)

        self.literals = exact.literals(text)
        self.literals_held = [self._held(hit.text, words) for hit, words in zip(hits, texts, strict=True)]
        self.absent = self._absent(text, hits, texts)
        self.hit_features = self._hit_features(hits, texts, counts, closeness)

    def _held(self, text: str, words: str) -> list[str]:
        return exact.held([literal for literal in self.literals if literal.clue in words], text)

    def _absent(self, question: str, hits: Sequence[Candidate], texts: Sequence[str]) -> list[str]:
        """The question's distinctive terms that no hit holds, not even in its file name."""
        files = "\n".join(sorted({hit.name for hit in hits}))
        file_words = self.terms.searchable(files)
        held = {*chain.from_iterable(self.literals_held), *self._held(files, file_words)}
        spelt = [literal.text for literal in self.literals]
        sought = {name: stem(fold(name), len(name)) for name in exact.names(question)}
        # Each keyword counts, unless it only frames a literal, as in "E-217 meaning".
        if exact.is_keywords(question) and any(self.weights) and not spelt:
            named = set(map(fold, sought))
            sought |= {word: stem(word) for word in self.terms.words if len(word) > 2 and word not in named}
        missing = [name for name, term in sought.items() if not any(term in words for words in (*texts, file_words))]
        plain = [name for name in missing if not any(fold(name) in fold(text) for text in spelt)]
        unseen = [text for text in spelt if text not in held]
        return [text for text in unseen if not self._has_parts(text, texts) and not _has_variant(text, texts)] + plain

    def _has_parts(self, literal: str, texts: Sequence[str]) -> bool:
        """Documents often describe the parts of a dotted name, such as Queue.put, and never spell it out."""
        parts = [self.terms.searchable(part) for part in literal.split(".")]
        is_name = literal.replace(".", "").isidentifier()
        return is_name and len(parts) > 1 and all(any(part in words for words in texts) for part in parts)

    def _hit_features(
        self, hits: Sequence[Candidate], texts: Sequence[str], counts: Sequence[list[int]], closeness: Sequence[float]
    ) -> list[HitFeatures]:
        similarities = _standard([hit.similarity for hit in hits])
        best_terms: dict[str, float] = defaultdict(float)
        for hit in hits:
            best_terms[hit.model] = max(best_terms[hit.model], hit.term_similarity)
        best_of_all = max(best_terms.values(), default=0) or 1
        pairs = _pair_weights(self.terms, texts, counts)
        literal_count = max(len(self.literals), 1)
        usual_length = sum(map(len, texts)) / max(len(texts), 1)

        features = []
        for place, hit in enumerate(hits):
            damping = _BM25_SATURATION * (1 - _BM25_LENGTH + _BM25_LENGTH * len(texts[place]) / usual_length)
            uses = [count / (count + damping) for count in counts[place]]
            features.append(
                HitFeatures(
                    rank=math.log(place + 1),
                    similarity=similarities[place],
                    closeness=closeness[place],
                    model=best_terms[hit.model] / best_of_all,
                    bm25=dot(uses, self.weights),
                    topic_bm25=dot(uses, self.topic),
                    pairs=pairs[place],
                    literals=len(self.literals_held[place]) / literal_count,
                )
            )
        return features

    def unit_features(self, text: str, units: Sequence[Unit]) -> UnitFeatures[Sequence[float]]:
        """For the units of one text, which need not be a hit's."""
        texts = self.terms.each_searchable([unit.text for unit in units])
        paragraphs = _paragraphs(units)
        near, in_paragraph, in_heading, focus = ([0.0] * len(units) for _ in range(4))
        headings = {above for unit in units for above in unit.under}
        for term, weight in zip(self.terms.stems, self.weights, strict=False):
            uses = [place for place, words in enumerate(texts) if term in words] if weight else []
            if not uses:
                continue
            share = weight / len(uses)
            for place in uses:
                focus[place] += share
            _spread(weight, uses, near)
            for paragraph in {paragraphs[place] for place in uses}:
                in_paragraph[paragraph] += weight
            if above := headings.intersection(uses):
                for place, unit in enumerate(units):
                    if not above.isdisjoint(unit.under):
                        in_heading[place] += weight

        kinds = [unit.kind for unit in units]
        return UnitFeatures(
            near=near,
            row_near=[value if kind == "row" else 0 for value, kind in zip(near, kinds, strict=True)],
            code_near=[value if kind == "code" else 0 for value, kind in zip(near, kinds, strict=True)],
            paragraph=[in_paragraph[start] for start in paragraphs],
            heading=in_heading,
            focus=focus,
            related=self._vocabulary.relatedness(text, texts) if self._vocabulary else [0] * len(units),
            opens_paragraph=[start == place and kinds[place] == "sentence" for place, start in enumerate(paragraphs)],
            is_short=[len(unit.text) < _SHORT and size(unit.text) < _SHORT for unit in units],
            is_code=[kind == "code" for kind in kinds],
        )


def _has_variant(literal: str, texts: Sequence[str]) -> bool:
    """People write COVID19 for COVID-19, and KP-200 for KP200."""
    code = _CODE.fullmatch(literal.lower())
    variants = [f" {code[1]}{code[2]} ", f" {code[1]} {code[2]} "] if code else []
    return any(variant in words for variant in variants for words in texts)


def dot(values: Sequence[float], weights: Sequence[float]) -> float:
    total: float = sum(map(mul, values, weights))
    return total


def _shares(values: Sequence[float]) -> list[float]:
    total = sum(values) or 1
    return [value / total for value in values]


def _standard(values: Sequence[float]) -> list[float]:
    mean = sum(values) / max(len(values), 1)
    spread = math.dist(values, [mean] * len(values)) / math.sqrt(max(len(values), 1))
    return [(value - mean) / (spread + _LEAST_SPREAD) for value in values]


def _closeness(hits: Sequence[Candidate]) -> list[float]:
    scores = defaultdict[str, list[float]](list)
    for hit in hits:
        scores[hit.model].append(hit.vector_similarity)
    standard = {model: iter(_standard(values)) for model, values in scores.items()}
    return [next(standard[hit.model]) for hit in hits]


def _leaning(uses: Sequence[int], closeness: Sequence[float]) -> float:
    holders = list(compress(closeness, uses))
    return max(sum(holders), 0) / (len(holders) + PRIOR)


def _pair_weights(terms: Terms, texts: Sequence[str], counts: Sequence[list[int]]) -> list[float]:
    """For each text, the share that it holds of the pairs, weighted by their rarity."""
    weights, total = [0.0] * len(texts), float(PRIOR)
    for pair, term in terms.pairs.items():
        if holders := [place for place, words in enumerate(texts) if counts[place][term] and pair in words]:
            rarity = math.log1p(len(texts) / (len(holders) + 1))
            total += rarity
            for place in holders:
                weights[place] += rarity
    return [weight / total for weight in weights]


def _paragraphs(units: Sequence[Unit]) -> list[int]:
    """For each unit, the place at which its paragraph starts."""
    starts, start = [], 0
    for place, unit in enumerate(units):
        starts.append(start)
        if unit.kind == "row" or unit.text.endswith("\n"):
            start = place + 1
    return starts


def _spread(weight: float, uses: Sequence[int], totals: list[float]) -> None:
    """Add a term's weight at each use, and a fading share of it around them."""
    back, reached = weight * _REACH_BACK, 0.0  # The latter is what the unit before a use has from the last use.
    for use, end in pairwise([*uses, len(totals)]):
        if use and reached < back:
            totals[use - 1] += back - reached
        reached = weight
        totals[use] += reached
        for place in range(use + 1, end):
            reached *= _REACH_ON
            totals[place] += reached
