"""`ragflow_list_chats`."""

from connector.arguments import ListArguments
from connector.call import Call
from connector.models import Json, Reply
from connector.output.list_page import ListPage
from connector.scope import chats, resolve
from connector.tools.base import READ_ONLY, Tool

_NO_CHATS = "This API key has no chat assistants that this server may use. Search with ragflow_retrieval instead."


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
        for chat in allowed[arguments.offset : arguments.offset + arguments.page_size]
    ]
    page = ListPage("chats", rows, len(allowed), arguments, _NO_CHATS)
    return Reply(page.write_lines() if call.settings.format == "full" else page.write(call))


TOOL = Tool(
    key="list_chats",
    title="List RAGFlow assistants",
    description="List the chat assistants and the datasets that each one uses.",
    arguments=ListArguments,
    run=list_chats,
    annotations=READ_ONLY,
)
