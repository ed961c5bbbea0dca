"""The hits of one question in one order, across embedding models and owners."""

import heapq
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from connector.excerpts.evidence import Evidence, chance_at
from connector.excerpts.features import Candidate
from connector.excerpts.markup import without_noise
from connector.models import Chunk, Query, Window
from connector.retrieval.fetch import GroupQuery

_MOST_EXACT = 5  # Where more hits hold a literal, it no longer singles any out, and only the best come first.
_SURE_RANK = 5  # After exact hits, the worst rank for a hit that RAGFlow puts first.
_KEPT_ON_PAGE_1, _PAGE_1 = 3, 10  # RAGFlow's best hits on the model that answers.
_CLEAR_LEAD = 0.1  # In similarity, over the next hit.
_HIGH_SIMILARITY = 0.5
_SURE_CHANCE = 0.1  # The least that a hit is given once it is sure of its place.


class Hit(NamedTuple):
    chunk: Chunk
    ranks: dict[str, int]  # Its rank for each question that found it.
    chances: Mapping[Evidence, float] = MappingProxyType({})  # Of holding the answer to each of them.
    is_sure: bool = False  # It gets some of the budget, whatever its chances.
    copies: Sequence[Chunk] = ()  # Further hits with the same text.


class Ordered(NamedTuple):
    hits: list[Hit]
    absent: list[str]  # The question's distinctive terms that no hit holds.
    is_weak: bool  # No hit holds a word of the question, and RAGFlow scores none highly.


class _Found(NamedTuple):
    chunk: Chunk
    model: str


def order(windows: Mapping[GroupQuery, Window], keeps_exact: bool) -> Ordered:
    """The windows all answer one question. With `keeps_exact`, a hit that holds a literal needs no threshold."""
    query = next(iter(windows)).query
    texts = _by_text(windows, query)
    found = [copies[0] for copies in texts]
    evidence = Evidence(query.question, [_candidate(*item) for item in found])
    held = evidence.question.literals_held

    if query.rerank_id or query.cross_languages or query.highlight:
        places = list(range(len(found)))
        chances, sure = [chance_at(place + 1) for place in places], set[int]()
    else:
        chances = evidence.chances()
        places, sure = _by_evidence(found, chances, held)

    hits: list[Hit] = []
    for place in places:
        chunk = found[place].chunk
        if passes(chunk, query) or (keeps_exact and held[place]):
            chance = max(chances[place], _SURE_CHANCE) if place in sure else chances[place]
            copies = [copy.chunk for copy in texts[place][1:]]
            ranks, is_sure = {query.question: len(hits) + 1}, place in sure or not hits
            hits.append(Hit(chunk, ranks, {evidence: chance}, is_sure, copies))
    question = evidence.question
    is_unmatched = bool(question.weights) and not any(question.weights)
    is_weak = is_unmatched and all(hit.chunk.similarity < _HIGH_SIMILARITY for hit in hits)
    return Ordered(hits, question.absent, is_weak)


def passes(chunk: Chunk, query: Query) -> bool:
    """A hit that has no score cannot be under the threshold."""
    threshold = query.similarity_threshold
    return chunk.similarity >= threshold or not threshold or chunk.raw.get("similarity") is None


def identity(chunk: Chunk, query: Query) -> str:
    """What makes two hits one. The knowledge graph's chunk has no document, and a new id in every reply."""
    if query.highlight and chunk.document_id:  # The format `full` shows each of RAGFlow's rows.
        return chunk.id
    return chunk.content.rstrip() or chunk.id


def _by_text(windows: Mapping[GroupQuery, Window], query: Query) -> list[list[_Found]]:
    """The hits by similarity, with those that have the same text together."""
    lists = [[_Found(chunk, group.model) for chunk in window.hits] for group, window in windows.items()]
    texts: dict[str, list[_Found]] = {}
    for item in heapq.merge(*lists, key=lambda item: -item.chunk.similarity):
        if not query.highlight and (content := without_noise(item.chunk.content)) is not item.chunk.content:
            item = _Found(item.chunk._replace(content=content), item.model)
        texts.setdefault(identity(item.chunk, query), []).append(item)
    return list(texts.values())


def _candidate(chunk: Chunk, model: str) -> Candidate:
    term = chunk.similarity if chunk.term_similarity is None else chunk.term_similarity
    vector = chunk.similarity if chunk.vector_similarity is None else chunk.vector_similarity
    return Candidate(chunk.content, chunk.document_name, model, chunk.similarity, term, vector)


def _by_evidence(
    found: Sequence[_Found], chances: Sequence[float], held: Sequence[Sequence[str]]
) -> tuple[list[int], set[int]]:
    """The places of the hits in their new order, and those that are sure of a good rank whatever their chance."""
    places = sorted(range(len(found)), key=lambda place: -chances[place])
    graph = [place for place in places if not found[place].chunk.document_id]
    exact = sorted((place for place in places if held[place]), key=lambda place: -len(held[place]))[:_MOST_EXACT]
    leaders = _clear_leaders(found)
    agreed = [0] if 0 in leaders and chances[0] >= _SURE_CHANCE else []  # Clearly RAGFlow's best, and a likely one.
    places = list(dict.fromkeys([*graph, *exact, *agreed, *places]))

    # Words must not bury meaning: a hit in another language shares none with the question.
    best_of_model = [place for place, item in enumerate(found) if item.model == found[places[0]].model]
    places = _lifted(places, best_of_model[:_KEPT_ON_PAGE_1], _PAGE_1)
    places = _lifted(places, [0], len(exact) + _SURE_RANK)
    places = _lifted(places, leaders, len(exact) + len(leaders) + 1)
    return places, {*graph, *exact[:1], *leaders}


def _lifted(places: list[int], wanted: Sequence[int], worst_rank: int) -> list[int]:
    """The order with the wanted hits moved up just far enough, and behind the first hit at best."""
    if set(wanted).issubset(places[:worst_rank]):
        return places
    top = set(wanted).intersection(places)
    for place in places:
        if len(top) >= worst_rank and place != places[0]:
            break
        top.add(place)
    return sorted(places, key=lambda place: place not in top)


def _clear_leaders(found: Sequence[_Found]) -> list[int]:
    """The hits that RAGFlow puts far ahead of all others on their model."""
    by_model: dict[str, list[int]] = {}
    for place, item in enumerate(found):
        by_model.setdefault(item.model, []).append(place)
    leaders = []
    for first, *others in by_model.values():
        runner_up = others[0] if others else int(first == 0)
        if runner_up < len(found) and found[first].chunk.similarity - found[runner_up].chunk.similarity >= _CLEAR_LEAD:
            leaders.append(first)
    return leaders
