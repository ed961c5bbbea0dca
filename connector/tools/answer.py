"""`ragflow_answer`, which asks a chat assistant and returns its answer with numbered sources."""

import time

from pydantic import Field

from connector.arguments import Arguments, Name, Question
from connector.call import Call
from connector.errors import ModelFailed
from connector.excerpts import select
from connector.excerpts.markup import without_noise
from connector.excerpts.pieces import Piece
from connector.models import Json, Reply
from connector.output.budget import Budget, largest_count, non_empty
from connector.output.citations import CitedAnswer, number_citations
from connector.output.sources import Sources, look_up_documents
from connector.scope import chats
from connector.text import clip, json_size, to_json
from connector.tools.base import READ_ONLY, Tool

_ANSWER_SHARE = 2 / 3  # Sources are dropped to leave this fraction of the budget for the answer, which cost money.
_LOOKUP_SECONDS = 5  # The longest that a finished answer waits for the URLs of its sources.


class AnswerArguments(Arguments, frozen=True):
    question: Question = Field(description="A complete question. The assistant sees no earlier turns.")
    chat: Name = Field("", description="The assistant's name or id. Omit to use the default assistant.")


async def answer(call: Call, arguments: AnswerArguments) -> Reply:
    chat = await chats.choose(call, arguments.chat or call.settings.chat)
    started = time.monotonic()
    reply = await call.ragflow.ask(chat, arguments.question)
    seconds = round(time.monotonic() - started, 1)
    await chats.check_references(call, chat, reply.references)
    if not reply.text:
        raise ModelFailed("The assistant's answer is empty. Check its chat model in RAGFlow, or use ragflow_retrieval.")
    cited = await _with_metadata(call, number_citations(reply))
    budget = Budget(call.settings.max_bytes)
    fields = {"chat": clip(chat.name, budget.name_bytes), "seconds": seconds}
    return Reply(_write(call, budget, arguments.question, cited, fields))


async def _with_metadata(call: Call, cited: CitedAnswer) -> CitedAnswer:
    """Add each document's metadata to its sources, because the metadata contains the document's own URL.

    RAGFlow's references have no metadata, and only some versions can be asked to include it. A lookup works on all.
    """
    found, error = await look_up_documents(call, cited.sources.values(), _LOOKUP_SECONDS)
    metadata = {document.id: document.metadata for document, _ in found}
    sources = {
        number: chunk._replace(metadata=metadata.get(chunk.document_id, chunk.metadata))
        for number, chunk in cited.sources.items()
    }
    notes = ["Some sources may lack their url, because a document lookup failed."] if error else []
    return CitedAnswer(cited.text, sources, [*cited.notes, *notes])


def _write(call: Call, budget: Budget, question: str, cited: CitedAnswer, fields: Json) -> str:
    """Fit the answer and its sources to the budget. Each source is cut to the passages that bear on the answer."""
    sources = Sources(call.settings, name_bytes=budget.name_bytes)
    notes = budget.short_notes([*cited.notes, *call.notes])
    topic = f"{question} {cited.text}"
    texts = [without_noise(chunk.content) for chunk in cited.sources.values()]
    pieces = [Piece(text, {topic: 1}, rank) for rank, text in enumerate(texts)]

    def write(text: str, contents: list[str]) -> str:
        rows = [
            {
                "number": number,
                "id": chunk.id,
                "content": content,
                **sources.of_chunk(chunk),
                **non_empty(truncated=content != whole),
            }
            for (number, chunk), content, whole in zip(cited.sources.items(), contents, texts, strict=False)
        ]
        cut_notes = []
        if text != cited.text:
            cut_notes.append("The answer is cut to fit RAGFLOW_MAX_BYTES.")
        if len(rows) < len(cited.sources):
            cut_notes.append(f"{len(cited.sources) - len(rows)} more sources did not fit.")
        return to_json({"answer": text, "sources": rows, **fields, **non_empty(notes=notes + cut_notes)})

    def room_for_contents(text: str, count: int) -> int:
        return budget.left_after(write(text, [""] * count))

    def spare_bytes(text: str, count: int) -> int:
        """Return the bytes that remain after the answer and a minimal excerpt of each of `count` sources."""
        return room_for_contents(text, count) - select.least_room(pieces[:count], json_size)

    # Reserve space for the sources that fit outside the answer's share, and let the answer use all the rest.
    reserved_sources = largest_count(len(pieces), lambda count: spare_bytes("", count) >= budget.share(_ANSWER_SHARE))
    text = clip(cited.text, spare_bytes("", reserved_sources))
    # A short answer leaves room for more sources.
    count = largest_count(len(pieces), lambda count: spare_bytes(text, count) >= 0)
    contents = select.fit([[piece] for piece in pieces[:count]], room_for_contents(text, count), json_size)
    return write(text, contents)


TOOL = Tool(
    key="answer",
    title="Ask a RAGFlow assistant",
    description=(
        "Have a RAGFlow chat assistant write an answer with numbered sources. It runs the team's LLM, so it is slow "
        "and costs money. Use it when the user asks for that assistant; to find facts, use ragflow_retrieval instead. "
        "No conversation is stored."
    ),
    arguments=AnswerArguments,
    run=answer,
    slow=True,
    annotations=READ_ONLY,
)
