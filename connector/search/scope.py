"""Which datasets and documents a call is about, within the operator's allow-list."""

import math
import re
import unicodedata
from collections.abc import Sequence

from connector.errors import Missing
from connector.models import Dataset, Document
from connector.search import names
from connector.search.call import Call
from connector.tasks import together


async def datasets(call: Call, references: Sequence[str] = ()) -> list[Dataset]:
    """The named datasets, or all that are allowed. Every tool learns of datasets through here."""
    found = await call.ragflow.datasets()
    if call.settings.datasets:
        allowed = {dataset.id for entry in call.settings.datasets for dataset in names.matching(entry, found)}
        found = [dataset for dataset in found if dataset.id in allowed]
        if not found:
            raise Missing("RAGFLOW_DATASETS matches no dataset that this key can see. Correct it, or unset it.")
    if not references:
        return found
    named = {dataset.id for reference in references for dataset in names.find("dataset", reference, found)}
    return [dataset for dataset in found if dataset.id in named]


async def all_documents(call: Call, within: Sequence[Dataset]) -> list[Document]:
    lists = await together(call.ragflow.documents(dataset.id) for dataset in within)
    return [document for documents in lists for document in documents]


async def documents(
    call: Call, within: Sequence[Dataset], references: Sequence[str], with_metadata: bool = False
) -> list[Document]:
    """The named documents, found with as few requests as each dataset allows."""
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
        candidates = list({document.id: document for documents in lists for document in documents}.values())
        for reference in wanted:
            if matches := names.matching(reference, candidates):
                found += matches
            elif document_id := names.as_id(reference):
                raise Missing(
                    f"No document has the id {document_id} in the datasets asked for. It may have been deleted: "
                    "search again for a current id, or give the file name."
                )
            else:
                found += names.find("document", reference, await all_documents(call, within))
    return list({document.id: document for document in found}.values())


async def _candidates(call: Call, dataset: Dataset, references: Sequence[str]) -> list[Document]:
    count = math.inf if dataset.document_count is None else dataset.document_count
    if count == 0:
        return []
    if count <= len(references) * call.ragflow.page_size:
        return await call.ragflow.documents(dataset.id)

    async def look_up(reference: str) -> list[Document]:
        if document_id := names.as_id(reference):
            return [document for document, _ in await call.ragflow.document(dataset.id, document_id)]
        return await call.ragflow.documents(dataset.id, _stable_part(reference))

    return [document for found in await together(map(look_up, references)) for document in found]


def _stable_part(name: str) -> str:
    """The longest stretch of a name that is spelt alike in composed and decomposed Unicode."""
    stretches: list[str] = re.findall(r"[ -~\u4e00-\u9fff]+", unicodedata.normalize("NFC", name))
    return max(stretches, key=len, default="").strip()
