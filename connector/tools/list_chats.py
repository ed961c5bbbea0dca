"""`ragflow_list_chats`."""

from connector.arguments import ListArguments
from connector.call import Call
from connector.models import Json, Reply
from connector.output import lists
from connector.scope import chats, resolve
from connector.tools.base import READ_ONLY, Tool

_IF_EMPTY = "This key has no chat assistants that may be used here. Search with ragflow_retrieval."


async def list_chats(call: Call, arguments: ListArguments) -> Reply:
    allowed, _ = await chats.allowed_and_refused(call)
    dataset_names = {dataset.id: dataset.name for dataset in await resolve.datasets(call)}
    rows: list[Json] = [
        {
            "name": chat.name,
            "id": chat.id,
            "description": chat.description,
            "datasets": [dataset_names.get(id, id) for id in chat.dataset_ids or ()],
        }
        for chat in allowed
    ]
    listing = lists.page_of("chats", rows, arguments, _IF_EMPTY)
    if call.settings.format == "full":
        return Reply(lists.write_lines(listing, arguments))
    return Reply(lists.write(call, listing, arguments))


TOOL = Tool(
    key="list_chats",
    title="List RAGFlow assistants",
    description="List the chat assistants and the datasets that each draws on.",
    arguments=ListArguments,
    run=list_chats,
    annotations=READ_ONLY,
)
