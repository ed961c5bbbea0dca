"""`ragflow_list_datasets`."""

from connector.arguments import ListArguments
from connector.call import Call
from connector.models import Reply
from connector.output.budget import Budget
from connector.scope import resolve
from connector.tasks import outcome
from connector.text import clip
from connector.tools import catalog
from connector.tools.base import READ_ONLY, Tool


async def list_datasets(call: Call, arguments: ListArguments) -> Reply:
    version = await outcome(call.ragflow.version())
    call.ragflow.renew()  # Callers use this list to see what has changed, so reload it as force_refresh does.
    datasets = await resolve.datasets(call)
    is_full = call.settings.format == "full"
    page = await catalog.dataset_page(call, datasets, arguments, with_status=not is_full)
    if is_full:
        return Reply(page.write_lines())
    limit = Budget(call.settings.max_bytes).name_bytes
    version_text = clip(version, limit) if isinstance(version, str) and version else "unknown"
    return Reply(page.write(call, ragflow_version=version_text, reranker=clip(call.settings.rerank_id, limit) or None))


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
