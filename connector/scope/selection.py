"""The datasets and documents that a search covers, kept in step with RAGFlow."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from connector.call import Call
from connector.errors import Missing
from connector.models import Dataset, Document
from connector.ragflow.untracked import untracked
from connector.scope import resolve
from connector.scope.filters import Filter, KnownValues
from connector.tasks import outcome, together, within, yielding

_TRUSTED_SECONDS = 30  # An older list of datasets is checked beside the search.
_WAIT_SECONDS = 3  # For that check, once the search has ended.
_EDITS_UNSEEN = "If metadata was edited in the last minutes, pass force_refresh."

T = TypeVar("T")


class Wanted(NamedTuple):
    dataset_ids: Sequence[str] = ()
    document_ids: Sequence[str] = ()
    condition: Filter | None = None


@dataclass(frozen=True)
class Selection:
    datasets: list[Dataset]
    documents: list[Document] | None  # None selects all of them.
    skipped: list[Dataset]  # Nothing is parsed in them.
    filter_note: str


async def searching(
    call: Call, wanted: Wanted, search: Callable[[Selection], Awaitable[T]], doubt: Callable[[T], bool]
) -> T:
    """Run `search`, and again if RAGFlow turns out to hold more than the cached lists said."""

    async def search_despite_deletions(selection: Selection) -> T:
        """One document that went while its list was read makes RAGFlow refuse the whole search."""
        try:
            return await search(selection)
        except Missing:
            if not (wanted.condition and selection.documents) or call.ragflow.freshness.used_old_entry:
                raise
        call.ragflow.doubt_own_lists()
        return await search(await select(call, wanted))

    async def attempt() -> T:
        selection = await select(call, wanted)
        if call.ragflow.datasets_age() <= (0 if selection.skipped else _TRUSTED_SECONDS):
            return await search_despite_deletions(selection)
        check = asyncio.ensure_future(outcome(select(call, wanted, current=True)))
        try:
            result = await search(selection)
            current = await within(_WAIT_SECONDS, check)
        finally:
            check.cancel()
        if isinstance(current, Selection) and _ids(current.datasets) - _ids(selection.datasets):
            return await search(current)
        return result

    return await call.renewing(attempt, doubt)


async def select(call: Call, wanted: Wanted, current: bool = False) -> Selection:
    condition = wanted.condition
    datasets = await resolve.datasets(call, wanted.dataset_ids, current=current or bool(condition))
    documents, note = None, ""
    if wanted.document_ids:
        documents = await resolve.documents(call, datasets, wanted.document_ids, with_metadata=bool(condition))
        datasets = _holding(datasets, documents)
    datasets, skipped = await with_and_without_text(call, datasets)
    if condition and datasets:
        candidates = documents or await resolve.all_documents(call, datasets)
        documents = await matching(call, condition, candidates)
        datasets = _holding(datasets, documents)
        note = "" if documents else await explain_no_match(call, condition, candidates)
    return Selection(datasets, documents, skipped, note)


async def with_and_without_text(call: Call, datasets: Sequence[Dataset]) -> tuple[list[Dataset], list[Dataset]]:
    """A dataset whose state cannot be learnt counts as one with text."""
    empty = [dataset for dataset in datasets if dataset.empty]
    answers = await together(outcome(call.ragflow.holds_text(dataset)) for dataset in empty)
    without = [dataset for dataset, holds_text in zip(empty, answers, strict=True) if holds_text is False]
    without_ids = _ids(without)
    return [dataset for dataset in datasets if dataset.id not in without_ids], without


async def matching(call: Call, condition: Filter, documents: Sequence[Document]) -> list[Document]:
    async with call.ragflow.in_time():
        return untracked([document async for document in yielding(documents) if condition.matches(document)])


async def explain_no_match(call: Call, condition: Filter, documents: Sequence[Document]) -> str:
    known = KnownValues()
    async for document in yielding(documents):
        known.add(document)
    # RAGFlow does not date a change of metadata, so only reading a list again would show one.
    is_old = call.ragflow.freshness.used_old_entry
    return known.explain_no_match(condition, advice=_EDITS_UNSEEN if is_old else "")


def _holding(datasets: list[Dataset], documents: list[Document]) -> list[Dataset]:
    ids = {document.dataset_id for document in documents}
    return [dataset for dataset in datasets if dataset.id in ids]


def _ids(datasets: Sequence[Dataset]) -> set[str]:
    return {dataset.id for dataset in datasets}
