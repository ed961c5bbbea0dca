"""Merge one question's hits from all embedding models and owners into a single ranking."""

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

_MAX_EXACT_MATCHES = 5  # At most this many hits are moved to the top because they contain a literal.
_WEAK_HITS = 3  # The number of hits to show if none passes the default threshold.
_HIGH_SIMILARITY = 0.5  # A hit with this similarity is taken as relevant even if it contains no word of the question.
_CLEAR_LEAD = 0.1  # A hit is a clear leader if its similarity exceeds that of the next hit by this much.
_LEADER_BONUS = 0.25  # Added to a clear leader's probability, so that few hits can outrank it and it is on page 1.


class Hit(NamedTuple):
    """A chunk that a search found."""

    chunk: Chunk
    ranks: dict[str, int]  # The hit's rank for each question that found it.
    passages: Mapping[str, list[Passage]] = MappingProxyType({})  # The scored passages for each question.
    is_pinned: bool = False  # The hit's best passage is shown even if its probability is low.
    copies: Sequence[Chunk] = ()  # Further hits with the same text.


class QuestionRanking(NamedTuple):
    """The ranked hits for one question, with the facts that the search's notes report."""

    hits: list[Hit]
    absent: list[str]  # The question's distinctive terms that none of RAGFlow's hits contains.
    shares_no_word: bool  # No hit contains a word of the question, and RAGFlow scores none highly.
    is_weak: bool  # No hit passed the default threshold, so `hits` has the best few below it.
    below_threshold: list[Chunk]  # RAGFlow's hits that are not in `hits`.


@dataclass(eq=False)
class _ScoredHit:
    chunk: Chunk
    copies: list[Chunk]
    passages: list[Passage]
    searchable_text: str
    literals: list[str]  # The question's literals that the chunk contains.
    is_pinned: bool = False


def rank_hits(windows: Mapping[GroupQuery, Window], wordings: Sequence[str], is_strict: bool) -> QuestionRanking:
    """Rank the hits of these windows, which all belong to one question, and apply the similarity threshold.

    Unless `is_strict` is set, a hit below the threshold is kept if it contains a literal or all the question's terms.
    """
    query = next(iter(windows)).query
    groups, candidates = _deduplicate(windows, query)
    scorer = Scorer(query.question, candidates, wordings)
    literals = exact.literals(query.question)
    scored = [
        _ScoredHit(chunk, copies, passages, words, exact.found_in(chunk.content, literals, words))
        for (chunk, *copies), passages, words in zip(groups, scorer.passages(), scorer.searchable_hits, strict=True)
    ]
    # Keep RAGFlow's order for the format `full`, and if RAGFlow used a reranker or a translation that the scorer lacks.
    if query.rerank_id or query.cross_languages or query.highlight:
        for rank, hit in enumerate(scored, 1):
            hit.passages = with_total(hit.passages, probability_at(rank))
    else:
        scored = _rank_by_probability(scored, _clear_leaders(candidates))

    def is_kept(hit: _ScoredHit) -> bool:
        if passes_threshold(hit.chunk, query, is_strict):
            return True
        return not is_strict and (bool(hit.literals) or scorer.terms.are_all_in(hit.searchable_text))

    kept = list(filter(is_kept, scored))
    is_weak = bool(scored) and not kept and not is_strict
    if is_weak:
        kept = scored[:_WEAK_HITS]
    hits = [
        Hit(hit.chunk, {query.question: rank}, {query.question: hit.passages}, hit.is_pinned or rank == 1, hit.copies)
        for rank, hit in enumerate(kept, 1)
    ]
    kept_set = set(kept)
    below_threshold = [chunk for hit in scored if hit not in kept_set for chunk in (hit.chunk, *hit.copies)]

    words = "".join(scorer.searchable_hits)
    file_names = "\n".join({hit.document_name for hit in candidates})
    found = {literal for hit in scored for literal in hit.literals}
    absent = absent_terms(query.question, scorer.terms, literals, found, words, file_names)
    has_no_term = bool(scorer.terms.stems) and not any(stem in words for stem in scorer.terms.stems)
    shares_no_word = has_no_term and all(hit.chunk.similarity < _HIGH_SIMILARITY for hit in hits)
    return QuestionRanking(hits, absent, shares_no_word, is_weak, below_threshold)


def _rank_by_probability(hits: list[_ScoredHit], leaders: list[int]) -> list[_ScoredHit]:
    """Put the knowledge graph's hit first, then exact matches, then the other hits by probability."""
    for hit in (hits[index] for index in leaders):
        hit.passages = with_total(hit.passages, total_probability(hit.passages) + _LEADER_BONUS)
        hit.is_pinned = True
    hits = sorted(hits, key=lambda hit: -total_probability(hit.passages))
    graph = [hit for hit in hits if not hit.chunk.document_id]
    exact_hits = sorted((hit for hit in hits if hit.literals), key=lambda hit: -len(hit.literals))
    for hit in (*graph, *exact_hits[:1]):
        hit.is_pinned = True
    return list(dict.fromkeys([*graph, *exact_hits[:_MAX_EXACT_MATCHES], *hits]))


def passes_threshold(chunk: Chunk, query: Query, is_strict: bool) -> bool:
    """Return whether the chunk reaches the similarity threshold. A chunk without a score always passes.

    The default threshold is scaled by the highest possible score. A strict threshold is applied as given.
    """
    threshold = query.similarity_threshold * (1 if is_strict else chunk.max_similarity)
    return chunk.similarity >= threshold or not threshold or chunk.raw.get("similarity") is None


def deduplication_key(chunk: Chunk, query: Query) -> str:
    """Return the key by which hits are deduplicated.

    The key is usually the text. This also covers the knowledge graph's chunk, which has a new id in every reply.
    """
    if query.highlight and chunk.document_id:  # The format `full` shows each of RAGFlow's rows.
        return chunk.id
    return chunk.content.rstrip() or chunk.id


def _deduplicate(windows: Mapping[GroupQuery, Window], query: Query) -> tuple[list[list[Chunk]], list[Candidate]]:
    """Group duplicate chunks, in order of similarity. Return the groups, and a scorer candidate for each group."""
    groups: dict[str, list[Chunk]] = {}
    candidates = []
    lists = [[(chunk, group.model) for chunk in window.hits] for group, window in windows.items()]
    for chunk, model in heapq.merge(*lists, key=lambda pair: -pair[0].similarity):
        if not query.highlight and (content := without_noise(chunk.content)) != chunk.content:
            chunk = chunk._replace(content=content)
        group = groups.setdefault(deduplication_key(chunk, query), [])
        group.append(chunk)
        if len(group) == 1:
            vector = chunk.similarity if chunk.vector_similarity is None else chunk.vector_similarity
            candidates.append(Candidate(chunk.content, chunk.document_name, model, chunk.similarity, vector))
    return list(groups.values()), candidates


def _clear_leaders(hits: Sequence[Candidate]) -> list[int]:
    """Return the indexes of the hits whose similarity is far above the rest, overall or within their embedding model.

    `hits` must be sorted by similarity. A hit in another language shares no word with the question, so the scorer
    alone would rank it too low.
    """
    by_model = defaultdict[str, list[int]](list)
    for index, hit in enumerate(hits):
        by_model[hit.model].append(index)
    leaders = set()
    for indexes in (range(len(hits)), *by_model.values()):
        if len(indexes) > 1 and hits[indexes[0]].similarity - hits[indexes[1]].similarity >= _CLEAR_LEAD:
            leaders.add(indexes[0])
    return list(leaders)
