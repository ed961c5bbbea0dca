"""One order of hits over all datasets and questions, which no page or page size can change."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from connector.errors import ConnectorError
from connector.models import Query, Window
from connector.ragflow import Ragflow
from connector.ragflow.search_route import goes_on
from connector.retrieval.fetch import Fetcher, GroupQuery
from connector.retrieval.rescore import Hit, Ordered, identity, order, passes
from connector.tasks import outcome


@dataclass(frozen=True)
class Ranking:
    hits: list[Hit]
    has_more: bool
    capped: bool  # RAGFlow has further matches that no window reaches.
    failures: dict[GroupQuery, ConnectorError]
    failed_whole: bool  # The failures leave nothing to show.
    by_question: Mapping[str, Ordered] = field(default_factory=dict)
    shrunk: bool = False  # A reply was too large, so fewer hits were asked for.
    failed_late: bool = False  # A further window failed, so earlier pages may have been given.

    @property
    def is_weak(self) -> bool:
        """Whether no hit passed the threshold."""
        return all(ordered.is_weak or not ordered.hits for ordered in self.by_question.values())


class Ranker:
    def __init__(
        self,
        ragflow: Ragflow,
        max_per_document: int | None,
        is_strict: bool = True,
        wordings: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """`is_strict` applies the threshold without exceptions. `wordings` are by question."""
        self._ragflow = ragflow
        self._fetcher = Fetcher(ragflow)
        self._max_per_document = max_per_document
        self._is_strict = is_strict
        self._wordings = wordings or {}

    async def rank(self, sources: Sequence[GroupQuery], start: int, end: int) -> Ranking:
        """The first windows in order. While the page reaches the end, what further windows add comes after them."""
        windows, failures = await self._fetcher.fetch(sources, depth=0)
        if not windows:
            return Ranking([], False, False, failures, failed_whole=bool(failures))
        query = sources[0].query
        by_question = await self._order(windows)
        hits = self._distinct(_in_turns(by_question.values()), query)
        shrunk = any(window.shrunk for window in windows.values())

        known = {group: {hit.id for hit in window.hits} for group, window in windows.items()}
        unfinished = [group for group, window in windows.items() if self._has_more(window, query)]
        depth, capped = 0, False
        late: dict[GroupQuery, ConnectorError] = {}
        while unfinished and end >= len(hits) and not late:
            depth += 1
            windows, late = await self._fetcher.fetch(unfinished, depth)
            added = await self._order({group: _new_in(window, known[group]) for group, window in windows.items()})
            passing = [ordered for ordered in added.values() if not ordered.is_weak]
            hits = self._distinct([*hits, *_in_turns(passing)], query)
            full = [group for group, window in windows.items() if self._has_more(window, query)]
            unfinished = [group for group in full if await self._goes_on(windows[group], depth)]
            capped = capped or len(unfinished) < len(full)
        # A window that failed must not pass for the end of the hits.
        has_more, failed_whole = end < len(hits) or bool(late), bool(late) and start >= len(hits)
        return Ranking(hits, has_more, capped, late | failures, failed_whole, by_question, shrunk, bool(late))

    def _has_more(self, window: Window, query: Query) -> bool:
        """Whether hits over the threshold may lie past the window. Up to 0.22 it is cut before it is sorted."""
        return window.full and 2 * sum(passes(hit, query, self._is_strict) for hit in window.hits) >= len(window.hits)

    async def _goes_on(self, window: Window, depth: int) -> bool:
        # 0.17 counts hits that it never ranks. It is among the versions that do not tell which they are.
        return goes_on(window, depth) and await outcome(self._ragflow.version()) != ""

    async def _order(self, windows: Mapping[GroupQuery, Window]) -> dict[str, Ordered]:
        by_question: dict[str, dict[GroupQuery, Window]] = {}
        for group, window in windows.items():
            by_question.setdefault(group.query.question, {})[group] = window
        return {
            question: await asyncio.to_thread(order, own, self._wordings.get(question, ()), self._is_strict)
            for question, own in by_question.items()
        }

    def _distinct(self, hits: Iterable[Hit], query: Query) -> list[Hit]:
        kept: dict[str, Hit] = {}
        taken = defaultdict[str, int](int)
        for hit in hits:
            key = identity(hit.chunk, query)
            if first := kept.get(key):
                is_same_text = hit.chunk.content == first.chunk.content
                kept[key] = Hit(
                    first.chunk,
                    hit.ranks | first.ranks,
                    {**hit.passages, **first.passages} if is_same_text else first.passages,
                    first.is_pinned or hit.is_pinned,
                    [*first.copies, hit.chunk, *hit.copies],
                )
            elif taken[hit.chunk.document_id] != self._max_per_document:
                kept[key] = hit
                taken[hit.chunk.document_id] += 1
        return list(kept.values())


def _in_turns(questions: Iterable[Ordered]) -> list[Hit]:
    """Questions take turns, so that the best hits of each are on the first page."""
    return [hit for turn in zip_longest(*(ordered.hits for ordered in questions)) for hit in turn if hit]


def _new_in(window: Window, known: set[str]) -> Window:
    """The window with only the hits whose ids were not known, as they are from now on."""
    new = [hit for hit in window.hits if hit.id not in known]
    known.update(hit.id for hit in new)
    return window._replace(hits=new)
