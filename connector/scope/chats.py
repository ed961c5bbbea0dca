"""Choose the chat assistants that a call may use under the allow-list in RAGFLOW_DATASETS."""

from collections.abc import Iterable

from connector.call import Call
from connector.errors import ArgumentError, Missing, Refused
from connector.models import Chat, Chunk
from connector.scope import names, resolve
from connector.text import quote


async def allowed_and_refused(call: Call) -> tuple[list[Chat], list[Chat]]:
    """Return the assistants that use only allowed datasets, and all the other assistants."""
    chats = await call.ragflow.chats()
    if not call.settings.datasets:
        return chats, []
    call.ragflow.renew()  # The allow-list must be applied to the current names of the datasets.
    dataset_ids = {dataset.id for dataset in await resolve.datasets(call)}
    allowed = [chat for chat in chats if chat.dataset_ids is not None and dataset_ids.issuperset(chat.dataset_ids)]
    return allowed, [chat for chat in chats if chat not in allowed]


async def choose(call: Call, reference: str) -> Chat:
    """Return the assistant with this name or id. If `reference` is empty, return the only allowed assistant."""
    allowed, refused = await allowed_and_refused(call)
    if reference:
        if not names.matching(reference, allowed) and names.matching(reference, refused):
            raise _not_allowed(reference)
        return names.exactly_one("assistant", names.find("assistant", reference, allowed))
    if not allowed:
        raise Missing("This key has no chat assistant that may be used here. Create one, or use ragflow_retrieval.")
    if len(allowed) > 1:
        raise ArgumentError(f"Name an assistant in chat, or set RAGFLOW_CHAT. There are: {names.quoted(allowed, 10)}.")
    return allowed[0]


async def check_references(call: Call, chat: Chat, references: Iterable[Chunk]) -> None:
    """Refuse an answer that cites a dataset outside the allow-list. An assistant can change after it was chosen."""
    if call.settings.datasets:
        dataset_ids = {dataset.id for dataset in await resolve.datasets(call)}
        if any(chunk.dataset_id and chunk.dataset_id not in dataset_ids for chunk in references):
            raise _not_allowed(chat.name)


def _not_allowed(name: str) -> Refused:
    return Refused(
        f"The assistant {quote(name)} uses datasets outside RAGFLOW_DATASETS. "
        "Use another assistant, or ragflow_retrieval."
    )
