"""The hits of one question in one order, across embedding models and owners."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from connector.excerpts import exact
from connector.excerpts.markup import without_noise
from connector.excerpts.passages import Passage, total_probability, with_total
from connector.excerpts.pieces import probability_at
from connector.excerpts.scoring import Candidate, Scorer
from connector.models import Chunk, Query, Window
from connector.retrieval.absent import absent_terms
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
    is_pinned: bool = False  # The hit's best passage is shown even if its probability is low.
    copies: Sequence[Chunk] = ()  # Further hits with the same text.


class Ordered(NamedTuple):
    hits: list[Hit]
    absent: list[str]  # The question's distinctive terms that none of RAGFlow's hits contains.
    shares_no_word: bool  # No hit contains a word of the question, and RAGFlow scores none highly.
    is_weak: bool  # No hit passed the default threshold, so these are the best few under it.


@dataclass(eq=False)
class _Scored:
    chunk: Chunk
    copies: list[Chunk]
    passages: list[Passage]
    words: str  # The chunk's text in searchable form.
    literals: list[str]  # The question's literals that the chunk contains.
    is_pinned: bool = False


def order(windows: Mapping[GroupQuery, Window], wordings: Sequence[str], is_strict: bool) -> Ordered:
    """The windows all answer one question. Unless `is_strict`, hits with a literal or all words skip the threshold."""
    query = next(iter(windows)).query
    groups, candidates = _distinct(windows, query)
    scorer = Scorer(query.question, candidates, wordings)
    literals = exact.literals(query.question)
    scored = [
        _Scored(chunk, copies, passages, words, exact.found_in(chunk.content, literals, words))
        for (chunk, *copies), passages, words in zip(groups, scorer.passages(), scorer.searchable_hits, strict=True)
    ]
    if query.rerank_id or query.cross_languages or query.highlight:  # RAGFlow knows more than the scorer does.
        for rank, hit in enumerate(scored, 1):
            hit.passages = with_total(hit.passages, probability_at(rank))
    else:
        scored = _by_probability(scored, _clear_leaders(candidates))

    kept = [
        hit
        for hit in scored
        if passes(hit.chunk, query, is_strict)
        or (not is_strict and (hit.literals or scorer.terms.are_all_in(hit.words)))
    ]
    is_weak = bool(scored) and not kept and not is_strict
    hits = [
        Hit(hit.chunk, {query.question: rank}, {query.question: hit.passages}, hit.is_pinned or rank == 1, hit.copies)
        for rank, hit in enumerate(scored[:_WEAK_HITS] if is_weak else kept, 1)
    ]

    words, file_names = "".join(scorer.searchable_hits), "\n".join({hit.document_name for hit in candidates})
    found = {literal for hit in scored for literal in hit.literals}
    absent = absent_terms(query.question, scorer.terms, literals, found, words, file_names)
    is_unmatched = bool(scorer.terms.stems) and not any(stem in words for stem in scorer.terms.stems)
    shares_no_word = is_unmatched and all(hit.chunk.similarity < _HIGH_SIMILARITY for hit in hits)
    return Ordered(hits, absent, shares_no_word, is_weak)


def _by_probability(hits: list[_Scored], leaders: list[int]) -> list[_Scored]:
    """The knowledge graph's hit, then exact matches, then the rest by the probability of their passages."""
    for hit in (hits[index] for index in leaders):
        hit.passages = with_total(hit.passages, total_probability(hit.passages) + _LEADER_BONUS)
        hit.is_pinned = True
    hits = sorted(hits, key=lambda hit: -total_probability(hit.passages))
    graph = [hit for hit in hits if not hit.chunk.document_id]
    exact_hits = sorted((hit for hit in hits if hit.literals), key=lambda hit: -len(hit.literals))
    for hit in (*graph, *exact_hits[:1]):
        hit.is_pinned = True
    return list(dict.fromkeys([*graph, *exact_hits[:_MAX_EXACT], *hits]))


def passes(chunk: Chunk, query: Query, is_strict: bool) -> bool:
    """A hit that has no score always passes. The default threshold is a share of the highest possible score."""
    threshold = query.similarity_threshold * (1 if is_strict else chunk.max_similarity)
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
    """The hits that RAGFlow scores far above all others, or above those of their model. `hits` are sorted by score.

    A hit in another language shares no word with the question, so the scorer alone would rank it too low.
    """
    by_model = defaultdict[str, list[int]](list)
    for index, hit in enumerate(hits):
        by_model[hit.model].append(index)
    top_two = [indexes[:2] for indexes in (range(len(hits)), *by_model.values()) if len(indexes) > 1]
    return list({first for first, second in top_two if hits[first].similarity - hits[second].similarity >= _CLEAR_LEAD})
