"""`ragflow_answer`: an assistant's answer with numbered sources."""

import re
import time

from connector.errors import ArgumentError, Missing, ModelFailed, Refused
from connector.models import Answer, Chat, Chunk, Reply
from connector.search import budget, excerpts, names, scope
from connector.search.arguments import AnswerArguments
from connector.search.call import Call
from connector.search.formats import present
from connector.search.lines import Piece
from connector.text import clip, json_size, quote, size, to_json

_MARKER = re.compile(r"( ?)\[ ?ID: ?(\d{1,6}(?:, ?(?:ID: ?)?\d{1,6})*) ?\]", re.IGNORECASE)


async def chats(call: Call) -> tuple[list[Chat], list[Chat]]:
    """The assistants that draw on allowed datasets alone, and the others."""
    everything = await call.ragflow.chats()
    if not call.settings.datasets:
        return everything, []
    call.ragflow.renew()
    allowed = {dataset.id for dataset in await scope.datasets(call)}
    usable = [chat for chat in everything if chat.dataset_ids is not None and allowed.issuperset(chat.dataset_ids)]
    return usable, [chat for chat in everything if chat not in usable]


async def answer(call: Call, arguments: AnswerArguments) -> Reply:
    chat = await choose(call, arguments.chat or call.settings.chat)
    started = time.monotonic()
    reply = await call.ragflow.ask(chat, arguments.question)
    seconds = round(time.monotonic() - started, 1)
    if call.settings.datasets:
        allowed = {dataset.id for dataset in await scope.datasets(call)}
        if any(chunk.dataset_id and chunk.dataset_id not in allowed for chunk in reply.references):
            raise _outside(chat.name)
    if not reply.text:
        raise ModelFailed("The assistant's answer is empty. Check its chat model in RAGFlow, or use ragflow_retrieval.")
    return Reply(_write(call, chat, arguments.question, reply, seconds))


async def choose(call: Call, reference: str) -> Chat:
    usable, refused = await chats(call)
    if reference:
        if not names.matching(reference, usable) and names.matching(reference, refused):
            raise _outside(reference)
        return names.only("assistant", names.find("assistant", reference, usable))
    if not usable:
        raise Missing("This key has no chat assistant that may be used here. Create one, or use ragflow_retrieval.")
    if len(usable) > 1:
        raise ArgumentError(f"Name an assistant in chat, or set RAGFLOW_CHAT. There are: {names.listing(usable, 10)}.")
    return usable[0]


def _outside(name: str) -> Refused:
    return Refused(
        f"The assistant {quote(name)} draws on datasets outside RAGFLOW_DATASETS. Use another, or ragflow_retrieval."
    )


def _numbered(reply: Answer) -> tuple[str, dict[int, Chunk], list[str]]:
    """The text with [1], [2] in order of first use, the sources by those numbers, and notes."""
    # A bare [4] may be a value, so it must stay. Every source then keeps RAGFlow's number.
    numbers = {index: index for index in reply.bare}
    invented = False

    def number(index: int) -> int:
        return numbers.setdefault(index, index if reply.bare else len(numbers) + 1)

    def renumber(marker: re.Match[str]) -> str:
        nonlocal invented
        indexes = [int(index) for index in re.findall(r"\d+", marker[2])]
        real = [index for index in indexes if index < len(reply.references)]
        invented |= real != indexes
        cited = "".join(f"[{number(index)}]" for index in real)
        return cited and marker[1] + cited

    text = _MARKER.sub(renumber, reply.text)
    notes = ["A citation of a source that does not exist was removed."] * invented
    if not reply.references:
        notes.append("RAGFlow gave no sources, so nothing backs this answer.")
    elif not numbers:
        notes.append("The answer cites nothing. The sources are what the assistant retrieved.")
    retrieved = {(chunk.id, chunk.document_id): chunk for chunk in reply.references}  # A table gives one for each row.
    cited = {numbers[index]: reply.references[index] for index in sorted(numbers, key=number)}
    return text, cited or dict(enumerate(retrieved.values(), 1)), notes


def _write(call: Call, chat: Chat, question: str, reply: Answer, seconds: float) -> str:
    max_bytes = call.settings.max_bytes
    text, sources, notes = _numbered(reply)
    notes = budget.short_notes([*notes, *call.notes], max_bytes)
    pieces = [Piece(chunk.content, {f"{question} {text}": rank}, rank) for rank, chunk in enumerate(sources.values())]

    def write(shown: str, contents: list[str]) -> str:
        rows = [
            {
                "number": number,
                "id": chunk.id,
                "content": content,
                "document_keyword": clip(chunk.document_name, max_bytes // 25),
                **present(page=chunk.page),
                "document_id": chunk.document_id,
                "dataset_id": chunk.dataset_id,
                **present(truncated=content != chunk.content),
            }
            for (number, chunk), content in zip(sources.items(), contents, strict=False)
        ]
        cuts = ["The answer is cut to fit RAGFLOW_MAX_BYTES."] * (shown != text)
        cuts += [f"{len(sources) - len(rows)} more sources did not fit."] * (len(rows) < len(sources))
        about = {"chat": clip(chat.name, max_bytes // 25), "seconds": seconds}
        return to_json({"answer": shown, "sources": rows, **about, **present(notes=notes + cuts)})

    def spare(shown: str, count: int) -> int:
        """The bytes left once that many sources have a line each."""
        return max_bytes - size(write(shown, [""] * count)) - excerpts.least_room(pieces[:count], json_size)

    # The answer was paid for, so it yields only to as many sources as fit in a third of the budget.
    sure = budget.most(len(pieces), lambda count: spare("", count) >= max_bytes * 2 // 3)
    shown = clip(text, spare("", sure))
    count = budget.most(len(pieces), lambda count: spare(shown, count) >= 0)
    room = max_bytes - size(write(shown, [""] * count))
    return write(shown, excerpts.fit([[piece] for piece in pieces[:count]], room, json_size))
