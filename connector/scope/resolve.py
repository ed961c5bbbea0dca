"""Resolving names and ids to datasets and documents, within the operator's allow-list."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from connector.arguments import name_lists
from connector.call import Call
from connector.errors import ArgumentError, Missing
from connector.models import Dataset, Document
from connector.scope import names, paths
from connector.tasks import together, yielding
from connector.text import count, fold, quote


async def datasets(call: Call, references: Sequence[str] = (), current: bool = False) -> list[Dataset]:
    """Return the named datasets, or all allowed datasets. Tools must use this function, to enforce the allow-list.

    With `current`, a cached list of datasets is checked against RAGFlow.
    """
    found = await call.ragflow.datasets(current)
    if call.settings.datasets:
        found = _matched(found, await names.matching_any(call.settings.datasets, found))
        if not found:
            raise Missing("RAGFLOW_DATASETS matches no dataset that this key can see. Correct it, or unset it.")
    if not references:
        return found
    named = await names.matching_any(references, found)
    for reference, matches in named.items():
        if not matches:
            named[reference] = await _split_datasets(reference, found)
    return _matched(found, named)


async def _split_datasets(reference: str, found: list[Dataset]) -> list[Dataset]:
    """Read a reference that matches no dataset as a list of names. Raise Missing unless all of them match."""
    unknown = reference
    for parts in name_lists(reference):
        named = await names.matching_any(parts, found)
        if all(named.values()):
            return _matched(found, named)
        if any(named.values()):
            unknown = next(part for part, matches in named.items() if not matches)
    raise await names.unknown("dataset", unknown, found)


def _matched(found: list[Dataset], named: dict[str, list[Dataset]]) -> list[Dataset]:
    """Return the datasets that any reference matched, once each and in the order of `found`."""
    ids = {dataset.id for matches in named.values() for dataset in matches}
    return [dataset for dataset in found if dataset.id in ids]


async def one_dataset(call: Call, reference: str) -> Dataset:
    found = await datasets(call, [reference])
    return names.exactly_one("dataset", found, lambda dataset: count(dataset.document_count or 0, "document"))


async def one_document(call: Call, within: Sequence[Dataset], reference: str) -> Document:
    dataset_names = {dataset.id: dataset.name for dataset in within}
    found, is_group = await match_documents(call, within, [reference])
    if is_group:
        raise ArgumentError(
            f"{quote(reference)} is a folder or a pattern, but one document is needed. Name one of its documents: "
            f'{paths.listed(found)}. To list them, call ragflow_retrieval with question="*" and the same text in '
            "document_ids."
        )
    return names.exactly_one(
        "document", found, lambda document: f"in {quote(dataset_names.get(document.dataset_id, ''))}"
    )


async def has_document_named(call: Call, within: Sequence[Dataset], reference: str) -> bool:
    """Return whether a document has this name or id. Paths and file names do not count."""
    return bool((await names.matching_any([reference], await _candidates(call, within, [reference])))[reference])


async def all_documents(call: Call, within: Sequence[Dataset]) -> list[Document]:
    return await call.ragflow.documents_of(within)


async def select_documents(references: Sequence[str], documents: Sequence[Document]) -> list[Document]:
    """Return those of `documents` that the ids, names, paths, folders and patterns select, once each.

    Raise Missing if a reference matches nothing, and ArgumentError if a file name is ambiguous.
    """
    return (await _select(references, documents)).documents


async def _select(references: Sequence[str], documents: Sequence[Document]) -> paths.Match:
    found = await paths.matching(references, documents)
    return paths.combined([found.get(reference) or await _split(reference, documents) for reference in references])


async def _split(reference: str, documents: Sequence[Document]) -> paths.Match:
    """Read a reference that matches no document as a list of references. Raise Missing unless all of them match."""
    for parts in name_lists(reference):
        found = await paths.matching(parts, documents)
        if all(part in found for part in parts):
            return paths.combined(found[part] for part in parts)
    raise await paths.unknown(reference, documents)


async def documents(
    call: Call, within: Sequence[Dataset], references: Sequence[str], with_metadata: bool = False
) -> list[Document]:
    """Return the documents of the datasets `within` that the references select. See `match_documents`."""
    return (await match_documents(call, within, references, with_metadata)).documents


async def match_documents(
    call: Call, within: Sequence[Dataset], references: Sequence[str], with_metadata: bool = False
) -> paths.Match:
    """Apply the rules of `select_documents` to the datasets `within`, and read their whole lists only if needed.

    The document of a recent hit needs no request, unless `with_metadata` asks for its metadata too.
    """
    dataset_ids = {dataset.id for dataset in within}
    hits, wanted = [], []
    for reference in dict.fromkeys(references):
        hit = None if with_metadata else call.ragflow.document_hit(names.as_id(reference) or reference)
        if hit and hit.dataset_id in dataset_ids:
            hits.append(hit)
        else:
            wanted.append(reference)
    match = await _look_up(call, within, wanted) if wanted else paths.Match([])
    if match is None:
        everything = await all_documents(call, within)
        async with call.ragflow.in_time():
            match = await _select(wanted, everything)
    return paths.combined([paths.Match(hits), match])


async def _look_up(
    call: Call, within: Sequence[Dataset], references: Sequence[str], split: bool = True
) -> paths.Match | None:
    """Find single documents with few requests. Return None if the references need the whole lists.

    With `split`, a reference that matches nothing is also tried as a list of names.
    """
    if any(map(paths.looks_like_group, references)):
        return None
    candidates = await _candidates(call, within, references)
    async with call.ragflow.in_time():
        found = await paths.matching(references, candidates)
    for reference in references:
        if reference in found:
            continue
        if names.as_id(reference):
            raise await paths.unknown(reference, candidates)
        for parts in name_lists(reference) if split else ():
            with suppress(Missing):
                if match := await _look_up(call, within, parts, split=False):
                    found[reference] = match
                    break
        else:
            # If the reference is part of a name, such as a name without its extension, suggest that name right away.
            folded = fold(reference)
            if containing := [document async for document in yielding(candidates) if folded in fold(document.name)]:
                raise await paths.unknown(reference, containing)
            return None
    match = paths.combined(found[reference] for reference in references)
    return None if match.is_group else match


async def _candidates(call: Call, within: Sequence[Dataset], references: Sequence[str]) -> list[Document]:
    lists = await together(_dataset_candidates(call, dataset, references) for dataset in within)
    return list(chain.from_iterable(lists))


async def _dataset_candidates(call: Call, dataset: Dataset, references: Sequence[str]) -> list[Document]:
    """Read the dataset's whole list, or look each reference up if that takes fewer requests."""
    document_count = math.inf if dataset.document_count is None else dataset.document_count
    if document_count == 0:
        return []
    if document_count <= len(references) * call.ragflow.page_size:
        return await call.ragflow.documents(dataset.id)

    async def look_up(reference: str) -> list[Document]:
        if document_id := names.as_id(reference):
            return [document for document, _ in await call.ragflow.document(dataset.id, document_id)]
        return await call.ragflow.documents(dataset.id, _searchable_part(reference))

    return list(chain.from_iterable(await together(map(look_up, references))))


def _searchable_part(reference: str) -> str:
    """Return the longest part of a reference that the document's name must contain.

    RAGFlow may store a name in NFC or NFD. A backslash or a leading `./` may not be in the name.
    """
    path = unicodedata.normalize("NFC", reference).lstrip("./\\")
    parts: list[str] = re.findall(r"[ -\[\]-~\u4e00-\u9fff]+", path)
    return max(parts, key=len, default="").strip()
