"""The hits of one question in one order, across embedding models and owners."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from connector.excerpts import exact
from connector.excerpts.absent import absent_terms
from connector.excerpts.markup import without_noise
from connector.excerpts.passages import Passage, total_probability, with_total
from connector.excerpts.pieces import probability_at
from connector.excerpts.scoring import Candidate, Scorer
from connector.excerpts.terms import searchable
from connector.models import Chunk, Query, Window
from connector.retrieval.fetch import GroupQuery

_MAX_EXACT = 5  # If more hits contain a literal, only the most probable come first.
_WEAK_HITS = 3
_HIGH_SIMILARITY = 0.5
_CLEAR_LEAD = 0.1  # In similarity, over the next hit.
_LEADER_BONUS = 0.25  # At most three hits can be more probable, so a clear leader is on page 1.


class Hit(NamedTuple):
    chunk: Chunk
    ranks: dict[str, int]  # Its rank for each question that found it.
    passages: Mapping[str, list[Passage]] = MappingProxyType({})  # Scored for each of those questions.
    is_pinned: bool = False  # Its best passage is shown, however improbable it is.
    copies: Sequence[Chunk] = ()  # Further hits with the same text.


class Ordered(NamedTuple):
    hits: list[Hit]
    absent: list[str]  # The question's distinctive terms that none of RAGFlow's hits contains.
    shares_no_word: bool  # No hit contains a word of the question, and RAGFlow scores none highly.
    is_weak: bool  # No hit passed the default threshold, so these are the best few under it.


def order(windows: Mapping[GroupQuery, Window], wordings: Sequence[str], is_strict: bool) -> Ordered:
    """The windows all answer one question. Unless the threshold is strict, it never hides a match of the words."""
    query = next(iter(windows)).query
    groups, candidates = _distinct(windows, query)
    scorer = Scorer(query.question, candidates, wordings)
    passages = scorer.passages()
    literals = exact.literals(query.question)
    matches = [
        exact.found_in(hit.text, [literal for literal in literals if literal.longest_word in words])
        for hit, words in zip(candidates, scorer.searchable_hits, strict=True)
    ]

    indexes, pinned = list(range(len(groups))), set[int]()
    if query.rerank_id or query.cross_languages or query.highlight:  # RAGFlow knows more than the scorer does.
        passages = [with_total(own, probability_at(rank)) for rank, own in enumerate(passages, 1)]
    else:
        # A hit in another language shares no word with the question, so only RAGFlow's score speaks for it.
        leaders = _clear_leaders(candidates)
        for index in leaders:
            passages[index] = with_total(passages[index], total_probability(passages[index]) + _LEADER_BONUS)
        indexes.sort(key=lambda index: -total_probability(passages[index]))
        graph = [index for index in indexes if not groups[index][0].document_id]
        exact_hits = sorted((index for index in indexes if matches[index]), key=lambda index: -len(matches[index]))
        indexes = list(dict.fromkeys([*graph, *exact_hits[:_MAX_EXACT], *indexes]))
        pinned = {*graph, *exact_hits[:1], *leaders}

    def is_kept(index: int) -> bool:
        if passes(groups[index][0], query):
            return True
        return not is_strict and bool(matches[index] or scorer.terms.are_all_in(scorer.searchable_hits[index]))

    kept = list(filter(is_kept, indexes))
    is_weak = bool(indexes) and not kept and not is_strict
    hits = []
    for rank, index in enumerate(indexes[:_WEAK_HITS] if is_weak else kept, 1):
        chunk, *copies = groups[index]
        is_pinned = rank == 1 or index in pinned
        hits.append(Hit(chunk, {query.question: rank}, {query.question: passages[index]}, is_pinned, copies))

    names = "\n".join({hit.document_name for hit in candidates})
    words = "".join(scorer.searchable_hits)
    found = {*exact.found_in(names, literals), *(literal for own in matches for literal in own)}
    absent = absent_terms(query.question, scorer.terms, literals, found, words + searchable(names))
    is_unmatched = bool(scorer.terms.stems) and not any(stem in words for stem in scorer.terms.stems)
    shares_no_word = is_unmatched and all(hit.chunk.similarity < _HIGH_SIMILARITY for hit in hits)
    return Ordered(hits, absent, shares_no_word, is_weak)


def passes(chunk: Chunk, query: Query) -> bool:
    """A hit that has no score cannot be under the threshold."""
    threshold = query.similarity_threshold
    return chunk.similarity >= threshold or not threshold or chunk.raw.get("similarity") is None


def identity(chunk: Chunk, query: Query) -> str:
    """Hits with the same identity are shown once. The knowledge graph's chunk has a new id in every reply."""
    if query.highlight and chunk.document_id:  # The format `full` shows each of RAGFlow's rows.
        return chunk.id
    return chunk.content.rstrip() or chunk.id


def _distinct(windows: Mapping[GroupQuery, Window], query: Query) -> tuple[list[list[Chunk]], list[Candidate]]:
    """Groups of chunks with the same text, by similarity, and the first of each group as the scorer takes it."""
    groups: dict[str, list[Chunk]] = {}
    candidates = []
    lists = [[(chunk, group.model) for chunk in window.hits] for group, window in windows.items()]
    for chunk, model in heapq.merge(*lists, key=lambda pair: -pair[0].similarity):
        if not query.highlight and (content := without_noise(chunk.content)) != chunk.content:
            chunk = chunk._replace(content=content)
        group = groups.setdefault(identity(chunk, query), [])
        group.append(chunk)
        if len(group) == 1:
            vector = chunk.similarity if chunk.vector_similarity is None else chunk.vector_similarity
            candidates.append(Candidate(chunk.content, chunk.document_name, model, chunk.similarity, vector))
    return list(groups.values()), candidates


def _clear_leaders(hits: Sequence[Candidate]) -> list[int]:
    """The hits that RAGFlow scores far above all others of their embedding model. `hits` are sorted by similarity."""
    by_model = defaultdict[str, list[int]](list)
    for index, hit in enumerate(hits):
        by_model[hit.model].append(index)
    contests = [indexes[:2] for indexes in (range(len(hits)), *by_model.values()) if len(indexes) > 1]
    return list({first for first, second in contests if hits[first].similarity - hits[second].similarity >= _CLEAR_LEAD})
