"""Collecting the hits of all datasets and questions in one ranking, which is the same for every page size."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from connector.errors import ConnectorError
from connector.models import Query, Window
from connector.ragflow import Ragflow
from connector.ragflow.search_route import has_next_page
from connector.retrieval.fetch import Fetcher, GroupQuery
from connector.retrieval.rescore import Hit, QuestionRanking, deduplication_key, passes_threshold, rank_hits
from connector.tasks import in_thread, outcome


@dataclass(frozen=True)
class Ranking:
    hits: list[Hit]  # From the first hit to at least the end of the requested page, if there are that many.
    has_more: bool
    capped: bool  # RAGFlow has more matches than any window can reach.
    failures: dict[GroupQuery, ConnectorError]
    failed_whole: bool  # Because of the failures, the requested page has no hits.
    by_question: Mapping[str, QuestionRanking] = field(default_factory=dict)  # From the first windows only.
    shrunk: bool = False  # A reply was too large, so a smaller window was fetched.
    later_window_failed: bool = False

    @property
    def is_weak(self) -> bool:
        """Whether every question has no hits, or only the weak hits that are shown when none passes."""
        return all(ranking.is_weak or not ranking.hits for ranking in self.by_question.values())


class Ranker:
    def __init__(
        self,
        ragflow: Ragflow,
        max_per_document: int | None,
        is_strict: bool = True,
        wordings: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """`is_strict` applies the threshold without exceptions. `wordings` maps a question to its rewordings."""
        self._ragflow = ragflow
        self._fetcher = Fetcher(ragflow)
        self._max_per_document = max_per_document
        self._is_strict = is_strict
        self._wordings = wordings or {}

    async def rank(self, sources: Sequence[GroupQuery], start: int, end: int) -> Ranking:
        """Rank enough hits to fill the page from `start` to `end`.

        New hits from later windows are only appended, so earlier hits keep their ranks whichever page is requested.
        """
        windows, failures = await self._fetcher.fetch(sources, depth=0)
        if not windows:
            return Ranking([], has_more=False, capped=False, failures=failures, failed_whole=bool(failures))
        query = sources[0].query
        by_question = await self._rescore(windows)
        hits = self._deduplicate(_interleave(by_question.values()), query)
        shrunk = any(window.shrunk for window in windows.values())

        seen_ids = {group: {hit.id for hit in window.hits} for group, window in windows.items()}
        unfinished = [group for group, window in windows.items() if self._may_have_more(window, query)]
        depth, capped = 0, False
        later_failures: dict[GroupQuery, ConnectorError] = {}
        while unfinished and end >= len(hits) and not later_failures:
            depth += 1
            windows, later_failures = await self._fetcher.fetch(unfinished, depth)
            added = await self._rescore({group: _unseen(window, seen_ids[group]) for group, window in windows.items()})
            passing = [ranking for ranking in added.values() if not ranking.is_weak]
            hits = self._deduplicate([*hits, *_interleave(passing)], query)
            with_more = [group for group, window in windows.items() if self._may_have_more(window, query)]
            unfinished = [group for group in with_more if await self._has_next_page(windows[group], depth)]
            capped = capped or len(unfinished) < len(with_more)
        return Ranking(
            hits,
            has_more=end < len(hits) or bool(later_failures),  # A failed window must not look like the last page.
            capped=capped,
            failures=later_failures | failures,
            failed_whole=bool(later_failures) and start >= len(hits),
            by_question=by_question,
            shrunk=shrunk,
            later_window_failed=bool(later_failures),
        )

    def _may_have_more(self, window: Window, query: Query) -> bool:
        """Return whether the window is full and at least half of its hits pass the threshold.

        Testing only the last hit is not enough, because up to 0.22 RAGFlow cuts the window before it sorts the hits.
        """
        passing = sum(passes_threshold(hit, query, self._is_strict) for hit in window.hits)
        return window.full and passing >= len(window.hits) / 2

    async def _has_next_page(self, window: Window, depth: int) -> bool:
        # 0.17 counts hits that it never ranks. It has no version route, so stop paging if the version is unknown.
        return has_next_page(window, depth) and await outcome(self._ragflow.version()) != ""

    async def _rescore(self, windows: Mapping[GroupQuery, Window]) -> dict[str, QuestionRanking]:
        """Order the hits of each question. Scoring runs in a thread, so that it does not block other calls."""
        by_question: dict[str, dict[GroupQuery, Window]] = {}
        for group, window in windows.items():
            by_question.setdefault(group.query.question, {})[group] = window
        return {
            question: await in_thread(rank_hits, its_windows, self._wordings.get(question, ()), self._is_strict)
            for question, its_windows in by_question.items()
        }

    def _deduplicate(self, hits: Iterable[Hit], query: Query) -> list[Hit]:
        """Merge each duplicate into its first occurrence, and apply `max_per_document`."""
        kept: dict[str, Hit] = {}
        per_document = Counter[str]()
        for hit in hits:
            key = deduplication_key(hit.chunk, query)
            if key in kept:
                kept[key] = _merge(kept[key], hit)
            elif per_document[hit.chunk.document_id] != self._max_per_document:
                kept[key] = hit
                per_document[hit.chunk.document_id] += 1
        return list(kept.values())


def _merge(first: Hit, duplicate: Hit) -> Hit:
    # Passages are offsets into the text, so they carry over only if the texts are exactly the same.
    is_same_text = duplicate.chunk.content == first.chunk.content
    return Hit(
        first.chunk,
        duplicate.ranks | first.ranks,
        {**duplicate.passages, **first.passages} if is_same_text else first.passages,
        first.is_pinned or duplicate.is_pinned,
        [*first.copies, duplicate.chunk, *duplicate.copies],
    )


def _interleave(questions: Iterable[QuestionRanking]) -> list[Hit]:
    """Take one hit from each question in turn, so that every question's best hits are on the first page."""
    return [hit for same_rank in zip_longest(*(ranking.hits for ranking in questions)) for hit in same_rank if hit]


def _unseen(window: Window, seen_ids: set[str]) -> Window:
    """Return the window without the hits in `seen_ids`, and add the remaining hits to `seen_ids`."""
    new = [hit for hit in window.hits if hit.id not in seen_ids]
    seen_ids.update(hit.id for hit in new)
    return window._replace(hits=new)
