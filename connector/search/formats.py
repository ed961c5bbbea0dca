"""A page of hits written as `json`, `markdown` or `full`."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from connector.models import Json
from connector.search.lines import Cost
from connector.search.neighbors import Passage
from connector.search.retrieval import Results
from connector.text import clip, json_size, one_line, size, to_json

_INDENT = " " * 4
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_MARKUP = re.compile(r"[\\`*\[\]<&#~]|(?<![^\W_])_|_(?![^\W_])")


class Entry(NamedTuple):
    passage: Passage
    content: str
    truncated: bool


@dataclass(frozen=True)
class View:
    """Everything that one result shows."""

    results: Results
    entries: Sequence[Entry]
    notes: Sequence[str]
    question: str
    name_bytes: int
    with_metadata: bool

    @property
    def has_more(self) -> bool:
        return self.results.has_more or len(self.entries) < len(self.results.hits)


class Format(NamedTuple):
    write: Callable[[View], str]
    cost: Cost


def _json(view: View) -> str:
    chunks = []
    for passage, content, truncated in view.entries:
        chunk = passage.hit.chunk
        chunks.append(
            {
                "id": chunk.id,
                "content": content,
                "similarity": round(chunk.similarity, 2),
                "document_keyword": clip(chunk.document_name, view.name_bytes),
                **present(page=chunk.page, pages=passage.pages),
                "document_id": chunk.document_id,
                "dataset_name": clip(view.results.dataset_name(passage.hit), view.name_bytes),
                "dataset_id": chunk.dataset_id,
                **present(metadata=view.with_metadata and chunk.metadata),
                **present(joined_to=passage.joined_to, truncated=truncated),
            }
        )
    return _envelope(view, chunks)


def full(view: View, details: Mapping[str, Json]) -> str:
    chunks = [
        {
            **passage.hit.chunk.raw,
            **({"content": content} if len(passage.pieces) != 1 else {}),
            "dataset_name": view.results.dataset_name(passage.hit),
            "document_name": passage.hit.chunk.document_name,
            "document_metadata": details.get(passage.hit.chunk.document_id, {}),
            **present(joined_to=passage.joined_to),
        }
        for passage, content, _ in view.entries
    ]
    return _envelope(view, chunks)


def _envelope(view: View, chunks: list[Json]) -> str:
    results, arguments = view.results, view.results.arguments
    return to_json(
        {
            "chunks": chunks,
            "pagination": pagination(arguments.page, arguments.page_size, results.total, view.has_more, "total_chunks"),
            "query_info": {
                "question": view.question,
                "similarity_threshold": results.threshold,
                "vector_weight": arguments.vector_similarity_weight,
                "keyword_search": arguments.keyword,
                "dataset_count": len(results.datasets),
            },
            **present(notes=view.notes),
        }
    )


def pagination(page: int, page_size: int, total: int, has_more: bool, total_name: str) -> Json:
    pages = math.ceil(total / page_size)
    return {"page": page, "page_size": page_size, total_name: total, "total_pages": pages, "has_more": has_more}


def present(**fields: object) -> Json:
    """The fields that have something to say."""
    return {name: value for name, value in fields.items() if value}


def _markdown(view: View) -> str:
    blocks = []
    for rank, (passage, content, truncated) in enumerate(view.entries, view.results.first_rank):
        chunk = passage.hit.chunk
        facts = [f"“{_inline(chunk.document_name.replace('”', chr(34)), view.name_bytes)}”"]
        facts += [f"page {chunk.page}"] * bool(chunk.page) + [f"text from pages {passage.pages}"] * bool(passage.pages)
        facts += [f"relevance {min(max(chunk.similarity, 0), 1):.0%}", *["truncated"] * truncated]
        ids = [f"id {_inline(chunk.id)}", f"document_id {_inline(chunk.document_id)}"]
        dataset = _inline(view.results.dataset_name(passage.hit), view.name_bytes)
        ids += [f"dataset_id {_inline(chunk.dataset_id)} ({dataset})"]
        if view.with_metadata and chunk.metadata:
            ids.append(f"metadata {_inline(to_json(chunk.metadata))}")
        if passage.joined_to:
            ids.append(f"joined to {_inline(passage.joined_to)}")
        # Indented text is literal in Markdown: it can neither end its block nor pass for a heading or note.
        text = _INDENT + _LINE_BREAK.sub("\n" + _INDENT, content)
        blocks.append(f"## {rank}. {', '.join(facts)}\n{', '.join(ids)}\n\n{text}")
    notes = [f"- {_inline(note)}" for note in view.notes]
    if view.results.has_more and len(view.entries) == len(view.results.hits):
        notes.append(f"- For more hits, repeat with page={view.results.arguments.page + 1}.")
    return "\n\n".join(blocks + ["\n".join(["## Notes", *notes])] * bool(notes))


def _inline(text: str, limit: int | None = None) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text))
    return clip(escaped, limit) if limit else escaped


def _indented_size(text: str) -> int:
    return size(text) + len(_INDENT) * len(_LINE_BREAK.findall(text))


BUDGETED = {"json": Format(_json, json_size), "markdown": Format(_markdown, _indented_size)}
