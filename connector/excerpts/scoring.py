"""Estimate the probability that each passage answers a question, as a softmax over weighted sums of its features.

docs/architecture.md describes the features and how their weights are fitted.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from operator import mul
from os.path import splitext
from typing import NamedTuple

from connector.excerpts import passages
from connector.excerpts.passages import Passage
from connector.excerpts.terms import Terms, searchable
from connector.excerpts.weights import WEIGHTS

_K1, _B = 1.2, 0.75  # BM25's usual parameters.
_SMOOTHING = 2  # Added to denominators, to limit the effect of a single common term or a single passage.
_MIN_DEVIATION = 0.005  # Keeps z-scores small where the scores are nearly equal.
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=[A-Za-z])")  # As in AcmeContract2024.


class Candidate(NamedTuple):
    """A hit to be scored, with the scores that RAGFlow gave it."""

    text: str
    document_name: str = ""
    model: str = ""  # Vector scores are comparable only within one embedding model.
    similarity: float = 0
    vector_similarity: float = 0


class _TermStats(NamedTuple):
    """The occurrences of one search term in the passages and document names."""

    frequencies: dict[int, float]  # BM25's saturated term frequency, by the index of the passage.
    idf: float
    named_documents: set[str]  # The document names that contain the term.


class Scorer:
    """Scores the passages of a search's hits for a question and its alternative wordings."""

    def __init__(self, question: str, hits: Sequence[Candidate], wordings: Iterable[str] = ()) -> None:
        self.terms = Terms(question)
        self._wordings = [self.terms, *(terms for terms in map(Terms, wordings) if terms.stems)]
        self._hits = hits
        self._searchable_names = {name: _searchable_name(name) for name in {hit.document_name for hit in hits}}
        self._spans = [passages.split(hit.text) for hit in hits]
        ascii_only = all(terms.is_ascii for terms in self._wordings)
        by_hit = [
            [searchable(hit.text[start:end], ascii_only) for start, end in spans]
            for hit, spans in zip(hits, self._spans, strict=True)
        ]
        self.searchable_hits = list(map("".join, by_hit))

        # These lists have one entry for each passage.
        self._texts = [text for texts in by_hit for text in texts]
        self._hit_indexes = [index for index, spans in enumerate(self._spans) for _ in spans]
        self._documents = [hits[index].document_name for index in self._hit_indexes]
        self._lengths = [end - start + 1 for spans in self._spans for start, end in spans]
        self._vector_z_scores = self._per_passage(_z_scores([(hit.model, hit.vector_similarity) for hit in hits]))
        mean_length = sum(self._lengths) / max(len(self._lengths), 1)
        self._length_norms = [_K1 * (1 - _B + _B * length / mean_length) for length in self._lengths]

    def passages(self) -> list[list[Passage]]:
        """Return the scored passages of each hit. The probabilities add up to 1 over all hits."""
        features = self.features()
        weights = [WEIGHTS[name] for name in features]
        odds = [math.exp(sum(map(mul, row, weights))) for row in zip(*features.values(), strict=True)]
        total = sum(odds)
        probabilities = (value / total for value in odds)
        return [[Passage(start, end, next(probabilities)) for start, end in spans] for spans in self._spans]

    def features(self) -> dict[str, list[float]]:
        """Return each feature's value for every passage. Features that depend on words are averaged over wordings."""
        all_stems = {stem for terms in self._wordings for stem in terms.stems}
        stems = {stem: self._stem_stats(stem) for stem in all_stems}
        words = [[stems[stem] for stem in terms.stems] for terms in self._wordings]
        bigrams = [
            [self._bigram_stats(bigram, stems[last]) for bigram, last in terms.bigrams.items()]
            for terms in self._wordings
        ]
        return {
            "bm25": _mean([self._bm25(terms) for terms in words]),
            "topic_bm25": _mean([self._bm25(list(map(self._weighted_by_topic, terms))) for terms in words]),
            "bigrams": _mean([self._bm25(terms) for terms in bigrams]),
            "document_name": _mean([self._document_name_scores(terms) for terms in words]),
            "similarity": self._per_passage(_z_scores([("", hit.similarity) for hit in self._hits])),
            "vector_similarity": self._vector_z_scores,
            "log_length": list(map(math.log, self._lengths)),
        }

    def _stem_stats(self, stem: str) -> _TermStats:
        counts = list(map(str.count, self._texts, repeat(stem)))
        found = compress(range(len(counts)), counts)
        frequencies = {index: counts[index] / (counts[index] + self._length_norms[index]) for index in found}
        named = {name for name, words in self._searchable_names.items() if stem in words}
        return _TermStats(frequencies, _idf(len(frequencies), len(self._texts)), named)

    def _bigram_stats(self, bigram: str, last_word: _TermStats) -> _TermStats:
        frequencies = {index: 1.0 for index in last_word.frequencies if bigram in self._texts[index]}
        return _TermStats(frequencies, _idf(len(frequencies), len(self._texts)), last_word.named_documents)

    def _weighted_by_topic(self, term: _TermStats) -> _TermStats:
        """Scale the term's IDF by the mean vector score of the passages that contain it, to favor on-topic terms."""
        mean = sum(map(self._vector_z_scores.__getitem__, term.frequencies)) / (len(term.frequencies) + _SMOOTHING)
        return term._replace(idf=term.idf * max(mean, 0))

    def _bm25(self, terms: Sequence[_TermStats]) -> list[float]:
        """Return each passage's BM25 score, as a fraction of the highest possible score.

        Terms that occur in the name of the passage's document are ignored. They identify the document, and only the
        rest of the question distinguishes between its passages.
        """
        scores = [0.0] * len(self._texts)
        highest = dict.fromkeys(self._searchable_names, sum(term.idf for term in terms) + _SMOOTHING)
        for frequencies, idf, named_documents in (term for term in terms if term.idf):
            for name in named_documents:
                highest[name] -= idf
            for index, frequency in frequencies.items():
                if self._documents[index] not in named_documents:
                    scores[index] += idf * frequency
        return [score / highest[name] for score, name in zip(scores, self._documents, strict=True)]

    def _document_name_scores(self, terms: Sequence[_TermStats]) -> list[float]:
        """Return, for each passage, the fraction of the terms that are in its document's name.

        Only terms that occur in some document's name count, and each is weighted by its IDF among the documents.
        """
        scores, total = dict.fromkeys(self._searchable_names, 0.0), float(_SMOOTHING)
        for term in (term for term in terms if term.named_documents):
            containing = term.named_documents.union(map(self._documents.__getitem__, term.frequencies))
            idf = _idf(len(containing), len(self._searchable_names))
            total += idf
            for name in term.named_documents:
                scores[name] += idf
        return [scores[name] / total for name in self._documents]

    def _per_passage(self, hit_values: Sequence[float]) -> list[float]:
        """Repeat each hit's value for each of its passages."""
        return [hit_values[index] for index in self._hit_indexes]


def _searchable_name(document_name: str) -> str:
    name, _ = splitext(document_name)
    return searchable(f"{name} {_WORD_BOUNDARY.sub(' ', name)}")


def _idf(containing: int, total: int) -> float:
    """Return BM25's inverse document frequency. A term that occurs nowhere has no weight."""
    return math.log((total + 1) / (containing + 0.5)) if containing else 0


def _mean(columns: Sequence[list[float]]) -> list[float]:
    """Return the element-wise mean of the lists."""
    return columns[0] if len(columns) == 1 else [sum(row) / len(columns) for row in zip(*columns, strict=True)]


def _z_scores(grouped: Sequence[tuple[str, float]]) -> list[float]:
    """Return the z-score of each value within its group, given (group, value) pairs."""
    groups = defaultdict[str, list[float]](list)
    for group, value in grouped:
        groups[group].append(value)
    means = {group: sum(values) / len(values) for group, values in groups.items()}
    deviations = {
        group: math.dist(values, [means[group]] * len(values)) / math.sqrt(len(values))
        for group, values in groups.items()
    }
    return [(value - means[group]) / (deviations[group] + _MIN_DEVIATION) for group, value in grouped]
