"""Resolving names and ids to datasets and documents, within the operator's allow-list."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from connector.arguments import name_lists
from connector.call import Call
from connector.errors import Missing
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
    found = await documents(call, within, [reference])
    return names.exactly_one(
        "document", found, lambda document: f"in {quote(dataset_names.get(document.dataset_id, ''))}"
    )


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
    call: Call, within: Sequence[Dataset], references: Sequence[str], with_metadata: bool = False, split: bool = True
) -> list[Document]:
    """Return the named documents of the datasets `within`.

    The document of a recent hit needs no request, unless `with_metadata` asks for its metadata too. With `split`, a
    reference that matches nothing is also tried as a list of names.
    """
    dataset_ids = {dataset.id for dataset in within}
    found: list[Document] = []
    wanted = []
    for reference in dict.fromkeys(references):
        hit = None if with_metadata else call.ragflow.document_hit(names.as_id(reference) or reference)
        if hit and hit.dataset_id in dataset_ids:
            found.append(hit)
        else:
            wanted.append(reference)
    if wanted:
        lists = await together(_candidates(call, dataset, wanted) for dataset in within)
        candidates = list(chain.from_iterable(lists))
        for reference, matches in (await names.matching_any(wanted, candidates)).items():
            found += matches or await _search_whole_lists(call, within, reference, candidates, split)
    return list({document.id: document for document in found}.values())


async def _search_whole_lists(
    call: Call, within: Sequence[Dataset], reference: str, seen: list[Document], split: bool
) -> list[Document]:
    """Resolve a reference that matched none of the candidates `seen`, or raise an error with suggestions."""
    if document_id := names.as_id(reference):
        raise Missing(
            f"No document has the id {document_id} in the datasets asked for. It may have been deleted: "
            "search again for a current id, or give the file name."
        )
    for parts in name_lists(reference) if split else ():
        with suppress(Missing):
            return await documents(call, within, parts, with_metadata=True, split=False)
    # If the reference is part of a name, such as a name without its extension, suggest that name right away.
    folded = fold(reference)
    if containing := [document async for document in yielding(seen) if folded in fold(document.name)]:
        raise await names.unknown("document", reference, containing)
    everything = await all_documents(call, within)
    if matches := (await names.matching_any([reference], everything))[reference]:
        return matches
    raise await names.unknown("document", reference, everything)


async def _candidates(call: Call, dataset: Dataset, references: Sequence[str]) -> list[Document]:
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


def _searchable_part(name: str) -> str:
    """Return the longest part of a name that is the same in NFC and NFD, since RAGFlow may store either form."""
    parts: list[str] = re.findall(r"[ -~\u4e00-\u9fff]+", unicodedata.normalize("NFC", name))
    return max(parts, key=len, default="").strip()
