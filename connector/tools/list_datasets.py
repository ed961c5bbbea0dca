"""`ragflow_list_datasets`."""

from connector.arguments import ListArguments
from connector.call import Call
from connector.models import Dataset, Json, Reply
from connector.output import lists
from connector.output.budget import non_empty
from connector.scope import resolve, status
from connector.tasks import outcome
from connector.text import clip
from connector.tools.base import READ_ONLY, Tool

_VERSION_BYTES = 60
_RERANKER_BYTES = 120
_UNREAD = {"status": "unknown"}


async def list_datasets(call: Call, arguments: ListArguments) -> Reply:
    version = await outcome(call.ragflow.version())
    call.ragflow.renew()  # People ask for this list to see what has changed.
    datasets = await resolve.datasets(call)
    shown = datasets[arguments.offset : arguments.offset + arguments.page_size]
    listing = lists.Listing("datasets", [_row(dataset) for dataset in shown], len(datasets), lists.NO_DATASETS)
    if call.settings.format == "full":
        return Reply(lists.write_lines(listing, arguments))
    listing = await _with_status(call, listing, shown)
    facts = {
        "ragflow_version": clip(version, _VERSION_BYTES) if isinstance(version, str) and version else "unknown",
        "reranker": clip(call.settings.rerank_id, _RERANKER_BYTES) or None,
    }
    return Reply(lists.write(call, listing, arguments, **facts))


def _row(dataset: Dataset) -> Json:
    return {
        "name": dataset.name,
        "id": dataset.id,
        "description": dataset.description,
        "document_count": dataset.document_count,
        "chunk_count": dataset.chunk_count,
        "embedding_model": dataset.embedding_model_name,
        **non_empty(updated=status.utc(dataset.updated_ms)),
    }


async def _with_status(call: Call, listing: lists.Listing, shown: list[Dataset]) -> lists.Listing:
    filled = [dataset for dataset in shown if dataset.document_count != 0]
    found = await status.of_datasets(call, filled)
    fields = {dataset.id: found[dataset.id].fields() if dataset.id in found else _UNREAD for dataset in filled}
    return listing._replace(rows=[row | fields.get(row["id"], {}) for row in listing.rows])


TOOL = Tool(
    key="list_datasets",
    title="List RAGFlow datasets",
    description=(
        "List the datasets with their descriptions, sizes and embedding models. Not needed before a search. Use it to "
        "choose datasets, or to see whether one is empty."
    ),
    arguments=ListArguments,
    run=list_datasets,
    annotations=READ_ONLY,
)
