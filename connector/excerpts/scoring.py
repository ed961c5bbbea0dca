"""The probability that each passage answers a question: a softmax over weighted sums of its features."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from operator import itemgetter, mul
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar

from connector.excerpts import passages
from connector.excerpts.passages import Passage
from connector.excerpts.terms import Terms, searchable
from connector.excerpts.weights import WEIGHTS

_K1, _B = 1.2, 0.75  # BM25's usual parameters.
_SMOOTHING = 2  # Added to denominators, so that one common term or one passage proves little.
_MIN_DEVIATION = 0.005  # Keeps z-scores small where the scores are nearly equal.
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=[A-Za-z])")  # As in AcmeContract2024.

T = TypeVar("T")


class Candidate(NamedTuple):
    """A hit as RAGFlow scored it."""

    text: str
    document_name: str = ""
    model: str = ""  # Vector scores are comparable only within one embedding model.
    similarity: float = 0
    vector_similarity: float = 0


class Features(NamedTuple, Generic[T]):
    """Each field is a weight, or a list with one value for each passage.

    The first three ignore the terms in the name of the passage's document. Those terms choose the document, and the
    rest of the question chooses the passage.
    """

    bm25: T
    topic_bm25: T  # The same, with more weight on terms that occur in hits with high vector scores.
    bigrams: T  # The same for adjacent words of the question.
    document_name: T  # The share of the terms in the document's name, by their IDF over documents.
    document_bm25: T  # The highest bm25 in the document.
    document_vector: T  # The highest vector score in the document, as a z-score.
    similarity: T  # RAGFlow's score for the hit, as a z-score.
    log_length: T


class _Term(NamedTuple):
    frequencies: dict[int, float]  # BM25's saturated term frequency, by the index of the passage.
    idf: float
    named_documents: set[str]  # The document names that contain the term.


class Scorer:
    """The passages of a search's hits, scored for a question and its other wordings."""

    def __init__(self, question: str, hits: Sequence[Candidate], wordings: Iterable[str] = ()) -> None:
        self.terms = Terms(question)
        self._wordings = [self.terms, *(terms for terms in map(Terms, wordings) if terms.stems)]
        ascii_only = all(terms.is_ascii for terms in self._wordings)
        self._spans = [passages.split(hit.text) for hit in hits]
        by_hit = [
            [searchable(hit.text[start:end], ascii_only) for start, end in spans]
            for hit, spans in zip(hits, self._spans, strict=True)
        ]
        self.searchable_hits = ["".join(texts) for texts in by_hit]
        self._names = {name: _searchable_name(name) for name in {hit.document_name for hit in hits}}

        # These lists have one entry for each passage.
        self._texts = [text for texts in by_hit for text in texts]
        self._lengths = [end - start + 1 for spans in self._spans for start, end in spans]
        self._documents = self._by_passage([hit.document_name for hit in hits])
        self._similarities = self._by_passage(_z_scores([hit.similarity for hit in hits]))
        self._vectors = self._by_passage(_vector_z_scores(hits))
        mean_length = sum(self._lengths) / max(len(self._lengths), 1)
        self._length_norms = [_K1 * (1 - _B + _B * length / mean_length) for length in self._lengths]

    def passages(self) -> list[list[Passage]]:
        """The passages of each hit. All their probabilities add up to 1."""
        weights = Features(**WEIGHTS)
        scores = [sum(map(mul, row, weights)) for row in zip(*self.features(), strict=True)]
        probabilities = iter(_softmax(scores))
        return [[Passage(start, end, next(probabilities)) for start, end in spans] for spans in self._spans]

    def features(self) -> Features[list[float]]:
        """The features that depend on the question's words are averaged over its wordings."""
        stems = {stem: self._find(stem) for stem in {stem for terms in self._wordings for stem in terms.stems}}
        bm25, topic_bm25, bigrams, document_name = [], [], [], []
        for wording in self._wordings:
            terms = [stems[stem] for stem in wording.stems]
            pairs = [self._find_bigram(bigram, stems[stem]) for bigram, stem in wording.bigrams.items()]
            bm25.append(self._bm25(terms))
            topic_bm25.append(self._bm25([term._replace(idf=term.idf * self._topicality(term)) for term in terms]))
            bigrams.append(self._bm25(pairs))
            document_name.append(self._name_shares(terms))
        return Features(
            bm25=_mean(bm25),
            topic_bm25=_mean(topic_bm25),
            bigrams=_mean(bigrams),
            document_name=_mean(document_name),
            document_bm25=self._best_in_document(_mean(bm25)),
            document_vector=self._best_in_document(self._vectors),
            similarity=self._similarities,
            log_length=list(map(math.log, self._lengths)),
        )

    def _find(self, stem: str) -> _Term:
        counts = list(map(str.count, self._texts, repeat(stem)))
        found = compress(range(len(counts)), counts)
        frequencies = {index: counts[index] / (counts[index] + self._length_norms[index]) for index in found}
        named = {name for name, words in self._names.items() if stem in words}
        return _Term(frequencies, _idf(len(frequencies), len(self._texts)), named)

    def _find_bigram(self, bigram: str, last_word: _Term) -> _Term:
        frequencies = {index: 1.0 for index in last_word.frequencies if bigram in self._texts[index]}
        return _Term(frequencies, _idf(len(frequencies), len(self._texts)), last_word.named_documents)

    def _topicality(self, term: _Term) -> float:
        """The mean vector z-score of the passages that contain the term, or 0 if that is negative."""
        return max(sum(map(self._vectors.__getitem__, term.frequencies)), 0) / (len(term.frequencies) + _SMOOTHING)

    def _bm25(self, terms: Sequence[_Term]) -> list[float]:
        """For each passage, its score as a share of the highest possible score."""
        scores = [0.0] * len(self._texts)
        highest = dict.fromkeys(self._names, sum(term.idf for term in terms) + _SMOOTHING)
        for frequencies, idf, named_documents in terms:
            for name in named_documents:
                highest[name] -= idf
            for index, frequency in frequencies.items() if idf else ():
                if self._documents[index] not in named_documents:
                    scores[index] += idf * frequency
        return [score / highest[name] for score, name in zip(scores, self._documents, strict=True)]

    def _name_shares(self, terms: Sequence[_Term]) -> list[float]:
        scores, total = dict.fromkeys(self._names, 0.0), float(_SMOOTHING)
        for term in terms:
            if term.named_documents:
                containing = term.named_documents.union(map(self._documents.__getitem__, term.frequencies))
                idf = _idf(len(containing), len(self._names))
                total += idf
                for name in term.named_documents:
                    scores[name] += idf
        return [scores[name] / total for name in self._documents]

    def _best_in_document(self, values: Sequence[float]) -> list[float]:
        best = dict(sorted(zip(self._documents, values, strict=True), key=itemgetter(1)))
        return [best[name] for name in self._documents]

    def _by_passage(self, of_hits: Sequence[T]) -> list[T]:
        return [value for value, spans in zip(of_hits, self._spans, strict=True) for _ in spans]


def _searchable_name(document_name: str) -> str:
    name = document_name.removesuffix(PurePosixPath(document_name).suffix)
    return searchable(f"{name} {_WORD_BOUNDARY.sub(' ', name)}")


def _idf(containing: int, total: int) -> float:
    """BM25's inverse document frequency. A term that occurs nowhere has no weight."""
    return math.log((total + 1) / (containing + 0.5)) if containing else 0


def _mean(columns: Sequence[list[float]]) -> list[float]:
    return columns[0] if len(columns) == 1 else [sum(row) / len(columns) for row in zip(*columns, strict=True)]


def _z_scores(values: Sequence[float]) -> list[float]:
    count = max(len(values), 1)
    mean = sum(values) / count
    deviation = math.dist(values, [mean] * len(values)) / math.sqrt(count)
    return [(value - mean) / (deviation + _MIN_DEVIATION) for value in values]


def _vector_z_scores(hits: Sequence[Candidate]) -> list[float]:
    by_model = defaultdict[str, list[float]](list)
    for hit in hits:
        by_model[hit.model].append(hit.vector_similarity)
    z_scores = {model: iter(_z_scores(values)) for model, values in by_model.items()}
    return [next(z_scores[hit.model]) for hit in hits]


def _softmax(scores: Sequence[float]) -> list[float]:
    highest = max(scores, default=0)
    odds = [math.exp(score - highest) for score in scores]
    total = sum(odds)
    return [value / total for value in odds]
