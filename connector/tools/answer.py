"""`ragflow_answer`: an assistant's answer with numbered sources."""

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
from connector.output.citations import Cited, number_citations
from connector.output.sources import Sources
from connector.scope import chats
from connector.text import clip, json_size, to_json
from connector.tools.base import READ_ONLY, Tool

_ANSWER_SHARE = 2 / 3  # The answer was paid for, so sources take no more of its room than the rest.


class AnswerArguments(Arguments, frozen=True):
    question: Question = Field(description="A complete question. The assistant sees no earlier turns.")
    chat: Name = Field("", description="The assistant's name or id. Omit for the default one.")


async def answer(call: Call, arguments: AnswerArguments) -> Reply:
    chat = await chats.choose(call, arguments.chat or call.settings.chat)
    started = time.monotonic()
    reply = await call.ragflow.ask(chat, arguments.question)
    seconds = round(time.monotonic() - started, 1)
    await chats.check_references(call, chat, reply.references)
    if not reply.text:
        raise ModelFailed("The assistant's answer is empty. Check its chat model in RAGFlow, or use ragflow_retrieval.")
    budget = Budget(call.settings.max_bytes)
    about = {"chat": clip(chat.name, budget.name_bytes), "seconds": seconds}
    return Reply(_write(call, budget, arguments.question, number_citations(reply), about))


def _write(call: Call, budget: Budget, question: str, cited: Cited, about: Json) -> str:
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
        cuts = []
        if text != cited.text:
            cuts.append("The answer is cut to fit RAGFLOW_MAX_BYTES.")
        if len(rows) < len(cited.sources):
            cuts.append(f"{len(cited.sources) - len(rows)} more sources did not fit.")
        return to_json({"answer": text, "sources": rows, **about, **non_empty(notes=notes + cuts)})

    def room_for_contents(text: str, count: int) -> int:
        return budget.left_after(write(text, [""] * count))

    def spare_bytes(text: str, count: int) -> int:
        """What is left once that many sources have a line each."""
        return room_for_contents(text, count) - select.least_room(pieces[:count], json_size)

    fewest_sources = largest_count(len(pieces), lambda count: spare_bytes("", count) >= budget.share(_ANSWER_SHARE))
    text = clip(cited.text, spare_bytes("", fewest_sources))
    count = largest_count(len(pieces), lambda count: spare_bytes(text, count) >= 0)
    return write(text, select.fit([[piece] for piece in pieces[:count]], room_for_contents(text, count), json_size))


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
